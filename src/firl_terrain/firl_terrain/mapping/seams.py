"""Where floor that is seen now meets floor that was seen long ago, drift makes a false step.

The old floor along such a seam is forgotten. It then takes no foot until it is seen again, so a
real step that goes with it is found before the robot gets there.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_terrain.mapping.fusion import Sensing
from firl_terrain.mapping.patches import CONFIRMED, NONE, remove

_DRIFT = 0.03  # m of height that the map may lose in a metre
_MOST_DRIFT = 0.3  # m
_LONG_AGO = 2.0  # m walked
_JUST_SEEN = 0.3  # s
_HARMLESS = 0.8  # of `step_height`
_WIDTH = 2  # cells, which no test for a step spans
_PILE_GAP = 0.2  # m between the patches of one face


@noalloc_kernel
def forget_seams(
    cells: Array, patches: Array, centre: tuple[float, float, float], sensing: Sensing
) -> int:
    """Look at the floor in range of a point on the ground. Returns how many patches went."""
    x, y, level = centre
    reach = int(sensing.max_range / sensing.resolution)
    row = int(y / sensing.resolution)
    column = int(x / sensing.resolution)
    rows, columns = cells.shape
    removed = 0
    for i in range(max(row - reach, _WIDTH), min(row + reach, rows - _WIDTH)):
        for j in range(max(column - reach, _WIDTH), min(column + reach, columns - _WIDTH)):
            z = _new_floor(patches, cells[i, j].top, level, sensing)
            if z != z:
                continue
            for a in range(i - _WIDTH, i + _WIDTH + 1):
                for b in range(j - _WIDTH, j + _WIDTH + 1):
                    removed += _forget_drifted(cells[a, b], patches, z, sensing)
    return removed


@inline_kernel
def _new_floor(patches: Array, top: int, level: float, sensing: Sensing) -> float:
    """The height of a cell's lowest patch near `level` that was just seen; NaN if it has none."""
    z = math.nan
    index = top
    while index != NONE:
        patch = patches[index]
        fresh = patch.evidence == CONFIRMED and sensing.time - patch.time < _JUST_SEEN
        if fresh and abs(patch.z - level) < _MOST_DRIFT:
            z = patch.z
        index = patch.below
    return z


@inline_kernel
def _forget_drifted(cell: np.record, patches: Array, z: float, sensing: Sensing) -> int:
    """Remove an old patch that drift may have moved from the height `z`, unless it is of a face."""
    above = NONE
    index = cell.top
    while index != NONE:
        patch = patches[index]
        since = sensing.walked - patch.walked
        most = min(_DRIFT * since, _MOST_DRIFT)
        if since > _LONG_AGO and _HARMLESS * sensing.step_height < abs(patch.z - z) < most:
            covered = _is_piled(patches, index, above)
            if not (covered or _is_piled(patches, index, patch.below)):
                remove(cell, patches, above, index)
                return 1
        above = index
        index = patch.below
    return 0


@inline_kernel
def _is_piled(patches: Array, index: int, other: int) -> bool:
    """Whether two patches of a cell lie close, and were seen on the same visit."""
    close = abs(patches[index].z - patches[other].z) < _PILE_GAP
    return other != NONE and close and patches[other].walked - patches[index].walked < _LONG_AGO
