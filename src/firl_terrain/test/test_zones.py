"""A site's zones on a cost field."""

import numpy as np
import pytest

from firl_core.site import Zone, to_odom
from firl_terrain.cost.metric import sample
from firl_terrain.cost.zones import ZoneTable, metres_against, with_zones

SQUARE = [[9, 19], [11, 19], [11, 21], [9, 21]]
OFFSET = np.array([10.0, 20.0, 3.0, np.pi / 2])  # the field's x is the site's y


@pytest.fixture(scope="module")
def level(field_of):
    return field_of(lambda x, y: 0.0, noise=0.0)


def zoned(field, *rules):
    zones = [Zone(**{"polygon": SQUARE} | rule) for rule in rules]
    return with_zones(field, ZoneTable.of(zones), OFFSET, 0.0)


def test_a_keep_out_is_a_wall_on_its_own_storey(level):
    poses = np.array([[0, 0, 0], [1.6, 0, 0], [1.9, 0, 0], [0, 1.6, 0]])
    assert list(zoned(level, {"type": "keep_out", "z": 3}).margin(poses) > 0) == [0, 0, 1, 1]
    assert (zoned(level, {"type": "keep_out", "z": 0}).margin(poses) > 0).all()


def test_a_thin_keep_out_cannot_be_straddled(level):
    sliver = [[8, 20], [12, 20], [12, 20.01], [8, 20.01]]
    field = zoned(level, {"type": "keep_out", "polygon": sliver})
    poses = np.random.default_rng(0).uniform((-0.4, -1, -4), (0.4, 1, 4), (500, 3))
    assert (field.margin(poses) < 0).all()


def test_speed_one_way_and_drift_change_the_time(level):
    def times(**rule):
        return zoned(level, rule).time_rate([0, 0, 0], [[1, 0, 0], [-1, 0, 0]])

    assert times(type="speed", limit=0.25) == pytest.approx([4, 4])
    assert times(type="one_way", heading=np.pi / 2) == pytest.approx([1, 20])
    assert times(type="drift", velocity=[0, 0.2]) == pytest.approx([1 / 1.2, 1 / 0.3], rel=1e-3)


def test_a_drift_that_the_body_cannot_hold_is_impassable(level):
    poses = [[0.0, 0.0, 0.0], [0.0, 0.0, np.pi]]
    windy = zoned(level, {"type": "drift", "velocity": [0, 0.7]}).packed
    assert [sample(windy, *pose).margin > 0 for pose in poses] == [False, True]
    assert (zoned(level, {"type": "drift", "velocity": [0, 1.1]}).margin(poses) < 0).all()


@pytest.mark.parametrize("name", ["time_rate", "balanced_rate"])
def test_the_metric_stays_positive_convex_and_homogeneous(level, name):
    rules = {"limit": 0.6}, {"heading": 1.0}, {"velocity": [0.3, -0.4]}
    kinds = ("speed", "one_way", "drift")
    rate = getattr(zoned(level, *({"type": k} | r for k, r in zip(kinds, rules))), name)
    poses, u, v = np.random.default_rng(1).normal(size=(3, 2000, 3))
    assert (rate(poses, u) > 0).all() and np.isfinite(rate(poses, u)).all()
    np.testing.assert_allclose(rate(poses, 3.7 * u), 3.7 * rate(poses, u), rtol=1e-5)
    assert (rate(poses, u + v) <= (rate(poses, u) + rate(poses, v)) * (1 + 1e-5)).all()


def test_a_path_against_a_one_way_zone_is_measured(level):
    field = zoned(level, {"type": "one_way", "heading": 0})
    eastward = to_odom(OFFSET, np.linspace([7, 20, 0], [13, 20, 0], 61))
    assert metres_against(field, eastward) == pytest.approx(0, abs=1e-6)
    assert metres_against(field, eastward[::-1]) == pytest.approx(2, abs=0.15)
