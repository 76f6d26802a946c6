"""What one cost field says of the coarse cells round the robot.

A field is one sheet: in each cell, the surface that the feet would meet. Where it passes from one
storey to another it shows a cliff that is not there, and an upper floor seems to end wherever it
has not been seen yet. So such edges are believed only from close by.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from firl_core.robot import RobotConfig
from firl_core.site import to_site
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_site.pricing import priced_surfaces
from firl_site.tiles import BLOCKED, CELL, OPEN, SAME_STOREY, SUNKEN, UNKNOWN, cell_of
from firl_terrain.cost import layers as field_layers
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.layers import HEIGHT, SLOPE, STAIRS, SUPPORT

REACH = 8.0  # m from the robot, along each axis
_SUNKEN_LAYER = field_layers.SUNKEN
_CLOSE = 1.8  # m from the robot
_VISITED = 1.5  # m from the robot, on its level
_UNDERFOOT = 0.8  # m from the robot, on a flight too
_LEVEL = 0.3  # m by which the ground of one floor varies
_JOINED = 0.45  # m of height between neighbours on stairs
_BY_FLIGHT = 0.6  # m from a flight
_RAMP = 0.06  # rad
_BAND = 2.3  # cells; an obstacle bars about this many to each side


class Sighting(NamedTuple):
    """(n, 2) cells and a SURFACE for each, with the odometry's heights.

    `afoot` marks the open ground of the robot's own storey.
    """

    cells: Array
    surfaces: Array
    afoot: Array


class Coarse(NamedTuple):
    """By cell. The body's centre fits where there is `room`, and then `height` may be known."""

    inside: Array
    room: Array  # m from walls and edges, at best; -inf where the body does not fit
    height: Array
    top: Array  # of anything in the cell
    best: Array  # (..., 2): the field's row and column with most room on known ground, or -1
    stairs: Array  # m to a flight
    ramp: Array
    sunken: Array


