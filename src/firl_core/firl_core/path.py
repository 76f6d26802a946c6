"""The path that the planner hands to the policy and the guard."""

from dataclasses import dataclass

from firl_geometry.arrays import Array


@dataclass(frozen=True)
class TimedPath:
    """Poses (n, 3) in the odometry frame, from the robot to the goal.

    Neighbours are joined by a constant body twist, and lie at most 0.1 m and 0.2 rad apart.
    `times` (n,) ascends from 0, and is the length so far under the terrain's gauge.
    """

    stamp: float
    poses: Array
    times: Array
