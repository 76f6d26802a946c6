"""The height image: what is in sight round the robot, turned to its heading.

Ground that only the map remembers is left out, so that an image depends on where the robot is
and not on how it came there. Columns run forward and rows to the left.
"""

import math

import numpy as np
from scipy import ndimage

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField

# pixels, and m per pixel
SIDE = 64
CELL = 0.1
REACH = SIDE * CELL / 2
# m from the ground underfoot; heights are clipped to these
LOWEST = -0.3
HIGHEST = 0.5
HIDDEN = -1.0  # the value of a pixel that is out of sight
_UNDERFOOT = 0.5  # m: the radius of the ground that heights are measured from
_BLIND = 1.2  # m: unseen ground this near is drawn level, or the sensors' blind ring would show
_FINE = CELL / 2  # each pixel is the mean of four samples
_OWN_SHADOW = 3  # samples; the near side of a wall does not hide the wall
_BEARINGS = 480


def centres(side: int = SIDE) -> Array:
    """The (side, side, 2) x and y of the pixels, in the body's frame."""
    along = (np.arange(side) + 0.5) * 2 * REACH / side - REACH
    return np.stack(np.meshgrid(along, along), axis=-1)


def _tables() -> tuple[Array, Array, Array, Array]:
    """The samples as poses, their range, the samples along each ray, and each one's place there."""
    points = centres(2 * SIDE).reshape(-1, 2)
    ranges = np.hypot(*points.T)
    bearings = np.arange(_BEARINGS) * math.tau / _BEARINGS
    steps = (np.arange(SIDE) + 0.5) * _FINE
    columns, rows = (np.outer(f(bearings), steps) // _FINE + SIDE for f in (np.cos, np.sin))
    ray = np.rint(np.arctan2(points[:, 1], points[:, 0]) * _BEARINGS / math.tau) % _BEARINGS
    step = np.clip(ranges // _FINE - _OWN_SHADOW, 0, SIDE - 1)
    poses = np.column_stack([points, np.zeros(len(points))])
    return poses, ranges, (rows * 2 * SIDE + columns).astype(int), (ray * SIDE + step).astype(int)


_SAMPLES, _RANGES, _RAYS, _ON_RAY = _tables()


def height_image(field: CostField, pose: Array) -> Array:
    """The (SIDE, SIDE) image at a pose. All of it is hidden if the ground there is unknown."""
    heights, drops = _look_up(field, se2.compose(pose, _SAMPLES)[:, :2])
    underfoot = heights[(_RANGES < _UNDERFOOT) & np.isfinite(heights)]
    if not len(underfoot):
        return np.full((SIDE, SIDE), HIDDEN, np.float32)
    heights = heights - np.median(underfoot)
    heights[np.isnan(heights) & (_RANGES < _BLIND)] = 0
    heights = np.clip(np.where(drops, LOWEST, heights), LOWEST, HIGHEST)
    # The eye is at the highest height. A drop is in sight wherever level ground would be.
    sight = (np.fmax(heights, 0) - HIGHEST) / _RANGES
    horizon = np.maximum.accumulate(sight[_RAYS], axis=1).ravel()[_ON_RAY]
    seen = np.isfinite(heights) & (_RANGES < REACH) & (sight > horizon - 0.02) & (horizon < -0.005)
    total, count = (
        values.reshape(SIDE, 2, SIDE, 2).sum(axis=(1, 3))
        for values in (np.where(seen, heights, 0), seen)
    )
    return np.where(count > 0, total / np.maximum(count, 1), HIDDEN).astype(np.float32)


def _look_up(field: CostField, points: Array) -> tuple[Array, Array]:
    """The height at each point, and whether it is unknown because it lies past a drop.

    Ground that is barred only for being unseen is no drop, unless it joins one.
    """
    heights = field.layer_at("height", points)
    sunken, barred = (
        (np.isnan(heights) & (field.layer_at(name, points) < 0)).reshape(2 * SIDE, 2 * SIDE)
        for name in ("sunken", "support")
    )
    return heights, ndimage.binary_propagation(sunken, mask=sunken | barred).ravel()
