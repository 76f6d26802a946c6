"""The unseen ground on which the robot was put down."""

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.mapper import TerrainMapper


def test_the_first_stance_goes_stale_only_once_the_robot_has_left_it():
    mapper = TerrainMapper(TerrainConfig(size=8), SharedConfig())
    nothing = np.zeros((0, 3), np.float32)
    body = np.eye(4)
    assumed = []
    for stamp, x in enumerate([0, 0.3] * 10 + [1.5, 0]):
        body[:3, 3] = x, 0, 0.52
        mapper.add_grid(Cloud(stamp, "grid", nothing), np.eye(4), body.copy())
        assumed.append(bool(mapper.snapshot().known.any()))
    assert assumed == [True] * 20 + [False] * 2
