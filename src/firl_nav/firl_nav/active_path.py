"""A plan that the robot is following, and how far along it the robot is."""

import numpy as np

from firl_core.path import TimedPath
from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_planner.planner import Plan
from firl_terrain.cost.cost_field import CostField

# Metres that a radian is worth, in finding the nearest pose.
_YAW_LEVER = 0.4
# The robot is looked for this many poses ahead of where it last was: a route may cross itself.
_WINDOW = 25


class ActivePath:
    """`index` is the pose of the plan that is nearest to the robot. It never goes back."""

    def __init__(self, now: float, plan: Plan) -> None:
        self.plan = plan
        self.index = 0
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
        apart = np.hypot(*(near[:, :2] - pose[:2]).T)
        askew = np.abs(se2.wrap(near[:, 2] - pose[2]))
        nearest = int(np.argmin(np.hypot(apart, _YAW_LEVER * askew)))
        self.index += nearest
        return float(apart[nearest]), float(askew[nearest])

    def distance(self, count: int | None = None) -> float:
        """Metres along the first `count` poses of `ahead`, or along all."""
        return polyline.length(self.ahead[:count])

    def hazard_since(self, index: int, field: CostField) -> float:
        """The failures to expect of the way from an earlier `index` to the present one."""
        return float(field.hazards(self.plan.poses[index : self.index + 1]).sum())

    @property
    def _first(self) -> int:
        return min(self.index, len(self.plan.poses) - 2)
