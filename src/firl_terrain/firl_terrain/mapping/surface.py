"""From measured heights to a map: small fills, then normals, roughness and steps."""

import math

import numpy as np
from numpy.typing import ArrayLike

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_terrain.grids import box_max, box_min, cells

# What counts as a flight of stairs: the lowest riser and the deepest tread, m; the least and
# greatest rise over run.
MIN_RISER = 0.08
MAX_TREAD = 0.4
MIN_PITCH = 0.42
MAX_PITCH = 0.9
# In place of SUNKEN, the `void` of ground that may be a ramp, or that only one ray found low.
DIPPED = 0.25
# A normal is fitted to the cells within this distance, m.
NORMAL_RADIUS = 0.12
# Steps are measured between cells up to this far to either side, m.
STEP_RADIUS = 0.05
# The height of a filled shadow is good to this, m.
SHADOW_SIGMA = 0.08
# The error allowed for in the rise across a shadow, m.
SHADOW_SLACK = 0.035
# A cell this far under the ground two cells on is on a face: no ramp is as steep, m.
LEDGE_DEPTH = 0.07
_WIDEST_GAP = 20  # cells
# A normal's uncertainty where the neighbours do not span a plane, rad.
NO_NORMAL_SIGMA = 0.5


def build_terrain_map(
    stamp: float,
    resolution: float,
    origin: ArrayLike,
    robot: RobotConfig,
    height: Array,
    **measured: Array,
) -> TerrainMap:
    """A full map from `height` and any of `height_sigma`, `span`, `bound` and `void`.

    Each is (ny, nx), as in `TerrainMap`. `origin` is the x and y of the centre of cell [0, 0].
    """
    blank = np.zeros(np.shape(height), np.float32)
    layers = {"height": height, "height_sigma": blank, "bound": blank + np.nan, "void": blank}
    layers = {name: np.array(a, np.float32, order="C") for name, a in (layers | measured).items()}
    height, sigma, bound = layers["height"], layers["height_sigma"], layers["bound"]
    _drop_ledges(height.copy(), height, bound, robot.step_height)
    _fill_shadows(height.copy(), height, sigma, bound, resolution, robot.step_height)
    _fill_specks(height.copy(), height, sigma, bound, robot.step_height)
    unknown = np.isnan(height)
    layers["void"] *= unknown
    bound[~unknown] = np.nan
    radius = cells(STEP_RADIUS, resolution)
    layers["step"] = np.where(unknown, 0, box_max(height, radius) - box_min(height, radius))
    planes = _fit_planes(height, sigma, resolution, cells(NORMAL_RADIUS, resolution))
    layers.update(zip(("normal", "normal_sigma", "roughness"), planes, strict=True))
    return TerrainMap.from_layers(stamp, resolution, origin, **layers)


@noalloc_kernel
def _drop_ledges(seen: Array, height: Array, bound: Array, step_height: float) -> None:
    """Forget a cell that lies low between a gap and a step up: it shows only that step's face.

    Left in, the far side of a gap would pass for a tread inside it.
    """
    for i in range(2, height.shape[0] - 2):
        for j in range(2, height.shape[1] - 2):
            if math.isnan(seen[i, j]):
                continue
            for di, dj in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                if math.isnan(seen[i - di, j - dj]):
                    rise = max(seen[i + di, j + dj], seen[i + 2 * di, j + 2 * dj]) - seen[i, j]
                    is_ledge = LEDGE_DEPTH < rise <= step_height + LEDGE_DEPTH
                    if is_ledge and _bank(seen, i, j, -di, -dj) > seen[i, j]:
                        # Noise and drift spread a face over two cells.
                        for k in range(
                            1 + (seen[i + di, j + dj] < seen[i, j] + rise - LEDGE_DEPTH)
                        ):
                            height[i + k * di, j + k * dj] = np.nan
                            bound[i + k * di, j + k * dj] = seen[i + k * di, j + k * dj]


@inline_kernel
def _bank(seen: Array, i: int, j: int, di: int, dj: int) -> float:
    """The height of the first seen cell from (i, j) in a direction; NaN if none is near."""
    count = _unseen_run(seen, i, j, di, dj, _WIDEST_GAP)
    return float(seen[i + (count + 1) * di, j + (count + 1) * dj])


@noalloc_kernel
def _fill_specks(
    seen: Array, height: Array, sigma: Array, bound: Array, step_height: float
) -> None:
    """Give an unseen cell among seen ones the height of its most level pair of neighbours.

    One that has a `sigma` had a surface, which was set aside. Beside an obstacle it may be of that.
    """
    for i in range(1, height.shape[0] - 1):
        for j in range(1, height.shape[1] - 1):
            if seen[i, j] == seen[i, j]:
                continue
            west, east, south, north = (
                seen[i, j - 1],
                seen[i, j + 1],
                seen[i - 1, j],
                seen[i + 1, j],
            )
            if math.isnan(west + east + south + north):
                continue
            a, b = (west, east) if abs(west - east) < abs(south - north) else (south, north)
            level = 0.5 * (a + b) if abs(a - b) < MIN_RISER else min(a, b)
            beside_obstacle = max(west, east, south, north) > level + step_height + MIN_RISER
            if not (bound[i, j] < level - MIN_RISER or (beside_obstacle and sigma[i, j] > 0.0)):
                height[i, j] = level
                sigma[i, j] = max(sigma[i, j - 1], sigma[i - 1, j])


