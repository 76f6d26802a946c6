"""A small made-up scene, on which each node compiles its kernels before it reports ready."""

import numpy as np

from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_core.terrain_map import TerrainMap
from firl_geometry.envelope import Envelope
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper

ENVELOPE = Envelope.randers(1.0, 0.5, 0.4, 1.0)
STATE = BodyState(0.0, np.array([0.0, 0.0, 0.52]), np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(3))
GOAL = np.array([3.6, 0.0, 0.0])
PATH = TimedPath(0.0, np.linspace([0.0, 0.0, 0.0], [0.5, 0.0, 0.0], 6), np.linspace(0.0, 0.5, 6))


def made_up_field(platform: float = 0.0) -> CostField:
    """Level ground with a wall between `STATE` and `GOAL`, for the default robot.

    In a corner stands a `platform` of this height, m.
    """
    height = np.zeros((50, 64))
    height[:10, :10] = platform
    height[18:32, 30:33] = 1.0
    normal = np.tile([0.0, 0.0, 1.0], (*height.shape, 1))
    terrain = TerrainMap.from_layers(0.0, 0.1, (-1.3, -2.5), height=height, normal=normal)
    return CostMapper(CostConfig(), SharedConfig()).build(terrain, ENVELOPE)
