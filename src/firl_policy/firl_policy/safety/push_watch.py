"""Whether something moves the robot. Whoever touches it is too near for the sensors to see."""

import math
from collections import deque

from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry.arrays import Array

PUSHED = "the robot is being pushed"
_WINDOW = 0.6  # s
_SHIFT = 0.15  # m in that time, which is more than a body sways, creeps or leans
_SETTLING = 0.3  # s more than its lag and its braking, after which it should be at rest
_CALM_FOR = 0.6  # s


class PushWatch:
    """A robot that travels while it is told to stand must stand until that has ended."""

    def __init__(self, robot: RobotConfig) -> None:
        self._stopping = robot.lag + robot.limits.forward / robot.acceleration + _SETTLING
        self._places: deque[tuple[float, Array]] = deque()
        self._pushed_at = -math.inf

    def holds(self, now: float, state: BodyState, driven_at: float) -> bool:
        """Call it at each tick. `driven_at` is when the guard last sent a motion."""
        places = self._places
        if now - driven_at < self._stopping:
            places.clear()
            return False
        places.append((now, state.position[:2]))
        while now - places[0][0] > _WINDOW:
            places.popleft()
        if math.dist(places[0][1], places[-1][1]) > _SHIFT:
            self._pushed_at = now
        return now - self._pushed_at < _CALM_FOR
