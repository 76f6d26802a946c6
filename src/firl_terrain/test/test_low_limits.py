"""A robot that takes only the least steps and slopes must not find them in the map's own errors."""

import numpy as np
import pytest

from firl_core.robot import RobotConfig, SharedConfig
from firl_core.state import Cloud
from firl_geometry.envelope import Envelope
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.stance import CLEAR
from firl_terrain.mapping.mapper import TerrainMapper

SHARED = SharedConfig(robot=RobotConfig(step_height=0.03, max_slope=0.2, max_gap=0.0))
COST = CostMapper(CostConfig(refuse=("stairs", "gaps", "narrow")), SHARED)
EYE = np.array([0, 0, 0.52])


def look(mapper, ground, stamps, at=0.0):
    """The field, after clouds of `ground(x, y)`, which gives no return where it is NaN.

    The robot is at x = `at`, and x is counted from there.
    """
    x, y = np.meshgrid(np.arange(-1.2, 2.6, 0.025), np.arange(-1.2, 1.2, 0.025))
    points = np.column_stack([x.ravel(), y.ravel(), ground(x, y).ravel()])
    points = points[np.isfinite(points[:, 2])] - EYE
    pose = np.eye(4)
    pose[:3, 3] = EYE + [at, 0, 0]
    for stamp in stamps:
        mapper.add_cloud(Cloud(stamp, "lidar", points.astype(np.float32)), pose, pose)
    return COST.build(mapper.snapshot(), Envelope.randers(1, 1, 1, 1))


@pytest.fixture
def mapper():
    return TerrainMapper(TerrainConfig(track_movers=False), SHARED)


def test_level_ground_is_clear_whatever_the_limit_on_slopes(field_of):
    field = field_of(lambda x, y: 0.09 * np.maximum(x, 0), robot=RobotConfig(max_slope=0.075))
    assert field.margin(np.array([-2.0, 0, 0])) == CLEAR
    assert field.margin(np.array([2.0, 0, 0])) < 0


@pytest.mark.parametrize(("fall", "berth"), [(0.12, False), (0.3, True)])
def test_unseen_ground_gets_the_berth_of_a_drop_unless_it_may_be_a_ramp(mapper, fall, berth):
    def ground(x, y):
        return np.select([x < 1.2, x > 2.1], [0, -fall], np.nan)

    field = look(mapper, ground, np.arange(8) / 10)
    assert field.layer_at("sunken", np.array([1.5, 0])) < 0
    assert (field.layer_at("support", np.array([1.0, 0])) < 0) == berth


@pytest.mark.parametrize(("hole", "barred"), [(0.06, False), (0.2, True)])
def test_the_first_clouds_may_miss_a_speck_beside_the_feet(mapper, hole, barred):
    def ground(x, y):
        return np.where((abs(x - 0.775) < hole) & (abs(y - 0.025) < hole), np.nan, 0)

    place = np.array([0.775, 0.025])
    assert (look(mapper, ground, [0, 0.1, 0.2]).layer_at("support", place) < 0) == barred
    assert look(mapper, ground, [1.1]).layer_at("support", place) < 0


@pytest.mark.parametrize("stays", [False, True])
def test_a_low_patch_is_outvoted_by_the_ground_under_it_unless_it_is_seen_again(mapper, stays):
    def bump(x, y):
        return 0.06 * (np.hypot(x - 1, y) < 0.06)

    def later(x, y):
        return bump(x, y) * stays * (np.arange(x.size).reshape(x.shape) % 2)

    assert look(mapper, bump, [0, 0.1]).layer_at("support", np.array([1.0, 0])) < 0.1
    field = look(mapper, later, np.arange(2, 14) / 10)
    assert (field.layer_at("support", np.array([1.0, 0])) < 0.1) == stays


def test_the_base_of_a_wall_is_no_drop_though_it_seems_a_little_low(mapper):
    def ground(x, y):
        return np.select([x < 1.525, x < 1.575, x < 1.7], [0, -0.02, 0.3], np.nan)

    field = look(mapper, ground, np.arange(4) / 10)
    assert field.layer_at("support", np.array([1.25, 0])) > 0.2


def test_floor_that_is_cut_off_under_the_body_does_not_sink_the_map():
    shared = SharedConfig(robot=RobotConfig(step_height=0.01, max_slope=0.05))
    mapper = TerrainMapper(TerrainConfig(track_movers=False), shared)
    random = np.random.default_rng(0)
    for step in range(40):
        look(mapper, lambda x, y: random.normal(0, 0.02, x.shape), [step / 10], at=step / 10)
    assert abs(mapper.height_drift) < 0.01


@pytest.mark.parametrize(("walked", "stays"), [(1.0, True), (5.0, False)])
def test_old_floor_makes_no_step_with_new_floor_that_drift_explains(mapper, walked, stays):
    def near_or_lower(x, y):
        return np.select([x < 1.2, x > 2], [0, -0.08], np.nan)

    look(mapper, lambda x, y: np.where(x < 2, 0, np.nan), [0, 0.1, 0.2])
    for step in range(round(walked / 0.5)):
        look(mapper, lambda x, y: np.where(x < 0.6, 0, np.nan), [1 + step], at=step % 2 / 2)
    field = look(mapper, near_or_lower, [20, 20.1, 20.2, 20.3])
    seam = np.array([1.95, 0])
    assert (field.layer_at("support", seam) < 0.1) == stays
    assert (field.layer_at("seen", seam) > 0) == stays
