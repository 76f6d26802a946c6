"""How fast a twist may be held, so that the robot could still stop on ground that it has seen."""

import math

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_geometry.se2 import advance
from firl_terrain.cost.layers import FieldArrays
from firl_terrain.cost.stance import check_footprint

# What ends the free run. The planner keeps more room than this, so tracking errors fit between.
HAZARDS = (
    "",
    "an obstacle is ahead",
    "a drop is ahead",
    "the ground ahead has not been seen",
    "the slope ahead is too steep",
    "the heading is not up the stairs",
)
_SUPPORT_SLACK = 0.02  # m of the planner's foot margin
SEEN_MARGIN = 0.1  # m from a nominal foot to unknown ground: about half a stride
_SLOPE_SLACK = 0.05  # rad
_HEADING_SLACK = 0.1  # rad
_JITTER = 0.004  # m or rad by which a rule that is already broken may seem to get worse
_WAYS_OUT = (0.05, 0.1, 0.2)  # m within which a broken rule must get better
_SPACING = 0.025  # m between the poses that are checked


@kernel
def time_to_hazard(
    field: FieldArrays, pose: Array, twist: Array, horizon: float
) -> tuple[float, int]:
    """Seconds for which the twist can be held, up to `horizon`, and the index of the hazard.

    A rule that is broken already bars every motion but one that leads out of it.
    """
    reach = math.hypot(field.parameters.half_length, field.parameters.half_width)
    speed = math.hypot(twist[0], twist[1]) + reach * abs(twist[2])
    if speed == 0.0:
        return horizon, 0
    start = _margins(field, pose, twist, 0.0)
    for rule in range(len(start)):
        if start[rule] < 0.0 and not _leads_out(field, pose, twist, speed, rule, start[rule]):
            return 0.0, rule + 1
    count = int(horizon * speed / _SPACING) + 1
    for step in range(1, count + 1):
        margins = _margins(field, pose, twist, horizon * step / count)
        for rule in range(len(margins)):
            if not margins[rule] >= (start[rule] - _JITTER if start[rule] < 0.0 else 0.0):
                return horizon * (step - 1) / count, rule + 1
    return horizon, 0


def safe_scale(free_time: float, reaction: float, braking: float) -> float:
    """The largest k ≤ 1 for which k·reaction + k²·braking / 2 ≤ free_time.

    A twist scaled by k runs on for `reaction` seconds, then takes k·`braking` to stop.
    """
    return min(1.0, 2 * free_time / (reaction + math.sqrt(reaction**2 + 2 * braking * free_time)))


@kernel
def _leads_out(
    field: FieldArrays, pose: Array, twist: Array, speed: float, rule: int, margin: float
) -> bool:
    """Judged over distance and not time, so that creeping gets nowhere that walking would not."""
    for distance in _WAYS_OUT:
        if _margins(field, pose, twist, distance / speed)[rule] >= min(margin + _JITTER, 0.0):
            return True
    return False


@kernel
def _margins(
    field: FieldArrays, pose: Array, twist: Array, time: float
) -> tuple[float, float, float, float, float]:
    vx = time * twist[0]
    vy = time * twist[1]
    wz = time * twist[2]
    x, y, yaw = advance(pose[0], pose[1], pose[2], vx, vy, wz)
    stance = check_footprint(field, x, y, yaw)
    return (  # in the order of HAZARDS: obstacle, drop, unseen ground, slope, heading
        stance.wall_margin,
        stance.support_margin + _SUPPORT_SLACK,
        stance.seen_margin - SEEN_MARGIN,
        _SLOPE_SLACK - stance.slope_excess,
        _HEADING_SLACK - stance.heading_excess,
    )
