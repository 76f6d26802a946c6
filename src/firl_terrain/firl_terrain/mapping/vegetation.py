"""Low grass: ground whose returns come from every depth, over a whole area."""

import numpy as np

from firl_geometry.arrays import Array
from firl_terrain.grids import box_min, box_sum, cells
from firl_terrain.mapping.sheet import Walker

_LEAST_DEPTH = 0.035  # m between the highest and lowest returns of a cell
_RADIUS = 0.15  # m; no riser or kerb is as thick as twice this
_DENSE = 0.7  # of the cells within that radius
_SLACK = 0.05  # m by which grass may seem deeper than a step; half of it, higher


def flatten_vegetation(height: Array, depth: Array, walker: Walker) -> Array:
    """Lower grass, in place, to the deepest returns near it. What is higher than a step stays.

    `depth` is that of each cell's returns under its `height`. Returns which cells were lowered.
    """
    step_height = walker.step_height
    low = depth <= step_height + _SLACK
    porous = (depth > _LEAST_DEPTH) & low
    radius = cells(_RADIUS, walker.resolution)
    dense = box_sum(porous.astype(np.float32), radius) > _DENSE * (2 * radius + 1) ** 2
    if not dense.any():
        return np.asarray(dense)
    deepest = box_min(height - depth, radius)
    near = box_sum(dense.astype(np.float32), 2 * radius) > 0.5
    grass = near & low & (height - box_min(deepest, 2 * radius) <= step_height + _SLACK / 2)
    grass &= porous | (box_sum(porous.astype(np.float32), 1) > 3.5)
    total = box_sum(np.where(grass, deepest, np.float32(0)), radius)
    height[grass] = total[grass] / box_sum(grass.astype(np.float32), radius)[grass]
    return np.asarray(grass)
