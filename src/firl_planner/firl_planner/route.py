"""A plan that the robot is following, and how far along it the robot is."""

import math
from collections import Counter

import numpy as np

from firl_core.path import TimedPath
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.planner import Plan

# Metres that a radian is worth, in finding the nearest pose.
_YAW_LEVER = 0.4
# The robot is looked for this many poses ahead of where it last was: a route may cross itself.
_WINDOW = 25
# A move of this much is progress, m, m and rad; but only so many times in one place.
_PLACE = np.array([0.12, 0.12, 0.2])
_VISITS = 6


class Route:
    """`index` is the pose of the plan that is nearest to the robot. It never goes back."""

    def __init__(self, now: float, plan: Plan) -> None:
        self.plan, self.index = plan, 0
        self.path = TimedPath(now, plan.poses, plan.times)

    @property
    def ahead(self) -> Array:
        """The poses still to come; at least two."""
        return self.plan.poses[self._first :]

    @property
    def times_ahead(self) -> Array:
        """The gauge's time at each of `ahead`."""
        return self.plan.times[self._first :]

    def locate(self, pose: Array) -> tuple[float, float]:
        """Move `index` up to the robot. Returns its distance and angle from the path there."""
        near = self.plan.poses[self.index : self.index + _WINDOW]
        apart, askew = np.hypot(*(near[:, :2] - pose[:2]).T), np.abs(se2.wrap(near[:, 2] - pose[2]))
        nearest = int(np.argmin(np.hypot(apart, _YAW_LEVER * askew)))
        self.index += nearest
        return float(apart[nearest]), float(askew[nearest])

    def distance(self, count: int | None = None) -> float:
        """Metres along the first `count` poses of `ahead`, or along all."""
        return float(np.hypot(*np.diff(self.ahead[:count, :2], axis=0).T).sum())

    @property
    def _first(self) -> int:
        return min(self.index, len(self.plan.poses) - 2)


class Headway:
    """`idle` is the time for which the robot has had a path, but has got nowhere new.

    Pacing to and fro over the same poses soon stops counting as progress.
    """

    def __init__(self) -> None:
        self.idle, self._now, self._paused = 0.0, 0.0, True
        self._visits: Counter[tuple[int, ...]] = Counter()
        self._anchor: Array | None = None

    def record(self, now: float, pose: Array) -> None:
        """Note where the robot is."""
        self.idle += 0.0 if self._paused else max(now - self._now, 0.0)
        self._now, self._paused = now, False
        if self._anchor is None or (np.abs(se2.between(self._anchor, pose)) > _PLACE).any():
            self._anchor, place = pose, tuple(map(math.floor, pose / (2 * _PLACE)))
            self._visits[place] += 1
            if self._visits[place] <= _VISITS:
                self.idle = 0.0

    def pause(self) -> None:
        """The time until the next record does not count: the robot was told to wait."""
        self._paused = True
