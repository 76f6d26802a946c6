"""Whether the odometry agrees with the legs. A planted foot stays put in a frame that is true.

The ground under the body is known only from the map, which is as wrong as the odometry.
"""

import math
from collections import deque
from typing import NamedTuple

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
# Feet slide backwards as they set off on a slick floor. So in less than a whole window only an
# error across the way counts, and from this size, m.
_MOST_ASIDE = 0.05


class _Sample(NamedTuple):
    """In the odometry frame. `feet` and the unit vectors up the `shins` are (4, 3)."""

    state: BodyState
    feet: Array
    shins: Array


class SlipWatch:
    """It judges nothing without Spot's joint states, stamped as the odometry is."""

    def __init__(self) -> None:
        self._last: _Sample | None = None
        self._steps: deque[tuple[float, complex]] = deque()  # m, and the slip along and across
        self._walked = 0.0

    def fault(self, state: BodyState, joints: Joints | None) -> str:
        """Call it at each tick. Once it has found fault, it judges anew."""
        if joints is None or abs(joints.stamp - state.stamp) > _SAME_TIME:
            return ""
        if not self._add(state, joints) or len(self._steps) < _FEWEST_STEPS:
            return ""
        along, across = np.median([(slip.real, slip.imag) for _, slip in self._steps], axis=0)
        slip = math.hypot(along, across)
        told = self._walked >= _WINDOW or abs(across) * self._walked > _MOST_ASIDE
        if not (told and slip > _MOST_SLIP):
            return ""
        self._steps.clear()
        self._walked = 0.0
        return (
            f"the odometry is off, or the feet slide: they disagree by {slip:.0%} of the way walked"
        )

    def _add(self, state: BodyState, joints: Joints) -> bool:
        """Whether that made a step."""
        last = self._last
        elapsed = abs(state.stamp - last.state.stamp) if last else math.inf
        if elapsed < _SPACING[0] or not len(capsules := capsules_of(joints)):
            return False
        ends = capsules[1::2, :6].reshape(4, 2, 3) @ rotation_matrix(state.orientation).T
        knees, feet = state.position + ends.swapaxes(0, 1)
        self._last = _Sample(state, feet, (knees - feet) / SHIN)
        if last is None or elapsed > _SPACING[1]:
            return False
        slip = _stillest_move(last, self._last)
        way = complex(*(state.position - last.state.position)[:2]) - slip
        if abs(way) < _WALKING * elapsed:
            return False
        self._steps.append((abs(way), slip / way))
        self._walked += abs(way)
        while self._walked - self._steps[0][0] >= _WINDOW:
            self._walked -= self._steps.popleft()[0]
        return True


def _stillest_move(before: _Sample, after: _Sample) -> complex:
    """As x + iy, of the foot that moved least, apart from its rolling on the ground."""
    turned = after.shins * before.shins[:, 2:] - before.shins * after.shins[:, 2:]
    moves = after.feet - before.feet - FOOT_RADIUS * turned
    return complex(*moves[np.argmin(np.square(moves).sum(axis=1)), :2])
