"""Forgetting what was seen long ago, where a site remembers it better than the odometry can."""

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_terrain.mapping.patches import NONE, clear_notes, remove


@kernel
def forget_before(cells: Array, patches: Array, walked: float) -> int:
    """Remove the patches last seen before the odometer read `walked`. Returns how many went."""
    removed = 0
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            above = NONE
            index = cell.top
            while index != NONE:
                below = patches[index].below
                if patches[index].walked < walked:
                    remove(cell, patches, above, index)
                    removed += 1
                    if cell.top == NONE:
                        clear_notes(cell)
                else:
                    above = index
                index = below
    return removed
