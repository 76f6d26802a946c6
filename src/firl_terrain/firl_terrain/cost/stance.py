"""Where the body may stand. Every kernel takes `(packed, x, y, yaw)`, with floats for the pose.

`margin` joins four rules; the guard reads them one by one, with its own tolerances. Unknown
ground breaks no rule: `seen_margin` tells of it.
"""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_terrain.cost.layers import (
    FAR,
    HEIGHT,
    SEEN,
    SLOPE,
    STAIRS,
    SUPPORT,
    UP_X,
    UP_Y,
    WALL_TOP,
    WALL_X,
    WALL_Y,
    FieldArrays,
    Place,
    bilinear,
    locate,
    nearest,
)

ALLOWED, OBSTACLE, DROP, STEEP, STAIRS_HEADING = range(5)
REASONS = (
    "the body may stand here",
    "an obstacle is in the way",
    "a foot has no support: there is a drop",
    "the slope is too steep",
    "the heading is not up the stairs",
)

# Margins stop growing here, m.
CLEAR = 0.4
# The stairs' speed limits begin when a foot is this close to a flight, m.
STAIRS_LEAD = 0.3
# The heading rule binds from this close: the foot may then touch the flight, m.
HEADING_LEAD = 0.035
# Metres of margin that a radian is worth. One of slope is worth more to a robot that takes little,
# so that level ground is `CLEAR` to every robot.
HEADING_LEVER = 0.3
SLOPE_LEVER = 1.0

_LEVEL_MARGIN = 0.44  # m; over `CLEAR`, so that the map's noise leaves level ground clear
_WALL_BASE = 2.5  # cells from the middle of a wall's cell, out to which no foot is supported
_FEET = ((1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0))
# Where the body asks for the nearest wall, as shares of its half length and half width.
_PROBE_POINTS = (
    *((x, y) for x in (-0.9, 0.0, 0.9) for y in (-0.8, 0.8)),
    *((x, 0.0) for x in (-0.75, -0.25, 0.25, 0.75)),
)


class Stance(NamedTuple):
    """Every rule's figure at one pose. Margins are in metres, excesses in radians."""

    wall_margin: float  # from the footprint to a wall, at most `CLEAR`; negative inside it
    support_margin: float  # from the feet to an edge, less `foot_margin`
    slope_excess: float  # past `max_slope`
    heading_excess: float  # past that allowed on stairs; grows from 0 as a foot nears the flight
    seen_margin: float  # from the feet to unknown ground, at most `FAR`; 0 with a foot on it
    stairs_depth: float  # m by which the nearest foot is inside the stairs' speed limits
    lowest_foot: float  # its height; infinite if no foot's is known
    drop_margin: float  # as `support_margin`, of the feet whose nearest edge is not a wall's base
    slope_margin: float  # what the slope that is to spare counts for


OPEN_STANCE = Stance(CLEAR, FAR, -math.pi, -math.pi, FAR, -FAR, math.inf, FAR, CLEAR)


@inline_kernel
def check_footprint(packed: FieldArrays, x: float, y: float, yaw: float) -> Stance:
    """Look once at the ground under the four nominal feet, and at the walls round the body."""
    return check_facing(packed, x, y, math.cos(yaw), math.sin(yaw))


@noalloc_kernel
def check_facing(packed: FieldArrays, x: float, y: float, cos: float, sin: float) -> Stance:
    """The same, given the yaw's cosine and sine."""
    if not math.isfinite(x + y + cos):
        return Stance(-FAR, -FAR, math.pi, math.pi, 0.0, 0.0, math.inf, -FAR, -math.pi)
    layers = packed.layers
    robot = packed.parameters
    support = drop = seen = stairs = FAR
    slope = 0.0
    lowest = math.inf
    heading = -FAR / HEADING_LEVER
    for ahead, left in _FEET:
        dx = ahead * robot.foot_x
        dy = left * robot.foot_y
        foot = locate(packed, x + cos * dx - sin * dy, y + sin * dx + cos * dy)
        to_edge = bilinear(layers, foot, SUPPORT) + foot.beyond
        support = min(support, to_edge)
        if to_edge < drop and not is_at_wall(packed, foot, to_edge):
            drop = to_edge
        seen = min(seen, bilinear(layers, foot, SEEN))
        slope = max(slope, bilinear(layers, foot, SLOPE) - foot.beyond)
        to_flight = bilinear(layers, foot, STAIRS) + foot.beyond
        stairs = min(stairs, to_flight)
        # On a landing each foot answers to the flight that it is near.
        on_flight = (HEADING_LEAD - to_flight) * (1 / HEADING_LEVER)
        if on_flight > heading:
            askew = math.inf
            if to_flight < FAR:
                up_x = bilinear(layers, foot, UP_X)
                up_y = bilinear(layers, foot, UP_Y)
                askew = abs(math.atan2(cos * up_y - sin * up_x, cos * up_x + sin * up_y))
            heading = max(heading, min(on_flight, askew - robot.stairs_heading))
        height = nearest(layers, foot, HEIGHT)
        if height < lowest:
            lowest = height
    depth = STAIRS_LEAD - stairs
    wall = CLEAR
    # No wall is nearer to a foot than the unsupported ground at its base.
    if support < CLEAR + _overhang(packed):
        wall = _wall_distance(packed, x, y, cos, sin, lowest)
    excess = slope - robot.max_slope
    spare = robot.foot_margin
    level = -excess * max(SLOPE_LEVER, _LEVEL_MARGIN / robot.max_slope)
    return Stance(wall, support - spare, excess, heading, seen, depth, lowest, drop - spare, level)


