"""The uprights that have not stood in their place for long, joined into things that may move."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_terrain.tracking.uprights import CELL

_JOINED = 0.25  # m between the uprights of one thing
_SIDE = 256  # cells of the record of what stands, which wraps round
_STOOD_AFTER = 0.55  # s
_FORGOTTEN_AFTER = 4.0  # s out of sight


class Standing:
    """Since when each cell near the robot has held an upright that is no mover's."""

    def __init__(self) -> None:
        self._spans = np.full((_SIDE, _SIDE, 2), -math.inf)  # the first stamp, and the last

    def note(self, uprights: Array, stamp: float) -> None:
        """These were seen now."""
        _note(self._spans, uprights, stamp)

    def holds(self, uprights: Array, stamp: float) -> Array:
        """Whether something has long stood in or beside each one's cell."""
        return _holds(self._spans, uprights, stamp)


@inline_kernel
def _wrapped(metres: float, shift: int) -> int:
    return (math.floor(metres / CELL) + shift) % _SIDE


@noalloc_kernel
def _note(spans: Array, uprights: Array, stamp: float) -> None:
    for k in range(len(uprights)):
        i = _wrapped(uprights[k].y, 0)
        j = _wrapped(uprights[k].x, 0)
        if stamp - spans[i, j, 1] > _FORGOTTEN_AFTER:
            spans[i, j, 0] = stamp
        spans[i, j, 1] = stamp


@kernel
def _holds(spans: Array, uprights: Array, stamp: float) -> Array:
    stood = np.zeros(len(uprights), np.bool_)
    for k in range(len(uprights)):
        for down in range(-1, 2):
            for right in range(-1, 2):
                i = _wrapped(uprights[k].y, down)
                j = _wrapped(uprights[k].x, right)
                remembered = stamp - spans[i, j, 1] <= _FORGOTTEN_AFTER
                stood[k] |= remembered and spans[i, j, 1] - spans[i, j, 0] >= _STOOD_AFTER
    return stood


@kernel
def join(uprights: Array) -> Array:
    """For each upright, the index of the first one of its blob."""
    blobs = np.full(len(uprights), -1)
    pending = np.empty(len(uprights), np.int64)
    for first in range(len(uprights)):
        if blobs[first] >= 0:
            continue
        blobs[first] = pending[0] = first
        count = 1
        while count:
            count -= 1
            one = uprights[pending[count]]
            for k in range(first + 1, len(uprights)):
                apart = (uprights[k].x - one.x) ** 2 + (uprights[k].y - one.y) ** 2
                if blobs[k] < 0 and apart < _JOINED**2:
                    blobs[k] = first
                    pending[count] = k
                    count += 1
    return blobs
