"""The `model` and `gait` sections of a robot's file, and where the files that they name lie."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from firl_core.config import Config, validate
from firl_core.robot import SpeedLimits
from firl_geometry.errors import InputError
from firl_pipeline.robots.description import BUILT_IN, absolute, read_description, robot_name
from firl_sim.robots.described.mjcf_file import driven_joints

_MAX_FOLDERS = 200  # inside `sim.robot_files` that are searched


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Numbers = Annotated[tuple[float, ...], BeforeValidator(_listed)]  # one for all, or one for each
Gains = Annotated[tuple[Annotated[float, Field(ge=0)], ...], BeforeValidator(_listed)]
TermName = Literal[
    "linear_velocity",
    "angular_velocity",
    "gravity",
    "command",
    "tilt_command",
    "joint_angles",
    "joint_speeds",
    "last_action",
    "clock_sine",
    "clock_cosine",
    "constant",
]
# The keys that a term takes beside `scale` and `history`: those that it needs, and the others.
_TERM_KEYS = {
    "joint_angles": ((), ("joints", "defaults")),
    "joint_speeds": ((), ("joints",)),
    "clock_sine": (("period",), ("phases",)),
    "clock_cosine": (("period",), ("phases",)),
    "constant": (("values",), ()),
}


def require_count(name: str, values: Sequence[Any], count: int, of: str) -> None:
    """Raises ValueError unless there is one value for all, one for each, or none."""
    if len(values) not in (0, 1, count):
        raise ValueError(f"'{name}' has {len(values)} values, for {count} {of}")


def _require_unique(joints: Sequence[str]) -> None:
    if twice := [name for name in joints if joints.count(name) > 1]:
        raise ValueError(f"the joint '{twice[0]}' is named twice")


class Term(Config):
    """A part of the policy's input. With `history`, its last values, the oldest first."""

    term: TermName
    scale: Numbers = (1.0,)
    history: int = Field(1, ge=1, le=100)
    joints: Names = ()
    defaults: Numbers = ()
    period: PositiveFloat = 1.0
    phases: Numbers = (0.0,)
    values: Numbers = ()

    @model_validator(mode="after")
    def _has_its_keys(self) -> "Term":
        needed, optional = _TERM_KEYS.get(self.term, ((), ()))
        for key in self.model_fields_set - {"term", "scale", "history", *needed, *optional}:
            raise ValueError(f"{self.term} takes no '{key}'")
        for key in set(needed) - self.model_fields_set:
            raise ValueError(f"{self.term} needs '{key}'")
        return self


def _as_term(value: Any) -> Any:
    return {"term": value} if isinstance(value, str) else value


class Held(Config):
    """Joints that the gait does not drive. Without `kp` the model's own servos hold them."""

    joints: Names = ()
    angles: Numbers = (0.0,)
    kp: Gains = ()
    kd: Gains = ()

    @model_validator(mode="after")
    def _counts_agree(self) -> "Held":
        for name in ("angles", "kp", "kd"):
            require_count(name, getattr(self, name), len(self.joints), "joints")
        return self


class ModelSection(Config):
    """The MJCF."""

    file: Names = Field(min_length=1)
    timestep: float | None = Field(None, ge=0.0002, le=0.02)
    imu: str = ""
    held: Held = Held()
    spot_legs: Names = ()

    @model_validator(mode="after")
    def _has_twelve_legs(self) -> "ModelSection":
        if len(self.spot_legs) not in (0, 12):
            raise ValueError(f"'spot_legs' has {len(self.spot_legs)} joints, and Spot has 12")
        return self


class GaitSection(Config):
    """The velocity policy. A joint's target is its default plus `action_scale` times its action."""

    file: Names = Field(min_length=1)
    rate: float = Field(ge=5, le=1000)
    commands: SpeedLimits
    joints: Names = Field(min_length=1)  # `load_robot` gives the model's, if the file has none
    defaults: Numbers = Field(min_length=1)
    start: Numbers = ()
    kp: Gains = ()
    kd: Gains = ()
    action_scale: Numbers = Field(min_length=1)
    action_clip: PositiveFloat = 100.0
    observations: tuple[Annotated[Term, BeforeValidator(_as_term)], ...] = Field(min_length=1)
    history: int = Field(1, ge=1, le=100)
    newest_first: bool = False
    state: tuple[tuple[str, str], ...] = ()

    @model_validator(mode="after")
    def _counts_agree(self) -> "GaitSection":
        _require_unique(self.joints)
        for name in ("defaults", "start", "kp", "kd", "action_scale"):
            require_count(name, getattr(self, name), len(self.joints), "joints")
        for name in SpeedLimits.model_fields.keys() - self.commands.model_fields_set:
            raise ValueError(f"'commands.{name}' is missing")
        if all(term.term != "command" for term in self.observations):
            raise ValueError("no term of 'observations' is the command")
        return self


class _GaitFile(Config):
    model_config = ConfigDict(extra="ignore")

    file: Names = Field(min_length=1)
    joints: Any = None


class _Files(Config):
    model: ModelSection
    gait: _GaitFile


class _Sections(Config):
    model: ModelSection
    gait: GaitSection

    @model_validator(mode="after")
    def _joints_differ(self) -> "_Sections":
        _require_unique(self.gait.joints + self.model.held.joints)
        for part in (self.gait, self.model.held):
            if bool(part.kp) != bool(part.kd):
                raise ValueError("give both 'kp' and 'kd', or neither")
        return self


class Robot(NamedTuple):
    """A description whose files have been found. `source` names it in a message."""

    source: str
    model: ModelSection
    gait: GaitSection
    folder: Path
    mjcf: Path
    weights: Path
    step_height: float | None


def load_robot(robot: str, files: str) -> Robot:
    """`robot` and `files` are the settings `sim.robot` and `sim.robot_files`."""
    description = read_description(robot)
    built_in = description.path.parent == BUILT_IN
    source = f"robot {robot_name(robot) if built_in else description.path}"
    written = description.simulated
    named = validate(_Files, written, source)
    if built_in and not files:
        raise InputError(
            f"{source}: give --robot-files, the folder with its model and weights; "
            "see docs/simulated-robots.md"
        )
    top = Path(absolute(files)) if files else description.path.parent
    found = _find(top, named.model.file, named.gait.file, source)
    if named.gait.joints is None:
        joints = [name for name in driven_joints(found[1]) if name not in named.model.held.joints]
        written = written | {"gait": written["gait"] | {"joints": joints}}
    sections = validate(_Sections, written, source)
    step_height = description.settings.get("robot.step_height")
    return Robot(source, sections.model, sections.gait, *found, step_height)


def _find(top: Path, models: Names, gaits: Names, source: str) -> tuple[Path, Path, Path]:
    """The folder, the model and the weights. The folder is `top`, or one just inside it."""
    if not top.is_dir():
        raise InputError(f"--robot-files {top}: no such folder")
    lacking = models
    for folder in [top, *sorted(filter(Path.is_dir, top.iterdir()))[:_MAX_FOLDERS]]:
        mjcf, weights = (_first(folder, names) for names in (models, gaits))
        if mjcf and weights:
            return folder, mjcf, weights
        lacking = gaits if mjcf else lacking
    raise InputError(f"{source}: {top} has no {' or '.join(lacking)}")


def _first(folder: Path, names: Names) -> Path | None:
    return next(filter(Path.is_file, (folder / name for name in names)), None)
