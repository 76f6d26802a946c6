"""A map from a finished scan, whose points come in no order and with no sensor poses."""

import math

import numpy as np
import scipy

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel
from firl_terrain.mapping.surface import build_terrain_map
from firl_terrain.scans.gaps import fill_gaps
from firl_terrain.scans.scan import EVERYTHING, Crop, grid_around

# Points this close below a cell's highest belong to its top surface, m.
SURFACE_DEPTH = 0.06
# The error of one point, where a cell has too few to tell, m.
POINT_SIGMA = 0.005
# A cell's highest or lowest point may be a stray if it is this far from the next, m, and no
# cell nearby has one like it.
STRAY_GAP = 0.1
# A surface is a ceiling if the floor was seen under this share of it. It is followed across
# steps of this height, m.
CEILING_FRACTION = 0.3
CEILING_STEP = 0.07
# In a thinned cloud the floor under a point is sought in a square of this many spacings.
FLOOR_WINDOW = 2.5


def map_cloud(
    points: Array,
    resolution: float,
    robot: RobotConfig,
    crop: Crop = EVERYTHING,
    spacing: float = 0.0,
) -> TerrainMap:
    """Map (n, 3) points, in metres with z up, inside `crop`.

    Given the points' usual `spacing` in metres, the surface between them is filled in.
    """
    points = np.require(
        points, np.float32 if points.dtype == np.float32 else float, ["C", "A", "W"]
    )
    box = np.array(crop, float)
    low, high = _bounds(points, box).T
    if not (low <= high).all():
        raise InputError("it has no finite point" + " inside the crop" * (crop != EVERYTHING))
    origin, shape = grid_around(low, high, resolution, 1 + int(spacing / resolution / 2))
    window = round(FLOOR_WINDOW * spacing / resolution)
    reach = max(2, window)
    index, lowest = _bin(points, box, origin, resolution, shape, reach)
    highest, overhead = _extents(points, index, lowest, robot.height, shape[1], reach)
    height, sigma, span = _tops(points, index, lowest, highest).reshape(3, *shape)
    lowest = lowest.reshape(shape)
    overhead = np.where(span > robot.step_height, np.inf, overhead.reshape(shape))
    if window > 1:
        # A ceiling's points then fall between the floor's, in cells of their own.
        aloft = (
            lowest > scipy.ndimage.grey_opening(lowest, window | 1, mode="nearest") + robot.height
        )
        aloft &= np.isfinite(lowest)
        overhead[aloft] = lowest[aloft]
        height[aloft] = np.nan
    height[bare_ceilings(lowest, overhead, reach)] = np.nan
    span[np.isnan(height)] = 0.0
    if spacing:
        offsets = _offsets(points, index, highest, origin, resolution, shape[1])
        fill_gaps(height, sigma, offsets.reshape(2, *shape), resolution, robot)
    return finished_map(resolution, origin, robot, height, sigma, span)


def finished_map(
    resolution: float, origin: Array, robot: RobotConfig, height: Array, sigma: Array, span: Array
) -> TerrainMap:
    """A map from (ny, nx) layers, whose cell [0, 0] is centred on `origin`.

    Nothing more will be seen, so unknown ground counts as a drop.
    """
    void = np.isnan(height).astype(np.float32)
    return build_terrain_map(
        0.0, resolution, origin, robot, height, height_sigma=sigma, span=span, void=void
    )


@kernel
def _counts(points: Array, k: int, box: Array) -> bool:
    """Whether a point is finite, inside the box, and not a sensor's (0, 0, 0) for no return."""
    x, y, z = points[k, 0], points[k, 1], points[k, 2]
    inside = (box[0] < x) & (x < box[1]) & (box[2] < y) & (y < box[3])
    return bool(inside & (box[4] < z) & (z < box[5]) & ((x != 0) | (y != 0) | (z != 0)))


@kernel
def _bounds(points: Array, box: Array) -> Array:
    west = south = math.inf
    east = north = -math.inf
    for k in range(len(points)):
        if _counts(points, k, box):
            west = min(west, points[k, 0])
            east = max(east, points[k, 0])
            south = min(south, points[k, 1])
            north = max(north, points[k, 1])
    return np.array(((west, east), (south, north)))


@kernel
def _bin(
    points: Array, box: Array, origin: Array, resolution: float, shape: tuple[int, int], reach: int
) -> tuple[Array, Array]:
    """Each point's flat cell index, or -1; and each cell's lowest point."""
    index = np.full(len(points), -1, np.int32)
    least = np.full((shape[0] * shape[1], 3), np.inf)
    for k in range(len(points)):
        if _counts(points, k, box):
            column = int((points[k, 0] - origin[0]) * (1 / resolution) + 0.5)
            row = int((points[k, 1] - origin[1]) * (1 / resolution) + 0.5)
            cell = min(row, shape[0] - 1) * shape[1] + min(column, shape[1] - 1)
            index[k] = cell
            _rank(least, cell, points[k, 2])
    return index, _extremes(least, shape[1], reach)


@kernel
def _rank(least: Array, cell: int, value: float) -> None:
    """Keep a cell's three least values, in order."""
    first, second, third = least[cell, 0], least[cell, 1], least[cell, 2]
    least[cell, 0] = min(first, value)
    least[cell, 1] = min(second, max(first, value))
    least[cell, 2] = min(third, max(second, value))