@noalloc_kernel
def _fill_shadows(
    seen: Array, height: Array, sigma: Array, bound: Array, resolution: float, step_height: float
) -> None:
    """Continue a tread through the shadow that lies between it and one a riser higher."""
    rows, columns = height.shape
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            if seen[i, j] != seen[i, j]:
                continue
            for di, dj in ((0, 1), (1, 0), (1, 1), (1, -1)):
                if seen[i + di, j + dj] == seen[i + di, j + dj]:
                    continue
                stride = resolution * math.sqrt(di * di + dj * dj)
                count = _unseen_run(seen, i, j, di, dj, int(MAX_TREAD / stride))
                near, far = seen[i, j], seen[i + (count + 1) * di, j + (count + 1) * dj]
                # A ramp seen in stripes also rises across a shadow, but less steeply.
                least = max(MIN_RISER, MIN_PITCH * stride * (count + 1) + SHADOW_SLACK)
                if count == 0 or not least <= abs(far - near) <= step_height + SHADOW_SLACK:
                    continue
                level = min(near, far)
                for k in range(1, count + 1):
                    a = i + k * di
                    b = j + k * dj
                    if not (bound[a, b] < level - MIN_RISER or height[a, b] > level):
                        height[a, b] = level
                        sigma[a, b] = SHADOW_SIGMA


@inline_kernel
def _unseen_run(seen: Array, i: int, j: int, di: int, dj: int, longest: int) -> int:
    """How many unseen cells follow (i, j) before a seen one; 0 if more than `longest`."""
    for count in range(longest + 1):
        i = i + di
        j = j + dj
        if not (0 < i < seen.shape[0] - 1 and 0 < j < seen.shape[1] - 1):
            break
        if seen[i, j] == seen[i, j]:
            return count
    return 0


def _fit_planes(
    height: Array, sigma: Array, resolution: float, radius: int
) -> tuple[Array, Array, Array]:
    """Least squares of z = a·x + b·y + c over each cell's known neighbours.

    The slope's variance is s² (AᵀA)⁻¹, with s the larger of the residual and the cell's own error.
    """
    normal = np.full((*height.shape, 3), np.nan, np.float32)
    planes = normal, np.zeros_like(height), np.zeros_like(height)
    padded = np.pad(height, radius, constant_values=np.nan)
    sums = np.empty((10, height.shape[1]), np.float32)
    _fit_rows(height, padded, sigma, resolution, radius, sums, planes)
    return planes


@noalloc_kernel
def _fit_rows(
    height: Array,
    padded: Array,
    sigma: Array,
    resolution: float,
    radius: int,
    sums: Array,
    planes: tuple[Array, Array, Array],
) -> None:
    rows, columns = height.shape
    normal, normal_sigma, roughness = planes
    for i in range(rows):
        first = 0
        last = columns
        while first < last and math.isnan(height[i, first]):
            first += 1
        while first < last and math.isnan(height[i, last - 1]):
            last -= 1
        for k in range(len(sums)):
            for j in range(last - first):
                sums[k, j] = 0
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                neighbours = padded[i + radius + dy, first + radius + dx :]
                _accumulate(sums, height[i, first:last], neighbours, np.float32(dx), np.float32(dy))
        for j in range(first, last):
            if math.isnan(height[i, j]):
                continue
            a, b, residual, gain = _solve(sums, j - first)
            a = a / resolution
            b = b / resolution
            up = 1.0 / math.sqrt(1.0 + a * a + b * b)
            normal[i, j, 0] = -a * up
            normal[i, j, 1] = -b * up
            normal[i, j, 2] = up
            spread = max(residual, sigma[i, j], 1e-6) * gain * up / resolution
            normal_sigma[i, j] = min(spread, NO_NORMAL_SIGMA)
            roughness[i, j] = residual


@inline_kernel
def _accumulate(sums: Array, centre: Array, other: Array, x: np.float32, y: np.float32) -> None:
    """Add one neighbour of each cell in a row to the moments 1, x, y, xx, xy, yy, z, xz, yz, zz."""
    for k, factor in enumerate((np.float32(1), x, y, x * x, x * y, y * y)):
        total = sums[k]
        for j in range(len(centre) if factor else 0):
            total[j] += factor if other[j] == other[j] else np.float32(0)
    sz, sxz, syz, szz = sums[6], sums[7], sums[8], sums[9]
    for j in range(len(centre)):
        z = other[j] - centre[j]
        z = z if z == z else np.float32(0)
        sz[j] += z
        sxz[j] += x * z
        syz[j] += y * z
        szz[j] += z * z


@inline_kernel
def _solve(sums: Array, j: int) -> tuple[float, float, float, float]:
    """Rise per cell in x and y, the residual, and the slope's error for a unit error in height."""
    count = float(sums[0, j])
    sx = float(sums[1, j])
    sy = float(sums[2, j])
    sz = float(sums[6, j])
    mx = sx / count
    my = sy / count
    mz = sz / count
    xx = sums[3, j] - mx * sx
    xy = sums[4, j] - mx * sy
    yy = sums[5, j] - my * sy
    xz = sums[7, j] - mx * sz
    yz = sums[8, j] - my * sz
    zz = sums[9, j] - mz * sz
    determinant = xx * yy - xy * xy
    if determinant < 0.1:
        return 0.0, 0.0, 0.0, math.inf
    inverse = 1.0 / determinant
    a = (xz * yy - yz * xy) * inverse
    b = (yz * xx - xz * xy) * inverse
    residual = math.sqrt(max(zz - a * xz - b * yz, 0.0) / max(count - 3.0, 1.0))
    return a, b, residual, math.sqrt((xx + yy) * inverse)
