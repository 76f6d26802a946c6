"""A map from a mesh: its faces over each cell's centre, and its walls wherever they pass."""

import math

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel
from firl_terrain.scans.cloud_map import POINT_SIGMA, bare_ceilings, finished_map
from firl_terrain.scans.frame import Patches
from firl_terrain.scans.scan import EVERYTHING, MAX_SCAN_POINTS, Crop, grid_around

# A face is a wall if its normal's z is less than this.
WALL_NORMAL = 0.5
# Walls are sampled this far apart, in cells, and at most this often.
WALL_STEP = 0.4
MAX_WALL_SAMPLES = 2_000_000_000
# A solid whose underside is this close above a surface stands on it, m.
CONTACT = 0.02
# Moves the cells' centres off the edges that faces share, so that each is met once, in cells.
_NUDGE = (1.414e-4, 1.732e-4)


def map_mesh(
    triangles: Array, resolution: float, robot: RobotConfig, crop: Crop = EVERYTHING
) -> TerrainMap:
    """Map (m, 3, 3) triangles, each three corners in metres with z up, inside `crop`."""
    least, most = np.reshape(crop, (3, 2)).T
    triangles = triangles[((triangles.max(1) > least) & (triangles.min(1) < most)).all(axis=1)]
    if not len(triangles):
        raise InputError("it has no face" + " inside the crop" * (crop != EVERYTHING))
    low = np.maximum(triangles.min(axis=(0, 1)), least)[:2]
    high = np.minimum(triangles.max(axis=(0, 1)), most)[:2]
    origin, shape = grid_around(low, high, resolution)
    # From here on x, y and z are in cells, from the centre of cell [0, 0].
    local = (triangles - (*origin, 0.0)) / resolution
    z_range = (least[2] / resolution, most[2] / resolution)
    patches = Patches.of_mesh(local)
    crossed = float((patches.areas * np.abs(patches.normals[:, 2])).sum())
    walls = local[np.abs(patches.normals[:, 2]) < WALL_NORMAL]
    sides = np.sort(np.linalg.norm(walls - np.roll(walls, 1, axis=1), axis=2)) / WALL_STEP
    samples = float(((sides[:, 0] / 2 + 2) * (sides[:, 2] + 2)).sum())
    if samples > MAX_WALL_SAMPLES or (crop == EVERYTHING and crossed > MAX_SCAN_POINTS):
        raise InputError("its faces are too large to sample; crop it, or use coarser cells")

    cell, z, upward = np.array(crossings(local, shape, z_range)).reshape(-1, 3).T
    cell = cell.astype(np.int64)
    order = np.lexsort((z - (upward == 0) * CONTACT / resolution, cell))
    ground = _ground(cell[order], z[order], upward[order] > 0, shape[0] * shape[1])
    if np.isinf(ground).any():
        foot, _ = _wall_extents(walls, shape, z_range, np.full_like(ground, np.inf))
        ground = np.where(np.isinf(ground), foot, ground)
    headroom = ground + robot.height / resolution
    top = np.maximum(ground, _wall_extents(walls, shape, z_range, headroom)[1])
    low_enough = z <= headroom[cell]
    np.maximum.at(top, cell[low_enough], z[low_enough])
    overhead = np.full_like(ground, np.inf)
    np.minimum.at(overhead, cell[~low_enough], z[~low_enough])

    ground, top, overhead = (resolution * a.reshape(shape) for a in (ground, top, overhead))
    height = np.where(np.isfinite(ground), top, np.nan)
    span = np.nan_to_num(height - ground)
    overhead[span > robot.step_height] = np.inf
    height[bare_ceilings(ground, overhead, 2)] = np.nan
    sigma = np.where(np.isnan(height), 0.0, POINT_SIGMA)
    return finished_map(resolution, origin, robot, height, sigma, span)


