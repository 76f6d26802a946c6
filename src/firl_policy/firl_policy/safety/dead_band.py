"""Commands for a robot that only trembles when it is asked to move slowly."""

import math

from firl_core.robot import SpeedLimits
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

# This near the path's end a step would overshoot, so the robot stands, m and rad. The planner
# must count somewhat more than that as an arrival.
REST_WITHIN = (0.12, 0.15)
ARRIVE_WITHIN = (0.22, 0.3)
_WORTH_A_STEP = 0.25  # of the band; a smaller request is taken for zero


def pace(twist: Array) -> float:
    """The figure that the band applies to: the larger of the speed and the rate of turn."""
    return max(math.hypot(twist[0], twist[1]), abs(float(twist[2])))


def lifted(twist: Array, request: Array, band: float) -> Array:
    """`twist` along its own curve but clear of the band, or zero if little was requested.

    `request` is the twist that was asked for, and `twist` what the limits left of it. Both are (vx,
    vy, wz) in the body's frame.
    """
    if pace(request) < _WORTH_A_STEP * band or not twist.any():
        return 0 * twist
    return twist * max(1.0, band * (1 + 1e-9) / pace(twist))


def larger_part(twist: Array) -> Array:
    """Only the walk or only the turn, which fits the limits where both together do not."""
    return twist * ([0, 0, 1] if abs(twist[2]) == pace(twist) else [1, 1, 0])


def at_rest(pose: Array, end: Array) -> bool:
    """Whether the robot is as near the path's end as it can step.

    `pose` and `end` are (x, y, yaw) in the odometry frame.
    """
    x, y, yaw = se2.between(end, pose)
    return bool(math.hypot(x, y) <= REST_WITHIN[0] and abs(yaw) <= REST_WITHIN[1])


def require_outside(limits: SpeedLimits, band: float) -> None:
    """Refuse limits under which the robot could not move along some axis."""
    for name, limit in limits:
        if limit <= band:
            raise InputError(
                f"robot.limits.{name} is {limit:g}, which is inside guard.dead_band of {band:g}"
            )
