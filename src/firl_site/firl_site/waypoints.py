"""From a coarse route to a pose at which the body may stand."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField

_SHIFTS = 0.08 * np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)])
_BASELINE = 4  # places, over which the route's heading is taken
_NEAREST = 3  # places from the robot
_ENOUGH = 0.1  # m of margin
_LEAST = 0.02


def next_waypoint(places: Array, field: CostField) -> tuple[int, Array | None]:
    """The last of (n, 3) places where the body fits, and its pose there; or 0 and None."""
    for index in range(len(places) - 1, _NEAREST - 1, -1):
        pose, margin = _best_pose(places, index, field)
        if margin >= _LEAST:
            return index, pose
    return 0, None


def first_misfit(places: Array, field: CostField) -> Array | None:
    """The best pose at the first of (n, 3) places where even that breaks a rule."""
    poses = (_best_pose(places, index, field) for index in range(1, len(places)))
    return next((pose for pose, margin in poses if margin < 0), None)


def _best_pose(places: Array, index: int, field: CostField) -> tuple[Array, float]:
    """And its margin. It faces along the route, or on a flight up that."""
    place = places[index, :2]
    east, north = place - places[max(index - _BASELINE, 0), :2]
    headings = [math.atan2(north, east)]
    up = float(field.layer_at("up_x", place)), float(field.layer_at("up_y", place))
    if math.hypot(*up) > 0.5:
        headings.append(math.atan2(up[1], up[0]))
    poses = np.array([(*xy, yaw) for yaw in headings for xy in place + _SHIFTS])
    margins = np.minimum(field.margin(poses), _ENOUGH)
    return poses[margins.argmax()], float(margins.max())
