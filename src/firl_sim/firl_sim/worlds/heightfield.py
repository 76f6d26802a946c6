"""Ground that is a grid of heights, as a scan gives it, and rays against it."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel


class HeightField(NamedTuple):
    """Float32 `heights` (ny, nx) at points `cell` apart, of which [0, 0] lies at (x, y).

    Each square is two triangles, split as MuJoCo splits a height field's.
    """

    heights: Array
    x: float
    y: float
    cell: float


NO_HEIGHT_FIELD = HeightField(np.zeros((0, 0), np.float32), 0.0, 0.0, 1.0)


@inline_kernel
def height_field_at(relief: HeightField, x: float, y: float) -> float:
    """The height at a point; minus infinity off the grid."""
    heights = relief.heights
    u = (x - relief.x) / relief.cell
    v = (y - relief.y) / relief.cell
    if not (0 <= u < heights.shape[1] - 1 and 0 <= v < heights.shape[0] - 1):
        return -math.inf
    i = int(v)
    j = int(u)
    u = u - j
    v = v - i
    near, far = heights[i, j], heights[i + 1, j + 1]
    corner = heights[i, j + 1] if u > v else heights[i + 1, j]
    return float(near + (corner - near) * max(u, v) + (far - corner) * min(u, v))


@kernel
def cast_relief(
    relief: HeightField, origin: Array, rays: Array, reach: float, ranges: Array
) -> None:
    """Shorten the `ranges` of the unit rays (n, 3) that meet the relief within `reach`.

    `origin` (3,) and `rays` are in the world. `ranges` (n,) changes in place.
    """
    x, y, z = origin[0], origin[1], origin[2]
    for n in range(len(rays)):
        dx, dy, dz = rays[n, 0], rays[n, 1], rays[n, 2]
        stride = 0.7 * relief.cell / max(math.hypot(dx, dy), 0.2)
        far = 0.0
        end = min(reach, ranges[n])
        while far < end:
            near = far
            far = min(far + stride, end)
            if z + far * dz <= height_field_at(relief, x + far * dx, y + far * dy):
                for _ in range(10):
                    middle = (near + far) / 2
                    under = z + middle * dz <= height_field_at(
                        relief, x + middle * dx, y + middle * dy
                    )
                    near, far = (near, middle) if under else (middle, far)
                ranges[n] = far
                break
