"""Commands for a robot that only trembles, or stands, when it is asked to move slowly."""

import math

from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

# This near the path's end a step would overshoot, so the robot stands, m and rad. The planner
# must count somewhat more than that as an arrival. Other distances keep this proportion.
REST_WITHIN = (0.12, 0.15)
ARRIVE_WITHIN = (0.22, 0.3)
_WORTH_A_STEP = 0.25  # of the band; a smaller request is taken for zero
_SETTLING = 0.5  # s after the lag, in which a robot that was stopped sways to rest


def pace(twist: Array) -> float:
    """The larger of the speed and the rate of turn."""
    return max(math.hypot(twist[0], twist[1]), abs(float(twist[2])))


class DeadBand:
    """The robot follows a twist that walks at `speed`, m/s, or turns at `turn`, rad/s, or more.

    `rest` is like `REST_WITHIN`. Twists are (vx, vy, wz) in the body's frame.
    """

    def __init__(
        self, speed: float, turn: float, rest: tuple[float, float], robot: RobotConfig
    ) -> None:
        for name, limit in robot.limits:
            if limit <= (band := turn if name == "yaw" else speed):
                raise InputError(
                    f"robot.limits.{name} is {limit:g}, which is inside guard.dead_band of {band:g}"
                )
        self._units = [speed, speed, turn]
        self._rest = rest
        self._settling = robot.lag + _SETTLING
        self._rested = -math.inf

    def swallows(self, twist: Array) -> bool:
        """Whether the robot would not follow a twist that is not zero."""
        return 0 < self._share(twist) < 1

    def lifted(self, twist: Array, request: Array) -> Array:
        """`twist` along its own curve but clear of the band, or zero if little was requested.

        `request` is the twist that was asked for, and `twist` what the limits left of it.
        """
        if self._share(request) < _WORTH_A_STEP or not twist.any():
            return 0 * twist
        return twist * max(1.0, (1 + 1e-9) / self._share(twist))

    def larger_part(self, twist: Array) -> Array:
        """Only the walk or only the turn, which fits the limits where both together do not."""
        turns = self._share(twist * [0, 0, 1]) == self._share(twist)
        return twist * ([0, 0, 1] if turns else [1, 1, 0])

    def rests(self, now: float, pose: Array, end: Array) -> bool:
        """Whether the robot is as near the path's end as it can step, or still settles from that.

        `pose` and `end` are (x, y, yaw) in the odometry frame.
        """
        x, y, yaw = se2.between(end, pose)
        if math.hypot(x, y) <= self._rest[0] and abs(yaw) <= self._rest[1]:
            self._rested = now
        return 0 <= now - self._rested < self._settling

    def _share(self, twist: Array) -> float:
        return pace(twist / self._units)
