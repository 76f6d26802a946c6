"""A sweep of commands on a real robot, whose whole body stays in a box round where it started."""

import math
from collections import deque

import numpy as np

from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError, InputError

HOLD = 2.5  # s
_SPARE = 0.3  # m inside the box at which the sweep is given up, which leaves room to stop
_PLACED = 0.15  # m from where a command should start
_PLACING_SPEED = 0.35  # m/s
_PLACING_TIME = 20.0  # s


class BoxSweep:
    """`box` is its length along the starting heading, and its width. The twists go to the guard."""

    def __init__(self, commands: Array, box: Array, start: Array, robot: RobotConfig) -> None:
        self._commands = deque(commands)
        self._count = len(commands)
        self._start = start
        self._room = room_in(box, commands, robot)
        self._held_until = -math.inf
        self._placing_since = math.inf
        self._twist = np.zeros(3)

    @property
    def done(self) -> float:
        """The share of the commands that have begun."""
        return 1 - len(self._commands) / self._count

    def twist(self, now: float, pose: Array) -> Array | None:
        """What to ask for now; None at the end. Raises FirlError if the box cannot be kept."""
        pose = se2.between(self._start, pose)
        if not (np.abs(pose[:2]) <= self._room).all():
            raise FirlError("the robot has come to the side of the box, so the sweep has stopped")
        if now < self._held_until:
            return self._twist
        if not self._commands:
            return None
        arc = se2.compose(pose, se2.exp(np.linspace(0, HOLD, 11)[:, None] * self._commands[0]))
        off_centre = arc[5, :2]
        fits = (np.abs(arc[:, :2]) <= self._room - _SPARE).all()
        if (fits and self._placing_since == math.inf) or math.hypot(*off_centre) < _PLACED:
            self._twist = self._commands.popleft()
            self._held_until = now + HOLD
            self._placing_since = math.inf
            return self._twist
        self._placing_since = min(self._placing_since, now)
        if now - self._placing_since > _PLACING_TIME:
            raise FirlError("the robot cannot get back to the middle of the box; clear it")
        way = se2.between([0, 0, pose[2]], [*-off_centre, pose[2]])
        return np.asarray(way * _PLACING_SPEED / math.hypot(*off_centre))


def room_in(box: Array, commands: Array, robot: RobotConfig) -> Array:
    """How far the body's centre may go each way. Raises InputError for too small a box.

    `box` is its two sides, m. `commands` are the sweep's body twists (n, 3).
    """
    taken = math.hypot(robot.length, robot.width) / 2 + _SPARE
    travel = HOLD / 2 * float(np.hypot(commands[:, 0], commands[:, 1]).max()) + _PLACED
    if not (np.isfinite(box).all() and box.min() / 2 >= taken + travel + _SPARE):
        least = math.ceil(20 * (taken + travel + _SPARE)) / 10
        raise InputError(f"at these speed limits each side of the box must be at least {least} m")
    return np.asarray(box / 2 - taken)
