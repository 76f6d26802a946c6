"""Low grass: ground whose returns come from every depth, over a whole area."""

import numpy as np

from firl_geometry.arrays import Array
from firl_terrain.grids import box_min, box_sum, cells

_LEAST_DEPTH = 0.035  # m between the highest and lowest returns of a cell
_RADIUS = 0.15  # m; no riser or kerb is as thick as twice this
_DENSE = 0.7  # of the cells within that radius
_SLACK = 0.03  # m by which grass may seem higher than a step


def flatten_vegetation(height: Array, span: Array, resolution: float, step_height: float) -> None:
    """Lower grass, in place, to the deepest returns near it. What is higher than a step stays.

    `span` is the depth of each cell's returns under its `height`.
    """
    low = span <= step_height + _SLACK
    porous = (span > _LEAST_DEPTH) & low
    radius = cells(_RADIUS, resolution)
    dense = box_sum(porous.astype(np.float32), radius) > _DENSE * (2 * radius + 1) ** 2
    if not dense.any():
        return
    deepest = box_min(height - span, radius)
    near = box_sum(dense.astype(np.float32), 2 * radius) > 0.5
    grass = near & low & (height - box_min(deepest, 2 * radius) <= step_height + _SLACK)
    grass &= porous | (box_sum(porous.astype(np.float32), 1) > 3.5)
    total = box_sum(np.where(grass, deepest, np.float32(0)), radius)
    height[grass] = total[grass] / box_sum(grass.astype(np.float32), radius)[grass]
    span[grass] = 0.0