@inline_kernel
def is_at_wall(packed: FieldArrays, foot: Place, to_edge: float) -> bool:
    """Whether the unsupported ground that is `to_edge` from a foot is the base of a wall."""
    layers = packed.layers
    rise = nearest(layers, foot, WALL_TOP) - nearest(layers, foot, HEIGHT)
    if not rise > packed.parameters.step_height:  # the side of a higher tread or ramp is no wall
        return False
    dx = nearest(layers, foot, WALL_X) - (foot.column + foot.right) * packed.resolution
    dy = nearest(layers, foot, WALL_Y) - (foot.row + foot.down) * packed.resolution
    return bool(dx * dx + dy * dy < (to_edge + _WALL_BASE * packed.resolution) ** 2)


@inline_kernel
def _overhang(packed: FieldArrays) -> float:
    """The furthest that any point of the footprint lies from the nearest foot."""
    robot = packed.parameters
    along = max(robot.half_length - robot.foot_x, robot.foot_x)
    across = max(robot.half_width - robot.foot_y, robot.foot_y)
    return math.sqrt(along * along + across * across)


@noalloc_kernel
def _wall_distance(
    packed: FieldArrays, x: float, y: float, cos: float, sin: float, lowest_foot: float
) -> float:
    """The signed distance from the footprint to the walls that its probe points find.

    The side of the very platform that the robot stands on is a wall only from the floor below.
    """
    layers = packed.layers
    robot = packed.parameters
    level = lowest_foot + 0.9 * robot.step_height if lowest_foot < math.inf else -math.inf
    outside = math.inf  # squared
    inside = 0.0
    for ahead, left in _PROBE_POINTS:
        dx = ahead * robot.half_length
        dy = left * robot.half_width
        probe = locate(packed, x + cos * dx - sin * dy, y + sin * dx + cos * dy)
        if nearest(layers, probe, WALL_TOP) > level:
            dx = packed.origin_x + nearest(layers, probe, WALL_X) - x
            dy = packed.origin_y + nearest(layers, probe, WALL_Y) - y
            along = abs(cos * dx + sin * dy) - robot.half_length
            across = abs(cos * dy - sin * dx) - robot.half_width
            outside = min(outside, max(along, 0.0) ** 2 + max(across, 0.0) ** 2)
            inside = min(inside, max(along, across))
    return min(math.sqrt(outside) + inside - 0.5 * packed.resolution, CLEAR)


@inline_kernel
def least_margin(stance: Stance) -> float:
    """The margin of the rule that has least to spare."""
    angles = min(stance.slope_margin, -HEADING_LEVER * stance.heading_excess)
    return min(stance.wall_margin, stance.support_margin, angles)


@noalloc_kernel
def margin(packed: FieldArrays, x: float, y: float, yaw: float) -> float:
    """Metres to spare, at most `CLEAR`. The body may stand where this is not negative."""
    return least_margin(check_footprint(packed, x, y, yaw))


@noalloc_kernel
def why(packed: FieldArrays, x: float, y: float, yaw: float) -> int:
    """The rule that a pose breaks, as an index into `REASONS`."""
    stance = check_footprint(packed, x, y, yaw)
    if stance.wall_margin < 0.0:
        # From a foot that is already over an edge, the robot's own platform looks like a wall.
        fall = nearest(packed.layers, locate(packed, x, y), HEIGHT) - stance.lowest_foot
        steps = 2.0 if stance.stairs_depth > 0.0 else 1.0
        return DROP if fall > steps * packed.parameters.step_height else OBSTACLE
    if stance.support_margin < 0.0:
        return DROP
    if stance.slope_excess > 0.0:
        return STEEP
    return STAIRS_HEADING if stance.heading_excess > 0.0 else ALLOWED


@kernel
def stance_rows(packed: FieldArrays, poses: Array) -> Array:
    """For (n, 3) poses, (6, n): the margin, then the first five figures of `Stance`."""
    out = np.empty((6, len(poses)))
    for i in range(len(poses)):
        stance = check_footprint(packed, poses[i, 0], poses[i, 1], poses[i, 2])
        out[0, i] = least_margin(stance)
        for k in range(5):
            out[k + 1, i] = stance[k]
    return out
