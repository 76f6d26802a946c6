"""Gaps that the feet step over. Each is measured between the returns on its two banks."""

import math

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel

# A gap is at least this deep, m.
GAP_DEPTH = 0.06
# The centroids of two banks lie at least this far back from their edges, together, in cells.
_SETBACK = 0.4


def bridge_gaps(terrain: TerrainMap, robot: RobotConfig) -> tuple[Array, Array]:
    """The heights with every gap up to `max_gap` bridged, and where such a gap is surely deep."""
    ground = terrain.height.copy()
    gap = np.zeros(ground.shape, bool)
    hollow = np.where(
        (terrain.void == 1) & (terrain.assumed == 0), np.float32(-np.inf), terrain.bound
    )
    size = terrain.resolution
    limits = robot.max_gap + _SETBACK * size, robot.step_height, size
    centroids = terrain.centroid_x, terrain.centroid_y
    for direction in ((0, 1), (1, 0), (1, 1), (1, -1)):
        _bridge(terrain.height, ground, gap, hollow, centroids, direction, limits)
    # Where two gaps cross, the banks are bridges themselves.
    _bridge(ground.copy(), ground, gap, hollow, centroids, (0, 1), limits)
    return ground, gap


@kernel
def _bridge(
    seen: Array,
    ground: Array,
    gap: Array,
    hollow: Array,
    centroids: tuple[Array, Array],
    direction: tuple[int, int],
    limits: tuple[float, float, float],
) -> None:
    """Raise short runs of low or unknown cells of `seen` to the line between their banks.

    `direction` is in rows and columns, and `limits` are the width, the step and the cell's size.
    """
    rows, columns = seen.shape
    di, dj = direction
    widest, step_height, size = limits
    east, north = centroids
    length = math.hypot(di, dj)
    for i in range(rows - 1):
        for j in range(1, columns - 1):
            bank = seen[i, j]
            if math.isnan(bank) or seen[i + di, j + dj] > bank - GAP_DEPTH:
                continue
            highest = -math.inf
            width = 0
            far = 0.0
            for k in range(1, int(widest / (size * length)) + 2):
                a = i + k * di
                b = j + k * dj
                if not (a < rows and 0 <= b < columns):
                    break
                other = seen[a, b]
                shift = di * (north[a, b] - north[i, j]) + dj * (east[a, b] - east[i, j])
                narrow = k * size * length + shift / length <= widest
                deep = highest < min(bank, other) - GAP_DEPTH
                if narrow and deep and abs(other - bank) <= step_height:
                    width = k - 1
                    far = other
                highest = other if other > highest else highest
            level = min(bank, far)
            for k in range(1, width + 1):
                a = i + k * di
                b = j + k * dj
                if not ground[a, b] > level - GAP_DEPTH:
                    gap[a, b] = ground[a, b] < level or hollow[a, b] < level - GAP_DEPTH
                    ground[a, b] = bank + (far - bank) * k / (width + 1)
