"""Whether the robot is getting anywhere: it may be held on the spot, or walk in circles."""

import math
from collections import Counter

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array

# A move of this much is progress, m, m and rad; but only so many times in one place.
_PLACE = np.array([0.12, 0.12, 0.2])
_VISITS = 6
_SAMPLE = 1.0  # m between the points of the robot's trail
_NEW_GROUND = 0.9  # m from every earlier point
_PASSES = 3  # over the same ground, with nothing new between them
_DITHER = 3  # samples
_GRACE = 8  # samples besides, for stepping to and fro round something that moves


class ProgressChecker:
    """`idle` is the time for which the robot has had a path, but has got nowhere new.

    Trembling to and fro over the same poses soon stops counting as progress.
    """

    def __init__(self) -> None:
        self.idle = 0.0
        self._now = 0.0
        self._paused = True
        self._visits: Counter[tuple[int, ...]] = Counter()
        self._anchor: Array | None = None

    def record(self, now: float, pose: Array) -> None:
        """Note the robot's (x, y, yaw)."""
        self.idle += 0.0 if self._paused else max(now - self._now, 0.0)
        self._now = now
        self._paused = False
        if self._anchor is None or (np.abs(se2.between(self._anchor, pose)) > _PLACE).any():
            self._anchor = pose
            place = tuple(map(math.floor, pose / (2 * _PLACE)))
            self._visits[place] += 1
            if self._visits[place] <= _VISITS:
                self.idle = 0.0

    def pause(self) -> None:
        """The time until the next record does not count: the robot was told to wait."""
        self._paused = True


class LoopDetector:
    """Notices a robot that keeps walking over the same ground.

    Distance to the goal plays no part, since a right route may lead away from it for long. New
    ground is always progress, and so is the way back out of a dead end, however long that is.
    """

    def __init__(self) -> None:
        self._trail = np.empty((0, 3))
        self._sample: Array | None = None
        self._revisited: list[int] = []  # points of the trail, since the last new one

    @property
    def repeated_distance(self) -> float:
        """Metres walked since the robot was last on new ground."""
        return _SAMPLE * len(self._revisited)

    @property
    def dithering(self) -> bool:
        """Whether those metres have gone to and fro, which the way out of a dead end does not."""
        return len(self._revisited) > len(set(self._revisited)) + _DITHER

    @property
    def looping(self) -> bool:
        """Whether those metres have been over the same ground several times."""
        return len(self._revisited) > _PASSES * len(set(self._revisited)) + _GRACE

    def record(self, position: Array) -> None:
        """Note the robot's (x, y, z). Another storey is other ground."""
        if self._sample is not None and math.dist(position, self._sample) < _SAMPLE:
            return
        self._sample = position
        distances = np.linalg.norm(self._trail - position, axis=1)
        if distances.min(initial=math.inf) > _NEW_GROUND:
            self._trail = np.vstack([self._trail, position])
            self._revisited.clear()
        else:
            self._revisited.append(int(distances.argmin()))