@kernel
def crossings(triangles: Array, shape: tuple[int, int], z_range: tuple[float, float]) -> Array:
    """(n, 3): each cell whose centre a face covers, the face's z there, and whether it looks up."""
    out = np.empty((1024, 3))
    count = 0
    for k in range(len(triangles)):
        a, b, c = triangles[k]
        twice_area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if twice_area == 0:
            continue
        west, east = _inner_range(a[0], b[0], c[0], shape[1])
        south, north = _inner_range(a[1], b[1], c[1], shape[0])
        for i in range(south, north):
            y = i + _NUDGE[1] - a[1]
            for j in range(west, east):
                x = j + _NUDGE[0] - a[0]
                u = (x * (c[1] - a[1]) - y * (c[0] - a[0])) / twice_area
                v = (y * (b[0] - a[0]) - x * (b[1] - a[1])) / twice_area
                z = a[2] + u * (b[2] - a[2]) + v * (c[2] - a[2])
                if u >= 0 and v >= 0 and u + v <= 1 and z_range[0] < z < z_range[1]:
                    if count == len(out):
                        out = np.concatenate((out, np.empty_like(out)))
                    out[count, 0] = i * shape[1] + j
                    out[count, 1] = z
                    out[count, 2] = twice_area > 0
                    count += 1
    return out[:count]


@kernel
def _inner_range(a: float, b: float, c: float, size: int) -> tuple[int, int]:
    """The cells from the least to the greatest of three coordinates, without the grid's border."""
    return int(max(min(a, b, c), 1.0)), int(min(max(a, b, c) + 1, size - 1.0))


@kernel
def _ground(cell: Array, z: Array, upward: Array, cells: int) -> Array:
    """Each cell's lowest surface that is not inside a solid, from crossings sorted upwards.

    A face is inside one if an underside lies below it, and more tops than undersides above it.
    """
    ground = np.full(cells, np.inf)
    first = 0
    while first < len(cell):
        last = first
        open_tops = 0
        while last < len(cell) and cell[last] == cell[first]:
            open_tops += 1 if upward[last] else -1
            last += 1
        ground[cell[first]] = z[first]  # a lone sheet is ground whichever way it is wound
        over_underside = False
        for k in range(first, last):
            open_tops -= 1 if upward[k] else -1
            over_underside |= not upward[k]
            if upward[k] and not (over_underside and open_tops > 0):
                ground[cell[k]] = z[k]
                break
        first = last
    return ground


@kernel
def _wall_extents(
    walls: Array, shape: tuple[int, int], z_range: tuple[float, float], headroom: Array
) -> tuple[Array, Array]:
    """The lowest and the highest z of the walls in each cell, below its `headroom`."""
    lowest = np.full(len(headroom), np.inf)
    highest = np.full(len(headroom), -np.inf)
    for k in range(len(walls)):
        apex = 0
        for corner in (1, 2):
            if _side(walls[k], corner) < _side(walls[k], apex):
                apex = corner
        a = walls[k, apex]
        b = walls[k, (apex + 1) % 3]
        c = walls[k, (apex + 2) % 3]
        base = _side(walls[k], apex)
        longest = max(_side(walls[k], (apex + 1) % 3), _side(walls[k], (apex + 2) % 3))
        lines = int(longest / WALL_STEP) + 1
        for line in range(lines + 1):
            t = line / lines
            steps = int(t * base / WALL_STEP) + 1
            for step in range(steps + 1):
                u = t * step / steps
                j = math.floor(a[0] + t * (b[0] - a[0]) + u * (c[0] - b[0]) + 0.5)
                i = math.floor(a[1] + t * (b[1] - a[1]) + u * (c[1] - b[1]) + 0.5)
                z = a[2] + t * (b[2] - a[2]) + u * (c[2] - b[2])
                cell = i * shape[1] + j
                inside = 0 < i < shape[0] - 1 and 0 < j < shape[1] - 1
                if inside and z_range[0] < z < min(z_range[1], headroom[cell]):
                    lowest[cell] = min(lowest[cell], z)
                    highest[cell] = max(highest[cell], z)
    return lowest, highest


@kernel
def _side(triangle: Array, corner: int) -> float:
    """The length of the side opposite a corner."""
    b = triangle[(corner + 1) % 3]
    c = triangle[(corner + 2) % 3]
    return math.sqrt((b[0] - c[0]) ** 2 + (b[1] - c[1]) ** 2 + (b[2] - c[2]) ** 2)
