"""Where the robot is on its path. Progress is measured in the path's own seconds."""

import math

import numpy as np

from firl_core.path import TimedPath
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_geometry.se2 import advance, twist_between, wrap_angle

HEADING_LEVER = 0.4  # m that a radian of heading counts for
_WINDOW = 1.5  # s of path that one step can skip, so that a path may cross itself


class PathTracker:
    """Follows one robot along its path. Progress on a path never goes back."""

    def __init__(self) -> None:
        self._path: TimedPath | None = None
        self._progress = 0.0

    def update(self, path: TimedPath, pose: Array) -> float:
        """The progress of the nearest pose of the path."""
        if self._path is None or path.stamp != self._path.stamp:
            self._path = path
            self._progress = 0.0
        self._progress = project(path.poses, path.times, self._progress, *pose.tolist())
        return self._progress


@kernel
def project(poses: Array, times: Array, since: float, x: float, y: float, yaw: float) -> float:
    """The progress, from `since` on, at which the path is nearest to a pose.

    `poses` (n, 3) and `times` (n,) are the path's. Progress is in its seconds.
    """
    best = since
    least = math.inf
    for i in range(_segment(times, since), len(times) - 1):
        if times[i] > since + _WINDOW:
            break
        ax = x - poses[i, 0]
        ay = y - poses[i, 1]
        bx = poses[i + 1, 0] - poses[i, 0]
        by = poses[i + 1, 1] - poses[i, 1]
        at = HEADING_LEVER * wrap_angle(yaw - poses[i, 2])
        bt = HEADING_LEVER * wrap_angle(poses[i + 1, 2] - poses[i, 2])
        fraction = (ax * bx + ay * by + at * bt) / max(bx * bx + by * by + bt * bt, 1e-12)
        fraction = min(max(fraction, 0.0), 1.0)
        apart = (ax - fraction * bx) ** 2 + (ay - fraction * by) ** 2 + (at - fraction * bt) ** 2
        if apart <= least:
            best = times[i] + fraction * (times[i + 1] - times[i])
            least = apart
    return max(best, since)


@kernel
def pose_at(poses: Array, times: Array, progress: float) -> tuple[float, float, float]:
    """The path's pose at a progress; past the end, the goal.

    `poses` (n, 3) and `times` (n,) are the path's. Progress is in its seconds.
    """
    if progress >= times[-1]:
        return poses[-1, 0], poses[-1, 1], poses[-1, 2]
    i = _segment(times, progress)
    x, y, yaw = poses[i, 0], poses[i, 1], poses[i, 2]
    vx, vy, wz = twist_between(x, y, yaw, poses[i + 1, 0], poses[i + 1, 1], poses[i + 1, 2])
    fraction = (progress - times[i]) / (times[i + 1] - times[i])
    return advance(x, y, yaw, fraction * vx, fraction * vy, fraction * wz)


@kernel
def _segment(times: Array, progress: float) -> int:
    return max(int(np.searchsorted(times, progress, side="right")) - 1, 0)
