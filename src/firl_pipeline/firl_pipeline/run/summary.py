"""A run's folder, and the summary of its outcome."""

import json
import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_core.config import Config
from firl_core.io.files import atomic_write, require_version
from firl_core.outcome import Outcome, explain
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_nav.missions.status import StepRecord
from firl_pipeline.config import FirlConfig, save_config
from firl_pipeline.robots.description import SPOT, robot_name
from firl_pipeline.run.stop import worst_mishap

SUMMARY_VERSION = 1
REACHED_WITHIN = (0.15, math.radians(10))
VIEW_WITHIN = (0.2, math.radians(10))
STOREY_WITHIN = 0.5  # m between the ground under the robot and that at the goal
TIME_LIMIT = 600.0  # s
INTERRUPTED = "interrupted", "the run was stopped before its end"


@dataclass(frozen=True)
class Truth:
    """What only the simulator knows of a walk.

    `pose` is (x, y, yaw). `drift` is the odometry's (x, y, z, yaw) less the true ones, without
    `sim.odometry_offset`. `least_gap` is to any mover, and is infinite if there is none.
    """

    pose: Array
    ground_height: float
    drift: Array
    fell: bool = False
    collided: bool = False
    struck: bool = False
    least_gap: float = math.inf


class Summary(Config):
    """summary.json. `reached` is judged by the simulator, not only by the stack's report."""

    version: int = SUMMARY_VERSION
    world: str
    seed: int
    goal: tuple[float, float, float]
    controller: str
    reached: bool
    fell: bool
    collided: bool
    outcome: str  # "reached", or the code of the failure
    message: str
    time_s: float
    predicted_time_s: float | None  # the first prediction
    energy_j: float
    final_error_m: float
    final_error_rad: float
    real_time_factor: float
    final_pose: tuple[float, float, float, float] | None = None  # true x, y, ground's z and yaw
    drift_m: float | None = None
    struck: bool = False
    least_gap_m: float | None = None
    robot: str = SPOT
    failure_chance: float | None = None  # predicted, for the route that was taken

    @staticmethod
    def load(folder: Path) -> "Summary":
        """Read summary.json, less what a run over ROS adds to it."""
        written = json.loads((folder / "summary.json").read_text("utf-8"))
        require_version(written.get("version", 1), SUMMARY_VERSION, f"run {folder}")
        known = written.keys() & Summary.model_fields.keys()
        return Summary.model_validate({name: written[name] for name in known})

    def save(self, folder: Path) -> None:
        """Write summary.json."""
        with atomic_write(folder / "summary.json") as scratch:
            scratch.write_text(self.model_dump_json(indent=2) + "\n")

    def sentence(self) -> str:
        """The robot's name, and its `line`."""
        return f"{robot_name(self.robot)} {self.line()}"

    def line(self) -> str:
        """The outcome, for a person."""
        if not self.reached:
            cause = explain(self.outcome, self.message)
            return f"failed {self.final_error_m:.2f} m from the goal: {cause}"
        return (
            f"reached the goal in {self.time_s:.1f} s, within {self.final_error_m:.2f} m and "
            f"{math.degrees(self.final_error_rad):.0f}°, at {self.real_time_factor:.1f}× real time"
        ) + "; a mover walked into it on the way" * self.struck


class StepSummary(Config):
    """One try at a mission's step. `error_m` is the true distance from a reached target."""

    loop: int
    step: int
    attempt: int
    label: str
    time_s: float
    outcome: str
    message: str
    error_m: float | None

    @staticmethod
    def of(record: StepRecord, error: float | None) -> "StepSummary":
        """From the mission's own record."""
        same = {name: getattr(record, name) for name in ("loop", "step", "attempt", "label")}
        ending = {"outcome": str(record.outcome), "message": record.message, "error_m": error}
        return StepSummary.model_validate(same | ending | {"time_s": round(record.duration, 6)})


