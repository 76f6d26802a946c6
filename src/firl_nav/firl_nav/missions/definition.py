"""A mission as its YAML file gives it."""

import re
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from firl_core.config import Config, validate
from firl_core.io.files import require_file, require_version
from firl_core.io.yaml import parse_yaml
from firl_core.site import Angle, Number
from firl_geometry.errors import InputError
from firl_nav.behaviors.through_poses import MAX_POSES

MISSION_VERSION = 1
MAX_BYTES = 200_000
MAX_STEPS = 1000
MAX_TARGETS = 500
ACTIONS = ("go", "through", "wait", "dock", "call")
_NAMES = ("name", "frame", "home", "go", "through[]", "place", "dock", "call")
_SHOWN = 4  # poses of a route, in its label
_DAY = 86_400.0
_SERVICE = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)

OnFailure = Literal["abort", "skip", "retry"]
Retries = Annotated[int, Field(strict=True, ge=0, le=100)]


def _text(value: Any) -> Any:
    """YAML reads the name 101 as a number."""
    return str(value) if isinstance(value, int | float) else value


Name = Annotated[str, BeforeValidator(_text), Field(min_length=1, max_length=200)]


class Target(Config):
    """A place's name, [x, y, yaw], or {pose: [x, y, yaw], z} with the ground's height."""

    place: Name | None = None
    pose: tuple[Number, Number, Angle] | None = None
    z: Number | None = None

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        if isinstance(given, list):
            given = {"pose": given}
        elif not isinstance(given, dict):
            given = {"place": given}
        if isinstance(given.get("pose"), list) and len(given["pose"]) != 3:
            raise ValueError("a pose is three numbers: [x, y, yaw]")
        return given

    @model_validator(mode="after")
    def _is_one_thing(self) -> "Target":
        if (self.place is None) == (self.pose is None) or (self.place and self.z is not None):
            raise ValueError("give a place's name, [x, y, yaw], or {pose: [x, y, yaw], z}")
        return self

    def __str__(self) -> str:
        if self.pose is None:
            return str(self.place)
        height = "" if self.z is None else f" at z {self.z:g}"
        return "[{:g}, {:g}, {:g}]".format(*self.pose) + height


class MissionStep(Config):
    """One of `ACTIONS`, and what to do if it fails, where that differs from the mission's rule."""

    go: Target | None = None
    through: Annotated[list[Target], Field(min_length=1, max_length=MAX_POSES)] | None = None
    wait: Annotated[float, Field(strict=True, ge=0, le=_DAY)] | None = None
    dock: Name | None = None
    call: Name | None = None
    timeout: float = Field(30.0, gt=0, le=_DAY)
    retries: Retries | None = None
    on_failure: OnFailure | None = None

    @field_validator("through", mode="before")
    @classmethod
    def _is_no_single_pose(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) == 3 and {*map(type, given)} <= {int, float}:
            raise ValueError("each pose is a list of its own; put names like these in quotes")
        return given

    @field_validator("on_failure", mode="before")
    @classmethod
    def _in_lower_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_one_action(self) -> "MissionStep":
        given = [action for action in ACTIONS if getattr(self, action) is not None]
        if len(given) != 1:
            has = f"it has {' and '.join(given)}" if given else "it has none with a value"
            raise ValueError(f"a step has one of {', '.join(ACTIONS)}; {has}")
        if self.call is None and "timeout" in self.model_fields_set:
            raise ValueError("only a call has a timeout")
        if self.call is not None and not _SERVICE.fullmatch(self.call):
            raise ValueError(f"call: {self.call!r:.60} is not a service's name")
        return self

    @property
    def targets(self) -> list[Target]:
        """Where it walks to, in order."""
        return [self.go] if self.go else self.through or []

    def __str__(self) -> str:
        if self.through:
            shown = ", ".join(map(str, self.through[:_SHOWN]))
            more = len(self.through) - _SHOWN
            return f"pass through {shown}" + f" and {more} more" * (more > 0)
        if self.wait is not None:
            return f"wait {self.wait:g} s"
        if self.go:
            return f"go to {self.go}"
        return f"dock at {self.dock}" if self.dock else f"call {self.call}"


class Mission(Config):
    """`loops` is None for ever. `low_battery` is in per cent."""

    version: int = MISSION_VERSION
    name: Name
    frame: Name | None = None
    loops: Annotated[int, Field(strict=True, ge=1, le=1_000_000)] | None = 1
    retries: Retries | None = None
    on_failure: OnFailure = "abort"
    home: Target | None = None
    low_battery: Annotated[float, Field(strict=True, ge=1, le=99)] | None = None
    steps: tuple[MissionStep, ...]

    @field_validator("loops", mode="before")
    @classmethod
    def _forever(cls, given: Any) -> Any:
        """A `loops:` that was left empty must not mean for ever."""
        if str(given).lower() == "forever":
            return None
        if not isinstance(given, int):
            raise ValueError("it is a whole number, or `forever`")
        return given

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> "Mission":
        if (self.home is None) != (self.low_battery is None):
            raise ValueError("give both 'home' and 'low_battery', or neither")
        return self

    def require_step(self, step: int, source: str) -> None:
        """Refuse a step's number, from 1, that it does not have."""
        if not 1 <= step <= len(self.steps):
            raise InputError(f"mission {source}: it has no step {step}")


def read_mission_text(path: Path) -> str:
    """The text of a mission's file, in any of the encodings that YAML allows."""
    require_file(path, "mission", MAX_BYTES)
    content = path.read_bytes()
    try:
        return content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError:
        raise InputError(f"mission {path}: not YAML text in UTF-8") from None


def parse_mission(text: str, source: str) -> Mission:
    """`source` is the file's name. An error gives that, the step and the cause."""
    where = f"mission {source}"
    if len(text) > MAX_BYTES:
        raise InputError(f"{where}: larger than the limit of {MAX_BYTES / 1e6:g} MB")
    written = parse_yaml(text, where, _NAMES)
    if isinstance(written, list):
        written = {"steps": written}
    if not isinstance(written, dict):
        raise InputError(f"{where}: the file must hold keys and values, with a list of 'steps'")
    require_version(written.get("version", 1), MISSION_VERSION, where)
    values = {"name": PurePath(source).stem or "mission", **written}
    validate(Mission, values | {"steps": ()}, where)
    entries = written.get("steps")
    if not isinstance(entries, list) or not 0 < len(entries) <= MAX_STEPS:
        raise InputError(f"{where}: 'steps' must be a list of 1 to {MAX_STEPS:,} steps")
    steps = [_step(entry, f"{where}: step {number}") for number, entry in enumerate(entries, 1)]
    if len({target for step in steps for target in step.targets}) > MAX_TARGETS:
        raise InputError(f"{where}: more different poses than the limit of {MAX_TARGETS}")
    return validate(Mission, values | {"steps": steps}, where)


def _step(entry: Any, where: str) -> MissionStep:
    if not isinstance(entry, dict):
        raise InputError(f"{where}: it must be of the form `- go: PLACE` (got {entry!r:.60})")
    return validate(MissionStep, entry, where)
