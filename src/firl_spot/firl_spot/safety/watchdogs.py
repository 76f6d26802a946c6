"""Judgements of a robot's reports, each of which needs a memory. None reads a clock itself."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array

_CLOCK_SLIP = 0.25  # s by which two clocks may disagree about one `_CLOCK_SPAN`
_CLOCK_SPAN = 2.0
_TOP_SPEED = 2.0  # m/s and rad/s; no Spot is faster
_LEAST_COMMAND = 0.1  # m/s or rad/s; sway hides the answer to less
_FOLLOWED = 0.3  # share of the command
_SMOOTHING = 0.5  # s, a stride
# m from the body's height, and a share of it
_STANDS_WITHIN = 0.08
_SITS_BELOW = 0.55
_SETTLING = 0.5  # s
_SINKING = 0.02  # m in that time


class Instant(NamedTuple):
    """`steady` never stops or jumps, and times every watchdog. `clock` stamps the messages."""

    steady: float
    clock: float


class ClockWatch:
    """Every age in the stack is a difference of stamps, and so only as good as their clock."""

    def __init__(self) -> None:
        self._marks: deque[Instant] = deque(maxlen=2)  # windows overlap, so none splits a slip

    def fault(self, now: Instant) -> str:
        """What the clock has just done, if it did not keep pace with the steady one."""
        if not self._marks or now.steady - self._marks[-1].steady > _CLOCK_SPAN / 2:
            self._marks.append(now)
        since = self._marks[0]
        slip = (now.clock - since.clock) - (now.steady - since.steady)
        if abs(slip) <= _CLOCK_SLIP:
            return ""
        self._marks.extend([now, now])
        return "the clock jumped ahead" if slip > 0 else "the clock stopped or was stepped back"


class StallWatch:
    """A robot may accept commands and not follow them: it avoids things, or has another master."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Nothing is asked of the robot now."""
        self._since = math.inf
        self._last = math.inf
        self._fraction = 0.0

    def stalled_for(self, steady: float, command: Array, measured: Array) -> float:
        """Seconds for which the robot has been asked to move, and has not moved that way.

        `command` and `measured` are body twists (vx, vy, wz).
        """
        if np.linalg.norm(command) < _LEAST_COMMAND or steady - self._last > _SMOOTHING:
            self.reset()
        else:
            weight = max(steady - self._last, 0.0) / _SMOOTHING
            self._fraction += weight * (
                float(command @ measured / (command @ command)) - self._fraction
            )
        self._last = steady
        self._since = steady if self._fraction >= _FOLLOWED else min(self._since, steady)
        return steady - self._since


class Posture:
    """The map starts from the ground under a standing body, so range data waits for one."""

    def __init__(self, body_height: float) -> None:
        self._body_height = body_height
        self._tall_since = math.inf
        self._resting = (math.inf, math.inf)  # since when the body has kept which height
        self.standing = False
        self.sitting = False  # low, and no longer sinking

    def update(self, steady: float, height: float) -> None:
        """Take the body's height over the robot's estimate of the ground."""
        tall = height > self._body_height - _STANDS_WITHIN
        self._tall_since = min(self._tall_since, steady) if tall else math.inf
        risen = self.standing or steady - self._tall_since >= _SETTLING
        self.standing = risen and height > _SITS_BELOW * self._body_height
        if not abs(height - self._resting[1]) < _SINKING:
            self._resting = (steady, height)
        low = height < _SITS_BELOW * self._body_height
        self.sitting = low and steady - self._resting[0] >= _SETTLING


def has_jumped(before: BodyState, after: BodyState, allowed: float) -> bool:
    """Whether the pose has changed by more than the robot could have moved."""
    reach = allowed + _TOP_SPEED * abs(after.stamp - before.stamp)
    turn = abs(float(se2.wrap(after.pose[2] - before.pose[2])))
    return max(math.dist(before.position, after.position), turn) > reach
