from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core.state import BodyState

STANDING = BodyState(1.0, np.array([2.0, 3.0, 7.0]), np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(3))


@pytest.mark.parametrize("scale", [1, -1, 1.005])
def test_heading_and_tilt_of_a_leaning_body(scale):
    for yaw, pitch, roll in np.random.default_rng(0).uniform(-1, 1, (50, 3)) * [3.1, 1.4, 3.1]:
        rotation = Rotation.from_euler("ZYX", [yaw, pitch, roll])
        state = replace(STANDING, orientation=scale * rotation.as_quat())
        assert state.valid
        assert state.pose == pytest.approx([2, 3, yaw])
        assert state.tilt == pytest.approx(np.arccos(rotation.as_matrix()[2, 2]))


@pytest.mark.parametrize(
    "change",
    [
        {"stamp": np.nan},
        {"position": np.array([0, 0, np.inf])},
        {"twist": np.array([0, np.nan, 0])},
        {"orientation": np.zeros(4)},
        {"orientation": np.ones(4)},
        {"orientation": np.full(4, np.nan)},
    ],
)
def test_invalid_states(change):
    assert not replace(STANDING, **change).valid