class MissionSummary(Summary):
    """`reached` says that the mission has finished. `goal` is the last target that it tried."""

    mission: str
    skipped: int
    steps: tuple[StepSummary, ...]

    def line(self) -> str:
        """See `Summary.line`."""
        if not self.reached:
            return f"did not finish the mission: {explain(self.outcome, self.message)}"
        skipped = f", and skipped {self.skipped} of its steps" * bool(self.skipped)
        return f"finished the mission in {self.time_s:.1f} s{skipped}"


def timed_out(time_limit: float, held_by: str = "") -> tuple[str, str]:
    """The code and the message of a walk that was ended by its time limit.

    `held_by` is the guard's last reason for slowing or stopping the robot.
    """
    cause = f"; the guard last said: {held_by}" * bool(held_by)
    return str(Outcome.TIMEOUT), f"still walking after {time_limit:g} s{cause}"


def tolerance(config: FirlConfig) -> tuple[float, float]:
    """What counts as reached, m and rad: more only for a robot whose file says that it needs it."""
    if config.sim.robot == SPOT:
        return REACHED_WITHIN
    distance, angle = config.guard.arrive_within
    return (
        max(REACHED_WITHIN[0], config.planner.goal_distance, distance),
        max(REACHED_WITHIN[1], config.planner.goal_angle, angle),
    )


def judge(
    truth: Truth,
    goal: Array,
    code: str,
    message: str,
    to_view: bool = False,
    goal_z: float | None = None,
    on_site: bool = False,
    within: tuple[float, float] = REACHED_WITHIN,
) -> dict[str, object]:
    """The fields of a `Summary` that say how it ended. `code` is empty if the stack succeeded.

    A goal lies in the odometry frame, so drift is not charged to the arrival. A view is a place,
    and so is a goal `on_site`.
    `goal_z` is the true height of the goal's ground, if the goal names a storey.
    """
    pose = truth.pose if to_view or on_site else truth.pose + np.delete(truth.drift, 2)
    within = VIEW_WITHIN if to_view else within
    x, y, yaw = se2.between(goal, pose)
    distance = math.hypot(x, y)
    turn = abs(float(yaw))
    if mishap := worst_mishap(truth):
        sequel = f", and then {message}" * bool(code and not truth.fell)
        code, message = mishap
        message += sequel
    elif not code and goal_z is not None and abs(truth.ground_height - goal_z) > STOREY_WITHIN:
        code = "missed"
        message = f"the robot stopped at a height of {truth.ground_height:.2f} m, not {goal_z:g} m"
    elif not code and (distance > within[0] or turn > within[1]):
        code = "missed"
        message = "the robot stopped outside the goal's tolerance"
    return {
        "reached": not code,
        "fell": truth.fell,
        "collided": truth.collided,
        "outcome": code or "reached",
        "message": message,
        "final_error_m": distance,
        "final_error_rad": turn,
        "final_pose": np.insert(truth.pose, 2, truth.ground_height).tolist(),
        "drift_m": float(np.linalg.norm(truth.drift[:3])),
        "struck": truth.struck,
        "least_gap_m": truth.least_gap if math.isfinite(truth.least_gap) else None,
    }


def open_run(folder: Path | None, name: str, config: FirlConfig) -> Path:
    """Claim a folder for a run by writing its config.yaml. With none given, a new one in runs/."""
    if folder is None:
        stem = f"{Path(name).stem}-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (Path("runs") / (f"{stem}-{n}" if n else stem) for n in range(1000))
        folder = next(path for path in names if not path.exists())
    require_no_run(folder)
    save_config(config, folder / "config.yaml")
    return folder


def require_no_run(folder: Path) -> None:
    """Refuse a folder that holds a run, or a file in its place."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder as --out")
    if any((folder / part).exists() for part in ("config.yaml", "summary.json", "bag")):
        raise InputError(f"{folder} holds a run already; give another --out")
