"""Cost fields over ground that a formula describes."""

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_geometry.envelope import Envelope
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map


@pytest.fixture(scope="session")
def field_of():
    """`field_of(ground)`, for heights `ground(x, y)` within 4 m of the origin."""

    def build(ground, noise=0.003, resolution=0.05, sealed=False, **settings):
        shared = SharedConfig(**settings)
        axis = np.arange(-4, 4, resolution) + resolution / 2
        x, y = np.meshgrid(axis, axis)
        height = ground(x, y) + np.random.default_rng(0).normal(0, noise, x.shape)
        sigma = np.full(x.shape, noise)
        terrain = build_terrain_map(
            1.5, resolution, axis[[0, 0]], shared.robot, height, height_sigma=sigma
        )
        envelope = Envelope.randers(1.0, 0.5, 0.4, 1.0)
        return CostMapper(CostConfig(), shared).build(
            terrain.sealed() if sealed else terrain, envelope
        )

    return build


@pytest.fixture(scope="session")
def staircase():
    """Six steps, 1.4 m wide, from x = 0 to a 2 m landing, and six more back down."""

    def ground(x, y):
        steps = np.minimum(np.floor(x / 0.28), np.floor((4.8 - x) / 0.28)) + 1
        width = np.where((x > 1.4) & (x < 3.4), 2.0, 1.4)
        return 0.17 * np.clip(steps, 0, 6) * (abs(y) < width / 2)

    return ground
