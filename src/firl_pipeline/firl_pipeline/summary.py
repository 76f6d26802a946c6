"""A run's folder, and the summary of its outcome."""

import json
import math
import time
from pathlib import Path

from firl_core.config import Config
from firl_core.files import replacing
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, save_config

SUMMARY_VERSION = 1
REACHED_WITHIN = (0.15, math.radians(10))
VIEW_WITHIN = (0.2, math.radians(10))


class Summary(Config):
    """summary.json. `reached` is judged on the robot's true pose, not on the stack's word alone."""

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

    @staticmethod
    def load(folder: Path) -> "Summary":
        """Read summary.json, less what a run over ROS adds to it."""
        written = json.loads((folder / "summary.json").read_text("utf-8"))
        return Summary.model_validate({name: written[name] for name in Summary.model_fields})

    def save(self, folder: Path) -> None:
        """Write summary.json."""
        with replacing(folder / "summary.json") as scratch:
            scratch.write_text(self.model_dump_json(indent=2) + "\n")

    def line(self) -> str:
        """The outcome, for a person."""
        if not self.reached:
            cause = f"{self.outcome}: {self.message}"
            return f"did not reach the goal ({cause}), {self.final_error_m:.2f} m short of it"
        return (
            f"reached the goal in {self.time_s:.1f} s, within {self.final_error_m:.2f} m and "
            f"{math.degrees(self.final_error_rad):.0f}°, at {self.real_time_factor:.1f}× real time"
        )


def judge(
    pose: Array,
    goal: Array,
    fell: bool,
    code: str,
    message: str,
    within: tuple[float, float] = REACHED_WITHIN,
) -> dict[str, object]:
    """The fields of a `Summary` that say how it ended. `code` is empty if the stack succeeded."""
    x, y, yaw = se2.between(goal, pose)
    distance, turn = math.hypot(x, y), abs(float(yaw))
    if fell:
        code, message = "fell", "the robot fell"
    elif not code and (distance > within[0] or turn > within[1]):
        code, message = "missed", "the robot stopped outside the goal's tolerance"
    ending = {"reached": not code, "fell": fell, "outcome": code or "reached", "message": message}
    return ending | {"final_error_m": distance, "final_error_rad": turn}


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
