"""Fields over ground that a test describes as a function of x and y."""

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_terrain.config import CostConfig
from firl_terrain.cost import CostMapper
from firl_terrain.surface import describe


@pytest.fixture(scope="session")
def field_of():
    """`field_of(height)` covers a square round the origin, with the ground turned by `angle`."""

    def build(height, angle=0.0, half_side=4.0, sealed=True, shared=None):
        shared = shared or SharedConfig()
        axis = np.arange(-half_side, half_side, 0.05) + 0.013
        east, north = np.meshgrid(axis, axis)
        cos, sin = np.cos(angle), np.sin(angle)
        heights = np.zeros_like(east) + height(cos * east + sin * north, cos * north - sin * east)
        terrain = describe(0.0, 0.05, axis[[0, 0]], shared.robot, heights)
        mapper, envelope = CostMapper(CostConfig(), shared), limits_envelope(shared.robot.limits)
        return mapper.build(terrain.sealed() if sealed else terrain, envelope)

    return build
