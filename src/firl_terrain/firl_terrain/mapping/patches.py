"""The map's store. Each cell has a list of patches: small pieces of surface, the highest first.

A floor is one patch, a wall a pile of them, and a deck over a floor two that lie far apart.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel

PATCH = np.dtype(
    [
        ("z", "f4"),
        ("variance", "f4"),
        ("spread", "f4"),  # the mean distance of its returns from z: large on a vertical face
        ("eye", "f4"),  # the height of the highest sensor that has seen it
        ("time", "f4"),  # of the last return; of the first, until it is confirmed
        ("walked", "f4"),  # the odometer at the last return
        ("below", "u4"),  # the next patch down, or NONE
        ("x", "i1"),  # the mean of its returns, in 1 / OFFSET_STEPS of a cell from the centre
        ("y", "i1"),
        ("evidence", "u1"),
        ("misses", "u1"),  # how often it was seen through since the last return
    ]
)
CELL = np.dtype(
    [
        ("top", "u4"),  # the highest patch, or NONE
        ("level", "f4"),  # the height of the ground that the next three are about
        ("bound", "f4"),  # the lowest ray over unknown ground
        ("unseen", "f4"),  # seconds spent unknown beside the robot; infinite over a proven drop
        ("marked", "f4"),  # when the robot's own map last gave `mark`
        ("sunken", "u1"),  # whether a ray passed here more than a step below the last known ground
        ("steep", "u1"),  # how many such rays fell more steeply than a ramp, up to STEEP_RAYS
        ("mark", "u1"),  # OBSTACLE and NO_STEP, as bits
    ],
    align=True,
)
OBSTACLE = 1
NO_STEP = 2
# Patch 0 is in no cell. Its `below` heads the list of free ones.
NONE = 0
OFFSET_STEPS = 250.0
CONFIRMED = 255
STEEP_RAYS = 2  # since one may be a reflection
# Ground whose height differs by more than this is on another storey, m.
STOREY = 1.0

_BLANK = np.zeros((), CELL)
_BLANK[["level", "bound"]] = np.nan


class PatchGrid:
    """`corner` is the world's column and row of `cells[0, 0]`."""

    def __init__(self, side: int, corner: Array) -> None:
        self.corner = corner
        self.cells = _blank_cells(side)
        self.patches = np.zeros(1, PATCH)
        self.free = 0

    def reserve(self, count: int) -> None:
        """Make room for this many more patches."""
        if self.free >= count:
            return
        size = len(self.patches)
        added = np.zeros(max(count, size // 2), PATCH)
        added["below"] = np.arange(size + 1, size + 1 + len(added))
        added["below"][-1] = self.patches["below"][NONE]
        self.patches = np.concatenate([self.patches, added])
        self.patches["below"][NONE] = size
        self.free += len(added)

    def move_to(self, corner: Array) -> None:
        """Roll the grid, keeping the cells that stay inside.

        Their patches are laid out anew, in the order of the cells. Scattered as they came, waiting
        for memory would take most of the time of every pass over the map.
        """
        side = len(self.cells)
        shift = corner - self.corner
        moved = _blank_cells(side)
        columns, rows = (slice(max(s, 0), max(side + min(s, 0), 0)) for s in shift)
        new_columns, new_rows = (slice(max(-s, 0), max(side - max(s, 0), 0)) for s in shift)
        _raw(moved)[new_rows, new_columns] = _raw(self.cells)[rows, columns]
        packed = np.zeros(len(self.patches), PATCH)
        self.free = _pack(moved, self.patches, packed)
        self.patches = packed
        self.cells = moved
        self.corner = corner


def _raw(cells: Array) -> Array:
    """Cells as plain bytes, which numpy copies whole instead of field by field."""
    return cells.view(f"V{cells.itemsize}")


def _blank_cells(side: int) -> Array:
    cells = np.empty((side, side), CELL)
    _raw(cells)[0] = _raw(_BLANK)
    cells[1:].view(np.uint8)[:] = cells[0].view(np.uint8)
    return cells


@inline_kernel
def insert(cell: np.record, patches: Array, above: int) -> int:
    """Link a free patch in under `above`, or on top if that is NONE."""
    new = patches[NONE].below
    patches[NONE].below = patches[new].below
    if above == NONE:
        patches[new].below = cell.top
        cell.top = new
    else:
        patches[new].below = patches[above].below
        patches[above].below = new
    return int(new)


@inline_kernel
def remove(cell: np.record, patches: Array, above: int, index: int) -> None:
    """Free the patch `index`, which lies under `above`."""
    if above == NONE:
        cell.top = patches[index].below
    else:
        patches[above].below = patches[index].below
    patches[index].below = patches[NONE].below
    patches[NONE].below = index


@inline_kernel
def note_level(cell: np.record, level: float) -> None:
    """Say which storey the cell's notes on unknown ground are about. Those of another go."""
    if not abs(cell.level - level) <= STOREY:
        clear_notes(cell)
        cell.level = level


@inline_kernel
def clear_notes(cell: np.record) -> None:
    """Forget what was noted of the cell while its ground was unknown."""
    cell.bound = math.nan
    cell.unseen = 0.0
    cell.sunken = 0
    cell.steep = 0


@inline_kernel
def is_overlooked(patch: np.record, level: float) -> bool:
    """Whether a patch lies a storey down, and was seen only from down there.

    It then says nothing of the ground at `level`: a deck may lie between.
    """
    return bool(patch.z < level - STOREY and patch.eye < level)


@noalloc_kernel
def _pack(cells: Array, patches: Array, packed: Array) -> int:
    """Move the cells' patches to the start of `packed`. Returns how many of that stay free."""
    used = 0
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            index = cell.top
            if index != NONE:
                cell.top = used + 1
            while index != NONE:
                used += 1
                packed[used] = patches[index]
                index = patches[index].below
                packed[used].below = NONE if index == NONE else used + 1
    for spare in range(len(packed) - 1, used, -1):
        packed[spare].below = packed[NONE].below
        packed[NONE].below = spare
    return len(packed) - 1 - used
