"""What a mover left in the map before it was known to move."""

import math

from firl_geometry.arrays import Array
from firl_geometry.jit import noalloc_kernel
from firl_terrain.mapping.patches import NONE, remove

_RADIUS = 0.14  # m round an upright
_SOLE = 0.09  # m above its bottom, under which a patch is the ground that it stood on
_HAT = 0.3  # m above its top


@noalloc_kernel
def erase_trails(
    cells: Array, patches: Array, corner: Array, resolution: float, uprights: Array
) -> int:
    """Remove the patches at `uprights`, and return how many went. See `PatchGrid` for the rest."""
    removed = 0
    reach = _RADIUS / resolution
    for k in range(len(uprights)):
        upright = uprights[k]
        u = upright.x / resolution - corner[0]
        v = upright.y / resolution - corner[1]
        for i in range(max(math.ceil(v - reach), 0), min(int(v + reach) + 1, len(cells))):
            for j in range(max(math.ceil(u - reach), 0), min(int(u + reach) + 1, len(cells))):
                above = NONE
                index = cells[i, j].top if math.hypot(i - v, j - u) <= reach else NONE
                while index != NONE:
                    below = patches[index].below
                    if upright.bottom + _SOLE < patches[index].z < upright.top + _HAT:
                        remove(cells[i, j], patches, above, index)
                        removed += 1
                    else:
                        above = index
                    index = below
    return removed
