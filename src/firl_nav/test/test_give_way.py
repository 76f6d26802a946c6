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
from firl_planner.failures import NoPathError
from firl_planner.obstruction import Barrier, Obstruction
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
        if isinstance(self.step, Exception):
            raise self.step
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
    lanes = -side * walk.among(person(4, 0.2 * side, -0.8, 0)).path.poses[:, 1]
    assert lanes.max() > 0.45
    assert lanes.min() > -0.01
    walk.among()
    assert walk.yielding
    assert walk.among().path is PATH
    assert not walk.yielding


def test_a_new_tracks_error_does_not_send_it_across_their_course(level):
    lanes = Walk(level).among(person(3.4, 0.2, -1, -0.14, sigma=0.22)).path.poses[:, 1]
    assert lanes.min() < -0.3
    assert lanes.max() < 0.01


def test_it_goes_round_someone_slow_where_there_is_room_and_keeps_to_that_way(level):
    walk = Walk(level)
    detour = walk.among(person(2.6, 0.1, 0, 0.05)).path
    assert detour.poses[:, 1].min() < -1
    assert detour.poses[-1] == pytest.approx(POSES[-1])
    assert np.hypot(*np.diff(detour.poses[:, :2], axis=0).T).max() < 0.101
    assert walk.among(person(2.6, -0.1, 0, 0.05), now=0.5).path is detour
    corridor = field_of(lambda x, y: np.where(np.abs(y) > 0.8, 2.0, 0.0))
    assert Walk(corridor).among(person(2.6, 0.1, 0, 0.05)).path is PATH


def test_it_keeps_off_the_whole_beat_of_someone_who_paces_across_its_way(level):
    walk = Walk(level)
    for now in np.arange(0, 4.6, 0.2):
        y = 1 - abs(now % 4 - 2)
        step = walk.among(person(2.5, y, 0, np.sign(2 - now % 4))._replace(stamp=now), now=now)
    level_with_it = np.abs(step.path.poses[:, 0] - 2.5) < 0.3
    assert np.abs(step.path.poses[level_with_it, 1]).min() > 1.6


def test_it_never_steps_aside_over_a_drop():
    field = field_of(lambda x, y: np.where(y < -0.45, -1.0, 0.0))
    path = Walk(field).among(person(4.5, 0.1, -0.6, 0)).path
    assert path.poses[:, 1].max() > 0.5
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


def test_it_does_not_enter_from_the_very_foot_of_a_flight_or_where_they_hide_the_rest():
    def flight(foot, seen=9.0):
        return field_of(
            lambda x, y: np.where(
                x < seen, 0.17 * np.clip(np.ceil((x - foot) / 0.28), 0, 10), np.nan
            )
        )

    assert Walk(flight(0.45)).among(person(3, 0, 0.5, 0)).path is None
    assert Walk(flight(1.2, seen=2.4)).among(person(4.2, 0, 0.5, 0)).path is None
    assert Walk(flight(-1.0)).among(person(1.7, 0, 0.5, 0)).path is PATH


def stop_at(walk, x, y=0.0):
    walk.among(person(x - 0.5, y, 0.5, 0))
    walk.among(person(x, y, 0, 0.05))


def test_it_waits_before_a_flight_on_which_someone_has_stopped():
    def height(x, y):
        standing = (np.abs(x - 3) < 0.15) & (np.abs(y - 0.7) < 0.2)
        return 0.17 * np.clip(np.ceil((x - 1.5) / 0.28), 0, 10) + 1.7 * standing

    walk = Walk(field_of(height))
    stop_at(walk, 3, 0.7)
    assert walk.among(now=20.0).path is None
    assert walk.among(now=31.0).path is PATH


def test_it_waits_half_a_minute_for_someone_who_has_stopped_in_the_only_way(level):
    blocked = Step(message="no path", blocked=True)
    field = field_of(lambda x, y: np.where(np.hypot(x - 3.5, y) < 0.2, 1.7, 0.0))
    walk = Walk(field, blocked)
    stop_at(walk, 3.5)
    walk.among(now=20.0)
    walk.among(now=31.0)
    assert walk.yielding
    walk.among(now=31.1)
    assert not walk.yielding

    for x, named in ((3.3, True), (1.0, False)):
        walk.step = NoPathError("no path", Obstruction(Barrier.WALL, (x, 0.0)))
        with pytest.raises(NoPathError) as refusal:
            walk.among(now=36.0)
        assert ("was moving" in str(refusal.value)) == named

    gone = Walk(level, blocked)
    stop_at(gone, 3.5)
    assert gone.among(now=5.0).message == "no path"
    ghost = Walk(field, blocked)
    ghost.among(person(3.5, 0, 0, 0.05))
    assert ghost.among(now=5.0).message == "no path"