@kernel
def _extremes(least: Array, columns: int, reach: int) -> Array:
    """Each cell's least value, unless that stands apart from two others that agree, and alone."""
    out = np.empty(len(least))
    for cell in range(len(least)):
        first, second, third = least[cell]
        apart = second - first > STRAY_GAP > 4 * (third - second)
        out[cell] = second if apart and not _is_shared(least, cell, columns, reach) else first
    return out


@kernel
def _is_shared(least: Array, cell: int, columns: int, reach: int) -> bool:
    """Whether a cell within `reach` has the same least value, which is then a sparse surface."""
    for row in range(-reach, reach + 1):
        for column in range(-reach, reach + 1):
            other = cell + row * columns + column
            is_near = other != cell and 0 <= other < len(least)
            if is_near and abs(least[other, 0] - least[cell, 0]) < STRAY_GAP / 4:
                return True
    return False


@kernel
def _extents(
    points: Array, index: Array, lowest: Array, headroom: float, columns: int, reach: int
) -> tuple[Array, Array]:
    """Each cell's highest point within headroom of its lowest, and the next one above that."""
    negated = np.full((len(lowest), 3), np.inf)
    overhead = np.full(len(lowest), np.inf)
    for k in range(len(points)):
        cell = index[k]
        z = points[k, 2]
        if cell >= 0 and z <= lowest[cell] + headroom:
            _rank(negated, cell, -z)
        elif cell >= 0:
            overhead[cell] = min(overhead[cell], z)
    return -_extremes(negated, columns, reach), overhead


@kernel
def bare_ceilings(lowest: Array, overhead: Array, reach: int) -> Array:
    """The cells that hold a ceiling but no floor, found by following each overhead surface.

    `lowest` and `overhead` are (ny, nx): each cell's lowest surface, and the next one above the
    robot, or infinity. A surface is followed across `reach` cells.
    """
    rows, columns = lowest.shape
    bare = np.zeros((rows, columns), np.bool_)
    visited = np.zeros((rows, columns), np.bool_)
    queue = np.empty(rows * columns, np.int64)
    for start in range(rows * columns):
        i = start // columns
        j = start % columns
        if visited[i, j] or overhead[i, j] == np.inf:
            continue
        queue[0] = start
        visited[i, j] = True
        size, floored = _flood(queue, visited, lowest, overhead, reach)
        for k in range(size if floored >= CEILING_FRACTION * size else 0):
            i = queue[k] // columns
            j = queue[k] % columns
            bare[i, j] = overhead[i, j] == np.inf
    return bare


@kernel
def _flood(
    queue: Array, visited: Array, lowest: Array, overhead: Array, reach: int
) -> tuple[int, int]:
    """Queue the surface through `queue[0]`. Returns its size, and how much has a floor below."""
    rows, columns = lowest.shape
    done = 0
    size = 1
    floored = 0
    while done < size:
        i = queue[done] // columns
        j = queue[done] % columns
        done = done + 1
        floored = floored + int(overhead[i, j] < np.inf)
        level = overhead[i, j] if overhead[i, j] < np.inf else lowest[i, j]
        for a in range(max(i - reach, 0), min(i + reach + 1, rows)):
            for b in range(max(j - reach, 0), min(j + reach + 1, columns)):
                other = overhead[a, b] if overhead[a, b] < np.inf else lowest[a, b]
                if not visited[a, b] and abs(other - level) < CEILING_STEP:
                    queue[size] = a * columns + b
                    visited[a, b] = True
                    size += 1
    return size, floored


@kernel
def _tops(points: Array, index: Array, lowest: Array, highest: Array) -> Array:
    """(3, cells): the mean height of the top surface, its sigma, and the span below it."""
    sums = np.zeros((len(lowest), 3))
    for k in range(len(points)):
        cell = index[k]
        if cell >= 0:
            below = highest[cell] - points[k, 2]
            if 0.0 <= below <= SURFACE_DEPTH:
                sums[cell, 0] += 1.0
                sums[cell, 1] += below
                sums[cell, 2] += below * below
    out = np.zeros((3, len(lowest)), np.float32)
    for cell in range(len(lowest)):
        count = sums[cell, 0]
        if count == 0.0:
            out[0, cell] = np.nan
            continue
        below = sums[cell, 1] / count
        variance = max(sums[cell, 2] / count - below * below, POINT_SIGMA**2)
        out[0, cell] = highest[cell] - below
        out[1, cell], out[2, cell] = (
            math.sqrt(variance / count),
            max(out[0, cell] - lowest[cell], 0.0),
        )
    return out


@kernel
def _offsets(
    points: Array, index: Array, highest: Array, origin: Array, resolution: float, columns: int
) -> Array:
    """(2, cells): the mean x and y of each cell's top surface, from the cell's centre."""
    sums = np.zeros((3, len(highest)), np.float32)
    for k in range(len(points)):
        cell = index[k]
        if cell >= 0 and 0.0 <= highest[cell] - points[k, 2] <= SURFACE_DEPTH:
            sums[0, cell] += points[k, 0] - origin[0] - cell % columns * resolution
            sums[1, cell] += points[k, 1] - origin[1] - cell // columns * resolution
            sums[2, cell] += 1.0
    return sums[:2] / np.maximum(sums[2], 1.0)