def sight(
    field: CostField, position: Array, ground: float, robot: RobotConfig, offset: Array
) -> Sighting:
    """For a robot at `position`, whose ground has the height `ground`, both in the field's frame.

    `offset` is that frame's x, y, z and yaw in the frame of the cells.
    """
    side = 2 * round(REACH / CELL) + 1
    corner = cell_of(to_site(offset, position)) - side // 2
    origin = to_site(offset, field.origin) - corner * CELL
    coarse = coarsen(field, origin, float(offset[3]), (side, side), robot)
    height = coarse.height
    indices = np.indices(height.shape)
    apart = CELL * np.hypot(*(indices - side // 2))
    at_feet = (np.abs(height - ground) < _JOINED) & (apart < _VISITED)
    reachable = _flood(height, int(np.argmin(np.where(at_feet, apart, np.inf)))) & at_feet.any()
    floor = np.abs(height - _nearest(height, reachable, ground)[0]) < _LEVEL
    afoot = floor & (np.abs(height - ground) < SAME_STOREY)
    level, to_floor = _nearest(height, afoot, ground)

    below = height < level - SAME_STOREY
    above = height > level + SAME_STOREY
    _, to_other = _nearest(height, below | reachable & ~afoot, ground)
    ours = to_floor <= np.maximum(to_other, _BAND)
    nothing_stands = ndimage.maximum_filter(coarse.top, 3) < level + _LEVEL
    seam = ndimage.maximum_filter(below, 7) & nothing_stands | ndimage.maximum_filter(above, 7)
    believed = ours & (~seam | (apart < _CLOSE))

    by_flight = coarse.stairs < _BY_FLIGHT
    known = np.isfinite(height)
    # From afar, the top of a rail or a wall has no edges yet, and would pass for ground.
    known &= floor | reachable | by_flight | ndimage.grey_opening(known, 3)
    surfaces = price(coarse, field, robot)
    surfaces["level"] = np.where(known, height, level)
    surfaces["kind"] = np.select(
        [known, np.isinf(coarse.room), coarse.sunken], [OPEN, BLOCKED, SUNKEN], UNKNOWN
    )
    surfaces["visited"] = ~by_flight & (apart < _VISITED) & (np.abs(height - ground) < _LEVEL)
    surfaces["visited"] |= afoot & (apart < _UNDERFOOT)
    told = known | coarse.inside & believed
    return Sighting(corner + indices[:, told].T.copy(), surfaces[told], afoot[told])


def coarsen(
    field: CostField, origin: Array, yaw: float, shape: tuple[int, int], robot: RobotConfig
) -> Coarse:
    """`origin` and `yaw` place the field's first cell, from the corner of the coarse ones."""
    for_feet = robot.stance_width / 2 + field.packed.parameters.foot_margin
    off_middle = field.resolution / 4  # of a passage, as a cell's centre is on average
    least_room = max(robot.width / 2 - field.resolution, for_feet - off_middle)
    step = field.resolution * np.array([math.cos(yaw), math.sin(yaw)])
    return _coarsen(field.packed.layers, origin, step, shape, least_room, robot.max_slope)


def price(coarse: Coarse, field: CostField, robot: RobotConfig) -> Array:
    """A SURFACE for each cell, with only its prices and whether it is inclined."""
    surfaces = priced_surfaces(field, coarse.best, robot)
    surfaces["inclined"] = (coarse.stairs < _BY_FLIGHT) | ndimage.minimum_filter(coarse.ramp, 3)
    return surfaces


def _nearest(height: Array, marked: Array, otherwise: float) -> tuple[Array, Array]:
    """For each cell, the height of the nearest marked one, and how many cells away that is."""
    if not marked.any():
        return np.full(height.shape, otherwise), np.full(height.shape, np.inf)
    distance, nearest = ndimage.distance_transform_edt(~marked, return_indices=True)
    return height[tuple(nearest)], distance


@kernel
def _coarsen(
    layers: Array,
    origin: Array,
    step: Array,
    shape: tuple[int, int],
    least_room: float,
    max_slope: float,
) -> Coarse:
    """`step` leads from one of the field's columns to the next."""
    out = Coarse(
        np.zeros(shape, np.bool_),
        np.full(shape, -np.inf),
        np.full(shape, np.nan),
        np.full(shape, -np.inf),
        np.full((shape[0], shape[1], 2), -1),
        np.full(shape, np.inf),
        np.zeros(shape, np.bool_),
        np.zeros(shape, np.bool_),
    )
    for row in range(layers.shape[0]):
        for column in range(layers.shape[1]):
            i = math.floor((origin[0] + column * step[0] - row * step[1]) / CELL + 1e-6)
            j = math.floor((origin[1] + column * step[1] + row * step[0]) / CELL + 1e-6)
            if not (0 <= i < shape[0] and 0 <= j < shape[1]):
                continue
            height = layers[row, column, HEIGHT]
            slope = layers[row, column, SLOPE]
            room = layers[row, column, SUPPORT]
            out.inside[i, j] = True
            if height > out.top[i, j]:
                out.top[i, j] = height
            if room < least_room or slope > max_slope:
                continue
            out.room[i, j] = max(out.room[i, j], room)
            out.sunken[i, j] |= layers[row, column, _SUNKEN_LAYER] <= 0.0
            best = out.best[i, j]
            if math.isfinite(height) and (best[0] < 0 or room > layers[best[0], best[1], SUPPORT]):
                best[0] = row
                best[1] = column
            if math.isfinite(height) and not height < out.height[i, j]:
                out.height[i, j] = height
                out.stairs[i, j] = layers[row, column, STAIRS]
                out.ramp[i, j] = slope > _RAMP
    return out


@kernel
def _flood(height: Array, first: int) -> Array:
    """The cells that ground of known height joins to the one of flat index `first`."""
    side = len(height)
    reached = np.zeros(height.shape, np.bool_)
    reached[first // side, first % side] = True
    pending = [first]
    while pending:
        i, j = divmod(pending.pop(), side)
        for a, b in ((i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)):
            inside = 0 <= a < side and 0 <= b < side
            if inside and not reached[a, b] and abs(height[a, b] - height[i, j]) < _JOINED:
                reached[a, b] = True
                pending.append(a * side + b)
    return reached
