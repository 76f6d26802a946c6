"""Which unknown ground is a drop. The map proves a drop in patches, which are joined up here.

Otherwise the planner would hope for ground all along a gap that is too wide, and go to look.
"""

import numpy as np
import scipy

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_terrain.cost.bridging import GAP_DEPTH
from firl_terrain.grids import box_min, box_sum, cells, distance

# A slot that is proved to be a drop is taken to stay one for this far, m.
_ALONG_SLOT = 1.5
# A gap is judged with its slot up to this far to each side, m. So much of that must be a drop, m².
_JUDGED_WITH = 0.9
_LEAST_DROP = 0.04


def join_voids(terrain: TerrainMap, ground: Array, gap: Array, robot: RobotConfig) -> Array:
    """The proven drops, and the hollow slots that lead from them and are narrower than a stance.

    `ground` and `gap` are those of `bridge_gaps`. A slot that the feet step over is no drop, but
    a gap is one where much of its own slot is too wide.
    """
    unknown = np.isnan(ground)
    void = unknown & (terrain.void == 1)
    proved = void & (terrain.assumed == 0)
    if not proved.any():
        return np.asarray(void)
    radius = cells(robot.stance_width / 2, terrain.resolution)
    slot = unknown & ~_grown(~_grown(~unknown, radius), radius)
    hollow = terrain.bound < box_min(ground, radius) - GAP_DEPTH
    near = _grown(proved & slot, cells(_ALONG_SLOT, terrain.resolution))
    void |= slot & hollow & near
    return np.asarray(
        void | _narrows(void & slot & (terrain.assumed == 0), gap, terrain.resolution)
    )


def _narrows(too_wide: Array, gap: Array, resolution: float) -> Array:
    """Blur narrows a gap here and there, and a robot that keeps looking would find such a place."""
    if not gap.any() or np.count_nonzero(too_wide) * resolution**2 < _LEAST_DROP:
        return np.zeros_like(gap)
    slots, count = scipy.ndimage.label(too_wide | gap, np.ones((3, 3)))
    suspect = np.bincount(slots[too_wide], minlength=count + 1) * resolution**2 >= _LEAST_DROP
    if not suspect[slots[gap]].any():
        return np.zeros_like(gap)
    joined = gap & suspect[slots]
    radius = cells(_JUDGED_WITH, resolution)
    wide = box_sum((too_wide & suspect[slots]).astype(np.float32), radius)
    return np.asarray(joined & (2 * wide > box_sum(joined.astype(np.float32), radius)))


def _grown(marked: Array, radius: int) -> Array:
    return np.asarray(distance(marked, radius + 1) <= radius)
