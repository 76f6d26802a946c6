"""Whether the odometry agrees with the legs. A planted foot stays put in a frame that is true.

The ground under the body is known only from the map, which is as wrong as the odometry.
"""

import math
from collections import deque

import numpy as np

from firl_core.messages import rotation_matrix
from firl_core.spot import FOOT_RADIUS, SHIN
from firl_core.state import BodyState, Joints
from firl_geometry.arrays import Array
from firl_terrain.mapping.legs import capsules_of

_SAME_TIME = 0.005  # s between a joint state and the odometry that goes with it
_SPACING = (0.015, 0.11)  # s between two samples, within which some foot stays planted
_WALKING = 0.1  # m/s
_WINDOW = 0.6  # m of walking
_FEWEST_STEPS = 8
_MOST_SLIP = 0.2  # of the way walked
_LEAST_ERROR = 0.05  # m, for which less than a whole window is judged


class SlipWatch:
    """It judges nothing without Spot's joint states, stamped as the odometry is."""

    def __init__(self) -> None:
        self._last: tuple[BodyState, Array, Array] | None = None  # the feet, and the shins' ways
        self._steps: deque[Array] = deque()  # the way by the legs; the stillest foot's x and y
        self._walked = 0.0

    def fault(self, state: BodyState, joints: Joints | None) -> str:
        """Call it at each tick. Once it has found fault, it judges anew."""
        if joints is None or abs(joints.stamp - state.stamp) > _SAME_TIME:
            return ""
        if not self._add(state, joints) or len(self._steps) < _FEWEST_STEPS:
            return ""
        steps = np.array(self._steps)
        slip = math.hypot(*np.median(steps[:, 1:] / steps[:, :1], axis=0))
        if not (slip > _MOST_SLIP and slip * self._walked > _LEAST_ERROR):
            return ""
        self._steps.clear()
        self._walked = 0.0
        return (
            f"the odometry is off, or the feet slide: they disagree by {slip:.0%} of the way walked"
        )

    def _add(self, state: BodyState, joints: Joints) -> bool:
        """Whether that made a step."""
        last = self._last
        elapsed = abs(state.stamp - last[0].stamp) if last else math.inf
        if elapsed < _SPACING[0] or not len(capsules := capsules_of(joints)):
            return False
        ends = capsules[1::2, :6].reshape(4, 2, 3) @ rotation_matrix(state.orientation).T
        feet = state.position + ends[:, 1]
        shins = (ends[:, 0] - ends[:, 1]) / SHIN
        self._last = state, feet, shins
        if last is None or elapsed > _SPACING[1]:
            return False
        rolled = FOOT_RADIUS * (shins * last[2][:, 2:] - last[2] * shins[:, 2:])
        moves = feet - last[1] - rolled
        stillest = moves[np.argmin(np.square(moves).sum(axis=1))]
        travel = math.hypot(*(state.position - last[0].position - stillest)[:2])
        if travel < _WALKING * elapsed:
            return False
        self._steps.append(np.array([travel, *stillest[:2]]))
        self._walked += travel
        while self._walked - self._steps[0][0] >= _WINDOW:
            self._walked -= self._steps.popleft()[0]
        return True
