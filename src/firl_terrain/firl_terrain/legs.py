"""Where the robot's own legs were when a cloud was taken, from its joint states."""

from collections import deque

import numpy as np

from firl_core import spot
from firl_core.state import Joints
from firl_geometry.arrays import Array

# A cloud may have been taken this long before its stamp, s.
STAMP_ERROR = 0.1
_HISTORY = 400  # samples: over a second at Spot's fastest rate
_SPACING = 0.015  # s between the samples that are kept


class LegHistory:
    """Joints are known by Spot's names, under any prefix. Those of other bodies are passed over."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Array]] = deque(maxlen=_HISTORY)

    def clear(self) -> None:
        """Forget every sample."""
        self._samples.clear()

    def add(self, joints: Joints) -> None:
        """Take one joint state."""
        if self._samples and 0 <= joints.stamp - self._samples[-1][0] < _SPACING:
            return
        by_name = {n.rpartition("/")[2]: a for n, a in zip(joints.names, joints.angles.tolist())}
        angles = np.array([by_name.get(name, np.nan) for name in spot.JOINT_NAMES])
        if np.isfinite(angles).all():
            self._samples.append((joints.stamp, angles))

    def capsules(self, stamp: float) -> Array:
        """The legs in each pose that a cloud with this stamp may show; none if that is unknown.

        Each row has a link's two ends in the body frame, and its radius.
        """
        poses = [
            spot.leg_capsules(angles)
            for at, angles in tuple(self._samples)
            if -STAMP_ERROR - 1e-6 <= at - stamp <= _SPACING
        ]
        return np.concatenate([np.empty((0, 7)), *poses])
