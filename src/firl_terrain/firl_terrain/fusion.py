"""How one cloud changes the cells of the rolling map: its returns, then the rays that led there."""

import math
from typing import NamedTuple

import numpy as np

from firl_core.terrain_map import SUNKEN
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_terrain.surface import MAX_PITCH

CELL = np.dtype(
    [
        ("top", "f4"),  # the highest surface below any overhang; NaN while unknown
        ("variance", "f4"),
        ("floor", "f4"),  # the lowest surface
        ("under", "f4"),  # the lowest return from whatever stands above the floor
        ("rising", "f4"),  # a return above the top, which waits for a second one
        ("bound", "f4"),  # the lowest ray over unknown ground
        ("unseen", "f4"),  # seconds spent unknown beside the robot; infinite over a proven drop
        ("rising_cloud", "u2"),
        ("missed_cloud", "u2"),
        ("lowered_cloud", "u2"),
        ("misses", "u1"),  # clouds that saw through the top since it was last hit
        ("seeded", "u1"),
        ("sunken", "u1"),  # whether a ray passed here more than a step below the last known ground
    ]
)
BLANK = np.zeros((), CELL)
BLANK[["top", "floor", "under", "rising", "bound"]] = np.nan

# Returns within this of a surface, beyond their noise, belong to it, m.
SAME_SURFACE = 0.025
# A surface's variance never falls below this share of a return's, so that it follows drift.
MEMORY = 0.1
# A second return must confirm a rise within this many clouds.
CONFIRM_WITHIN = 30
# Something that hangs is forgotten this many times more slowly, as few rays can hit it.
HANGING_PATIENCE = 5
# A surface this little below the sensor is seen edge on, m.
EDGE_ON = 0.15
# At most this many rays of a cloud are traced.
MAX_RAYS = 1000
# A proven drop is marked this far out from its rim, m. Further out may be floor, reached otherwise.
DROP_BAND = 0.4
SEED_SIGMA = 0.03


class Sensing(NamedTuple):
    """One cloud's circumstances. Positions are in metres from the centre of cell [0, 0]."""

    cloud: int  # counts clouds, and wraps round
    resolution: float
    x: float
    y: float
    z: float
    ground: float  # the height of the ground under the robot
    sight: float  # the sensor surely sees up to this rise over run
    noise: float
    noise_per_metre: float
    headroom: float
    step_height: float
    forget_after: int


@kernel
def split_points(
    points: Array, map_from_sensor: Array, body_from_sensor: Array, own: Array, max_range: float
) -> tuple[Array, Array]:
    """The returns in range, in the map's frame: those clear of the robot, and those within reach.

    `own` is the half length, half width, bottom and top of a box round the body. Legs hang
    upright while the body pitches, so it is tried in each of the (k, 4, 4) `body_from_sensor`.
    """
    out = np.empty((len(points), 3))
    first, last = 0, len(points)
    for k in range(len(points)):
        x, y, z = float(points[k, 0]), float(points[k, 1]), float(points[k, 2])
        if not 1e-4 < x * x + y * y + z * z <= max_range * max_range:
            continue
        near = False
        for frame in range(len(body_from_sensor)):
            ahead, left, up = _transform(body_from_sensor[frame], x, y, z)
            near |= abs(ahead) < own[0] and abs(left) < own[1] and own[2] < up < own[3]
        row = last - 1 if near else first
        out[row, 0], out[row, 1], out[row, 2] = _transform(map_from_sensor, x, y, z)
        first, last = first + (not near), last - near
    return out[:first], out[last:]


