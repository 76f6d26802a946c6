"""Which unknown ground is a drop. The map proves a drop in patches, which are joined up here.

Otherwise the planner would hope for ground all along a gap that is too wide, and go to look.
"""

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_terrain.cost.bridging import GAP_DEPTH
from firl_terrain.grids import box_min, cells, distance

# A slot that is proved to be a drop is taken to stay one for this far, m.
_ALONG_SLOT = 1.5


def join_voids(terrain: TerrainMap, ground: Array, robot: RobotConfig) -> Array:
    """The proven drops, and the hollow slots that lead from them and are narrower than a stance.

    `ground` is the map's height with gaps bridged, so a slot that the feet step over is none.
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
    return np.asarray(void | slot & hollow & near)


def _grown(marked: Array, radius: int) -> Array:
    return np.asarray(distance(marked, radius + 1) <= radius)
