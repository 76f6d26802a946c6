"""Which of a cell's surfaces the snapshot shows."""

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.mapper import TerrainMapper


def show(mapper, stamp, level, half_side):
    """A level square round the origin, to a robot that stands in its middle."""
    axis = np.arange(-half_side, half_side, 0.025)
    points = np.stack(np.meshgrid(axis, axis, [level]), axis=-1).reshape(-1, 3)
    body = np.eye(4)
    body[2, 3] = level + 0.52
    for k in range(3):
        mapper.add_grid(Cloud(stamp + k / 10, "grid", points.astype(np.float32)), np.eye(4), body)
    return mapper.snapshot()


def test_the_storey_above_does_not_stand_in_for_unseen_floor():
    mapper = TerrainMapper(TerrainConfig(size=8), SharedConfig())
    assert np.nanmax(show(mapper, 0.0, 3.0, 3.0).height) > 2.9
    below = show(mapper, 5.0, 0.0, 1.0)
    assert below.known.sum() >= 40 * 40
    assert np.nanmax(below.height) < 0.1