@kernel
def _transform(m: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@kernel
def add_returns(cells: Array, points: Array, sensing: Sensing) -> float:
    """Fuse each return into its cell. Returns the steepest rise over run to any of them."""
    steepest = 0.0
    for k in range(len(points)):
        x, y, z = points[k, 0], points[k, 1], points[k, 2]
        column, row = x / sensing.resolution + 0.5, y / sensing.resolution + 0.5
        if not (0 <= row < cells.shape[0] and 0 <= column < cells.shape[1]):
            continue
        reach = math.sqrt((x - sensing.x) ** 2 + (y - sensing.y) ** 2)
        steepest = max(steepest, (z - sensing.z) / max(reach, 0.1))
        # No stairs could lead from the robot's feet to a return this high.
        if z > sensing.ground + sensing.headroom + MAX_PITCH * reach:
            continue
        sigma = sensing.noise + sensing.noise_per_metre * reach
        _fuse(cells, int(row), int(column), z, sigma, sensing)
    return steepest


@kernel
def confirm_obstacles(cells: Array, points: Array, sensing: Sensing) -> None:
    """Returns that may be legs build nothing, but keep an obstacle that is already mapped."""
    for k in range(len(points)):
        column = points[k, 0] / sensing.resolution + 0.5
        row = points[k, 1] / sensing.resolution + 0.5
        if 0 <= row < cells.shape[0] and 0 <= column < cells.shape[1]:
            cell = cells[int(row), int(column)]
            if cell.floor + 2 * SAME_SURFACE < points[k, 2] < cell.top + 2 * SAME_SURFACE:
                cell.misses = 0


@kernel
def _fuse(cells: Array, row: int, column: int, z: float, sigma: float, sensing: Sensing) -> None:
    cell, gate = cells[row, column], SAME_SURFACE + 2.0 * sigma
    if math.isnan(cell.top) or cell.seeded or z < cell.floor - sensing.headroom:
        _forget(cell)
        cell.top = cell.floor = z
        cell.variance = sigma * sigma
        return
    if z > cell.floor + sensing.headroom:
        return
    if z < cell.floor - gate:
        cell.under = cell.floor if math.isnan(cell.under) else min(cell.under, cell.floor)
        cell.floor = z
    elif z < cell.floor + gate:
        cell.floor += 0.2 * (z - cell.floor)
    elif not z > cell.under:
        cell.under = z
    if z > cell.top + gate:
        _rise(cell, z, sigma, sensing.cloud)
    elif z > cell.top - gate:
        _refine(cell, z, sigma, sensing)
    elif z > cell.floor + sensing.step_height:
        cell.misses = 0
    elif z < cell.floor + gate and not _hangs(cell, sensing):
        _miss(cells, row, column, sensing)


@kernel
def _refine(cell: np.record, z: float, sigma: float, sensing: Sensing) -> None:
    """Average a return into the top. A cloud lowers a tall cell's only once: an image's rows run
    down a wall in steps that are smaller than the noise, and would drag its top to the floor."""
    cell.misses = 0
    if z < cell.top and cell.top - cell.floor > sensing.step_height:
        if cell.lowered_cloud == sensing.cloud:
            return
        cell.lowered_cloud = sensing.cloud
    gain = cell.variance / (cell.variance + sigma * sigma)
    cell.top += gain * (z - cell.top)
    cell.variance = max((1.0 - gain) * cell.variance, MEMORY * sigma * sigma)


@kernel
def _rise(cell: np.record, z: float, sigma: float, cloud: int) -> None:
    """One stray return raises nothing; two raise the top to the lower of them."""
    if cell.rising > cell.top and (cloud - cell.rising_cloud) & 0xFFFF <= CONFIRM_WITHIN:
        cell.top, z = min(z, cell.rising), max(z, cell.rising)
        cell.variance, cell.misses = sigma * sigma, 0
    cell.rising, cell.rising_cloud = z, cloud


@kernel
def _hangs(cell: np.record, sensing: Sensing) -> bool:
    """Whether the top has room beneath it, and is too high for the sensor to look down on."""
    return bool(cell.under > max(cell.floor + sensing.step_height, sensing.z - EDGE_ON))


@kernel
def _may_be_a_face(cells: Array, row: int, column: int, step_height: float) -> bool:
    """Whether the cell stands tall beside unknown ground that no ray has passed low over.

    A wall's face fills only part of its cell, so rays graze through the rest and reach its floor.
    """
    cell = cells[row, column]
    if cell.top - cell.floor <= step_height:
        return False
    for di, dj in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        if 0 <= row + di < cells.shape[0] and 0 <= column + dj < cells.shape[1]:
            beside = cells[row + di, column + dj]
            if math.isnan(beside.top) and not beside.bound < cell.top:
                return True
    return False


@kernel
def _miss(cells: Array, row: int, column: int, sensing: Sensing) -> None:
    """Count a cloud that saw through the top. After enough, only a lower floor is left."""
    cell = cells[row, column]
    if cell.missed_cloud == sensing.cloud or _may_be_a_face(
        cells, row, column, sensing.step_height
    ):
        return
    cell.missed_cloud = sensing.cloud
    cell.misses += 1
    if cell.misses >= sensing.forget_after * (HANGING_PATIENCE if _hangs(cell, sensing) else 1):
        floor, variance = cell.floor, cell.variance
        keep_floor = floor < cell.top - SAME_SURFACE
        _forget(cell)
        if keep_floor:
            cell.top, cell.floor, cell.variance = floor, floor, variance


@kernel
def _forget(cell: np.record) -> None:
    cell.top = cell.floor = cell.under = cell.rising = cell.bound = np.nan
    cell.variance = cell.unseen = 0.0
    cell.misses = cell.seeded = cell.sunken = 0


@kernel
def trace_rays(cells: Array, points: Array, sensing: Sensing) -> None:
    """Follow a share of the rays, a different one each time, to just short of their returns."""
    stride = len(points) // MAX_RAYS + 1
    for k in range((sensing.cloud * 40503 >> 8) % stride, len(points), stride):
        dx, dy = points[k, 0] - sensing.x, points[k, 1] - sensing.y
        length = math.sqrt(dx * dx + dy * dy)
        if length > 3.0 * sensing.resolution:
            slope = (points[k, 2] - sensing.z) / length
            _trace(cells, sensing, dx / length, dy / length, slope, length)


@kernel
def _trace(
    cells: Array, sensing: Sensing, east: float, north: float, slope: float, length: float
) -> None:
    size = sensing.resolution
    sigma = sensing.noise + sensing.noise_per_metre * length
    slack = SAME_SURFACE + 2.0 * sigma + abs(slope) * size
    column, row = sensing.x / size + 0.5, sensing.y / size + 0.5
    rim, rim_at = math.nan, 0  # the last known ground that the ray passed over
    proved_at = -1
    for n in range(1, int((length - 3.0 * sigma) / size)):
        column, row, z = column + east, row + north, sensing.z + n * size * slope
        if not (0 <= row < cells.shape[0] and 0 <= column < cells.shape[1]):
            return
        cell = cells[int(row), int(column)]
        if math.isnan(cell.top):
            if not cell.bound < z:
                cell.bound = z
            depth, run = rim - z, (n - rim_at) * size
            if depth > sensing.step_height + sigma:
                # A ray over stairs dips under the line of their noses for less than a tread.
                dip = max(-slope - MAX_PITCH, 0.0) * sensing.step_height / MAX_PITCH
                drop = depth > MAX_PITCH * (run + size) + dip + 2.0 * sigma and run > size
                if not cell.sunken:
                    for back in range(n - rim_at):
                        cells[int(row - back * north), int(column - back * east)].sunken = 1
                if drop and proved_at < rim_at:
                    proved_at = n
                    for back in range(max(n - rim_at - int(DROP_BAND / size), 0), n - rim_at):
                        cells[int(row - back * north), int(column - back * east)].unseen = np.inf
        elif z + slack < cell.top:
            # Passing under a table says nothing, unless the table should be in view from here.
            in_view = cell.under - sensing.z <= sensing.sight * n * size
            if in_view or z > cell.under or not _hangs(cell, sensing):
                _miss(cells, int(row), int(column), sensing)
        else:
            rim, rim_at = cell.top, n


@kernel
def measured_layers(cells: Array, low: Array, high: Array, void_after: float) -> Array:
    """(5, ny, nx): height, its sigma, span, bound and void, from one column and row to another."""
    out = np.empty((5, high[1] - low[1] + 1, high[0] - low[0] + 1), np.float32)
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            cell = cells[low[1] + i, low[0] + j]
            out[0, i, j], out[1, i, j] = cell.top, math.sqrt(cell.variance)
            out[2, i, j] = cell.top - cell.floor if cell.top > cell.floor else 0.0
            out[3, i, j], out[4, i, j] = (
                cell.bound,
                1.0 if cell.unseen >= void_after else SUNKEN * cell.sunken,
            )
    return out
