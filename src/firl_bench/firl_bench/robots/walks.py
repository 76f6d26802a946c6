"""One walk of a described robot, as a trial's result."""

import math
from collections.abc import Iterable

import numpy as np

from firl_bench.trial_log import Result
from firl_geometry import se2
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.run.summary import REACHED_WITHIN
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import World

ROBOTS = ("h1_2", "spot_rai", "go1")
_KEPT = {"outcome", "message", "fell", "collided", "time_s", "predicted_time_s", "final_error_m"}


def config_for(robot: str, settings: Iterable[str]) -> FirlConfig:
    """`settings` are `KEY=VALUE`, and name the robot's files."""
    return load_config(None, settings, {"sim.robot": robot})


def walk(config: FirlConfig, world: World, seed: int, time_limit: float = 60.0) -> Result:
    """`entered_s` is when it first came within the goal's tolerance, at any speed."""
    trial = SimRun(config, world, seed)
    near = []

    def watch(_: SimRun) -> None:
        x, y, yaw = se2.between(trial.goal, trial.simulator.odometry.pose)
        near.append(math.hypot(x, y) <= REACHED_WITHIN[0] and abs(yaw) <= REACHED_WITHIN[1])

    summary = trial.run(watch, time_limit)
    entered = summary.time_s * (np.argmax(near) + 1) / len(near) if any(near) else None
    return summary.model_dump(include=_KEPT) | {"entered_s": entered}


def harm(results: list[Result]) -> list[str]:
    """The counts of falls and of contacts."""
    return [str(sum(result[kind] for result in results)) for kind in ("fell", "collided")]
