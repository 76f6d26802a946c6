"""What stands upright in a sweep: the cells of a coarse grid that have returns at many heights.

Ground, ramps, grass and dust have few heights in a cell, so only walls, posts and people are left.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel

CELL = 0.1  # m
UPRIGHT = np.dtype(
    [
        ("x", "f8"),  # the mean of its returns
        ("y", "f8"),
        ("z", "f8"),  # their median height
        ("bottom", "f8"),
        ("top", "f8"),
        ("returns", "i8"),  # about as many as are not the ground's
    ]
)
_COLUMN = np.dtype([("levels", "i8"), ("once", "i8"), ("returns", "i8"), ("x", "f8"), ("y", "f8")])
_LEVEL = 0.07  # m
_LEVELS = 62  # one bit for each, with the body's height in the middle
_OWN_LEVELS = 3  # that an upright has
_GROUND_LEVELS = 2
_MOST_PER_LEVEL = 3  # returns that count
_JOINT_LEVELS = 6  # that it has together with the cells beside it
# This near to the body's centre, a camera's view takes in too little of a thing for that, m.
_CLOSE = 0.9
_CLOSE_LEVELS = 4
_DUSTY = 0.8  # m from a sensor, within which a level needs two returns
_MOST_UPRIGHTS = 4000


class UprightGrid:
    """Gathers the clouds of one sweep, out to `reach` metres from the body."""

    def __init__(self, reach: float) -> None:
        self._side = 2 * math.ceil(reach / CELL) + 2
        self._columns = np.zeros((self._side, self._side), _COLUMN)
        self._corner = np.zeros(3)

    def begin(self, body: Array) -> None:
        """Centre the empty grid on the body's (x, y, z)."""
        self._corner[:2] = (np.rint(body[:2] / CELL) - self._side // 2) * CELL
        self._corner[2] = body[2] - _LEVEL * _LEVELS / 2

    def add(self, rays: Array, own: Array, world_from_rays: Array, boxes: Array) -> Array:
        """Take the (n, 4) `rays` that are not `own`. Returns which are own, or end in a box.

        A row of `boxes` is x, y, the heading's cosine and sine, half length, half width, and the
        heights of the bottom and the top.
        """
        return _gather(self._columns, self._corner, rays, own, world_from_rays, boxes)

    def take(self) -> Array:
        """The sweep's `UPRIGHT` records. The grid is then empty again."""
        found = np.empty(_MOST_UPRIGHTS, UPRIGHT)
        count = _find(self._columns, self._corner, found)
        self._columns.view(np.uint8)[:] = 0
        return found[:count].copy()


@kernel
def _gather(
    columns: Array, corner: Array, rays: Array, own: Array, m: Array, boxes: Array
) -> Array:
    hidden = own.copy()
    for k in range(len(rays)):
        if own[k]:
            continue
        x = m[0, 0] * rays[k, 0] + m[0, 1] * rays[k, 1] + m[0, 2] * rays[k, 2] + m[0, 3]
        y = m[1, 0] * rays[k, 0] + m[1, 1] * rays[k, 1] + m[1, 2] * rays[k, 2] + m[1, 3]
        z = m[2, 0] * rays[k, 0] + m[2, 1] * rays[k, 1] + m[2, 2] * rays[k, 2] + m[2, 3]
        hidden[k] = _in_box(boxes, x, y, z)
        u = (x - corner[0]) * (1 / CELL)
        v = (y - corner[1]) * (1 / CELL)
        level = (z - corner[2]) * (1 / _LEVEL)
        if 0 <= u < len(columns) and 0 <= v < len(columns) and 0 <= level < _LEVELS:
            column = columns[np.uint32(v), np.uint32(u)]
            bit = 1 << int(level)
            column.levels |= bit if rays[k, 3] > _DUSTY else bit & column.once
            column.once |= bit
            column.returns += 1
            column.x += x
            column.y += y
    return hidden


@kernel
def in_boxes(boxes: Array, points: Array) -> Array:
    """Whether each of (n, 3) points lies in any of `boxes`, which are as in `UprightGrid.add`."""
    inside = np.empty(len(points), np.bool_)
    for k in range(len(points)):
        inside[k] = _in_box(boxes, points[k, 0], points[k, 1], points[k, 2])
    return inside


@inline_kernel
def _in_box(boxes: Array, x: float, y: float, z: float) -> bool:
    for n in range(len(boxes)):
        dx = x - boxes[n, 0]
        dy = y - boxes[n, 1]
        along = abs(boxes[n, 2] * dx + boxes[n, 3] * dy)
        across = abs(boxes[n, 2] * dy - boxes[n, 3] * dx)
        if along < boxes[n, 4] and across < boxes[n, 5] and boxes[n, 6] < z < boxes[n, 7]:
            return True
    return False


@noalloc_kernel
def _find(columns: Array, corner: Array, found: Array) -> int:
    count = 0
    middle = len(columns) // 2
    for i in range(1, len(columns) - 1):
        for j in range(1, len(columns) - 1):
            column = columns[i, j]
            if column.returns < _OWN_LEVELS or _bits(column.levels) < _OWN_LEVELS:
                continue
            joint = column.levels | columns[i - 1, j].levels | columns[i + 1, j].levels
            joint |= columns[i, j - 1].levels | columns[i, j + 1].levels
            close = CELL * math.hypot(i - middle, j - middle) < _CLOSE
            if _bits(joint) >= (_CLOSE_LEVELS if close else _JOINT_LEVELS) and count < len(found):
                upright = found[count]
                upright.x = column.x / column.returns
                upright.y = column.y / column.returns
                upright.z = corner[2] + _LEVEL * (_nth_bit(joint, _bits(joint) // 2) + 0.5)
                upright.bottom = corner[2] + _LEVEL * _nth_bit(joint, 0)
                upright.top = corner[2] + _LEVEL * (_nth_bit(joint, _bits(joint) - 1) + 1)
                raised = _bits(column.levels) - _GROUND_LEVELS
                upright.returns = min(column.returns, _MOST_PER_LEVEL * raised)
                count += 1
    return count


@inline_kernel
def _bits(levels: int) -> int:
    count = 0
    while levels:
        levels &= levels - 1
        count += 1
    return count


@inline_kernel
def _nth_bit(levels: int, n: int) -> int:
    """The place of the set bit that has `n` below it."""
    for _ in range(n):
        levels &= levels - 1
    return _bits((levels & -levels) - 1)
