from dataclasses import replace

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.movers import Mover
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_nav.behavior import Inputs, Step
from firl_nav.give_way import GiveWay
from firl_policy.safety.guard import GuardConfig
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

SHARED = SharedConfig()
STANDING = BodyState(0.0, np.array([0, 0, 0.52]), np.array([0, 0, 0, 1.0]), np.zeros(3))
POSES = se2.densify(np.array([[0, 0, 0], [6, 0, 0.0]]), 0.1, 0.2)
PATH = TimedPath(0.0, POSES, POSES[:, 0].copy())


def field_of(height):
    x, y = np.meshgrid(np.arange(-3, 7, 0.05), np.arange(-3, 3, 0.05))
    terrain = build_terrain_map(0.0, 0.05, (-3, -3), SHARED.robot, height(x, y))
    return CostMapper(CostConfig(), SHARED).build(terrain, limits_envelope(SHARED.robot.limits))


@pytest.fixture(scope="module")
def level():
    return field_of(lambda x, y: 0.0 * x)


def person(x, y, vx, vy, sigma=0.1):
    return Mover(1, 0.0, x, y, 0.0, np.arctan2(vy, vx), 0.3, 0.5, 1.7, vx, vy, sigma)


class Walk:
    """A behaviour that always has the same step, inside `GiveWay`."""

    behavior = None

    def __init__(self, field, step=None, shared=SHARED):
        self.field = field
        self.step = step or Step(PATH)
        self.outer = GiveWay(self, lambda: shared, GuardConfig().separation(shared.robot))

    def update(self, inputs):
        self.yielding = inputs.yielding
        return self.step

    def among(self, *movers, now=0.0):
        field = replace(self.field, movers=movers)
        return self.outer.update(Inputs(now, STANDING, field, TransformBuffer()))


@pytest.mark.parametrize("mover", [person(3, 0, 1, 0), person(3, 2, -1, 0), person(3, 0, 0, 1)])
def test_it_keeps_its_path_if_nobody_will_come_near(level, mover):
    assert Walk(level).among(mover).path is PATH


@pytest.mark.parametrize("side", [-1, 1])
def test_it_steps_to_the_free_side_of_someone_who_comes_head_on(level, side):
    walk = Walk(level)
    end = walk.among(person(4, 0.2 * side, -0.8, 0)).path.poses[-1]
    assert -side * end[1] > 0.45
    walk.among()
    assert walk.yielding
    assert walk.among().path is PATH
    assert not walk.yielding


def test_it_never_steps_aside_over_a_drop():
    field = field_of(lambda x, y: np.where(y < -0.45, -1.0, 0.0))
    path = Walk(field).among(person(4.5, 0.1, -0.6, 0)).path
    assert path.poses[-1, 1] > 0.5
    assert field.margin(path.poses).min() > 0


def test_a_cautious_robot_gives_way_to_an_uncertain_mover_that_a_neutral_one_passes(level):
    mover = person(4, 0.95, -1, 0, sigma=0.2)
    assert Walk(level, shared=SharedConfig(risk_alpha=1)).among(mover).path is PATH
    assert Walk(level, shared=SharedConfig(risk_alpha=0.05)).among(mover).path is not PATH


@pytest.mark.parametrize(
    "height",
    [
        lambda x, y: 0.17 * np.clip(np.ceil((x - 1.5) / 0.28), 0, 10),
        lambda x, y: np.where((x > 1.5) & (np.abs(y) > 0.35), -1.0, 0.0),
    ],
    ids=["flight", "beam"],
)
def test_it_does_not_follow_someone_onto_a_flight_or_a_beam(height):
    field = field_of(height)
    assert Walk(field).among(person(3.8, 0, 0.5, 0)).path is None
    assert Walk(field).among(person(3.8, 2.5, 0.5, 0)).path is PATH


def test_it_waits_half_a_minute_for_someone_who_has_stopped_in_the_only_way(level):
    walk = Walk(level, Step(message="no path", blocked=True))
    walk.among(person(3.5, 0, 0, 0.05))
    walk.among(now=20.0)
    walk.among(now=31.0)
    assert walk.yielding
    walk.among(now=31.1)
    assert not walk.yielding
