"""A refusal comes quickly, only when there is no way, and says what blocks it."""

import math
from dataclasses import replace

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_planner.config import PlannerConfig
from firl_planner.failures import GoalBlockedError, NoPathError
from firl_planner.lattice import planner as lattice_planner
from firl_planner.lattice.search import Search
from firl_planner.objective import measure
from firl_planner.obstruction import Barrier
from firl_planner.planner import Planner
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper

START = (-2.5, 0, 0)
GOAL = (2.5, 0, 0)


@pytest.fixture(scope="module")
def planner():
    return Planner(PlannerConfig(), SharedConfig())


def refusal(planner, field, start=START, goal=GOAL):
    with pytest.raises(NoPathError) as caught:
        planner.plan(start, goal, field)
    assert str(caught.value) == f"no path: {caught.value.obstruction}"
    return caught.value.obstruction


def corridor(floor):
    return lambda x, y: np.select([abs(y) > 1.1, abs(y) > 1], [np.nan, 1.5], floor(x, y))


def across(width, height):
    return lambda x, y: np.where((x > 0) & (x < width), height, 0.0)


@pytest.mark.parametrize(
    ("floor", "barrier", "size", "words"),
    [
        (across(0.25, 0.25), Barrier.STEP, 0.25, "0.25 m high"),
        (across(0.1, 1.5), Barrier.WALL, None, "wall"),
        (across(0.3, -1.0), Barrier.GAP, 0.3, "robot.max_gap is 0.15"),
        (across(9.0, -0.5), Barrier.DROP, None, "drop"),
        (across(0.6, math.nan), Barrier.NO_RETURN, None, "no return"),
        (lambda x, y: 0.6 * np.clip(x, 0, 1.5), Barrier.SLOPE, 0.54, "robot.max_slope"),
        (lambda x, y: across(0.3, 1.5)(x, y) * (abs(y) > 0.2), Barrier.NARROW_PASSAGE, 0.4, "wide"),
        (lambda x, y: -across(1.5, 1)(x, y) * (abs(y) > 0.15), Barrier.NARROW_SUPPORT, 0.3, "wide"),
    ],
)
def test_each_barrier_is_named_placed_and_measured(planner, field_of, floor, barrier, size, words):
    found = refusal(planner, field_of(corridor(floor)))
    assert found.barrier is barrier
    assert found.size == pytest.approx(size, abs=0.06)
    assert abs(found.position[0]) < 0.35 and abs(found.position[1]) < 1
    assert words in str(found)


@pytest.mark.parametrize(("sign", "end"), [(1, "goal"), (-1, "start")])
def test_a_sealed_cage_says_which_end_is_in_it(planner, field_of, sign, end):
    field = field_of(lambda x, y: abs(np.hypot(x - 2.5 * sign, y) - 1.1) < 0.1, sealed=False)
    found = refusal(planner, field)
    assert (found.barrier, found.shut_in) == (Barrier.WALL, end)


def test_a_step_on_the_way_is_blamed_and_not_a_chink_behind_the_robot(planner, field_of):
    def room(x, y):
        back = (x < -3.4) & (abs(y) > 0.2)
        inside = np.where(back, 1.5, 0.35 * (x > 0))
        return np.where((x < -3.6) | (x > 3.2), np.nan, corridor(lambda *_: inside)(x, y))

    found = refusal(planner, field_of(room, half_side=6.0, sealed=False))
    assert found.barrier is Barrier.STEP and abs(found.position[0]) < 0.2


def test_ground_that_was_never_in_view_is_not_taken_for_a_hole(planner, field_of):
    field = field_of(lambda x, y: np.where(abs(x) < 1.7, np.nan, 0))
    assert refusal(planner, field).barrier is Barrier.UNSEEN


@pytest.mark.parametrize(("height", "barrier"), [(0.31, Barrier.STEP), (-0.31, Barrier.DROP)])
def test_a_chink_that_noise_leaves_in_an_edge_is_no_passage(planner, field_of, height, barrier):
    field = field_of(corridor(across(9.0, height)))
    chinked = replace(field, layers=field.layers.copy())
    north = field.origin[1] + 0.05 * np.arange(field.layers.shape[0])
    support = chinked.layer("support")
    support[abs(north) < 0.1] = np.maximum(support[abs(north) < 0.1], 0.005)
    found = refusal(planner, chinked)
    assert found.barrier is barrier and abs(found.position[0]) < 0.2


@pytest.mark.parametrize("share", [0.35, 0.45, 0.6])
@pytest.mark.parametrize("angle", [0.0, 0.4])
def test_a_sill_whose_edge_is_mapped_halfway_up_is_still_a_step(planner, field_of, share, angle):
    def sill(x, y):
        return across(0.4, 0.35)(x, y) + across(0.05, 0.35 * share)(x + 0.05, y)

    ends = [(x * math.cos(angle), x * math.sin(angle), angle) for x in (-2.5, 2.5)]
    found = refusal(planner, field_of(corridor(sill), angle), *ends)
    assert (found.barrier, found.size) == (Barrier.STEP, pytest.approx(0.35, abs=0.03))


def test_a_wall_nearby_does_not_make_a_beam_a_passage(planner, field_of):
    def beam(x, y):
        return np.where(y > 0.55, 1.5, -across(1.5, 1)(x, y) * (abs(y) > 0.15))

    assert refusal(planner, field_of(corridor(beam))).barrier is Barrier.NARROW_SUPPORT


def test_a_strip_of_seen_ground_by_the_feet_is_no_beam(planner, field_of):
    field = field_of(
        corridor(lambda x, y: np.where((abs(x + 1.7) < 0.2) & (abs(y) > 0.12), np.nan, 0))
    )
    assert refusal(planner, field).barrier is Barrier.UNSEEN


def square(height, half=0.3, x0=GOAL[0]):
    return lambda x, y: np.where((abs(x - x0) < half) & (abs(y) < half), height, 0.0)


@pytest.mark.parametrize(
    ("floor", "barrier"),
    [
        (square(0.9), Barrier.WALL),
        (
            lambda x, y: np.where(square(1, x0=2.6)(x, y), np.nan, square(0.9, 0.4)(x, y)),
            Barrier.WALL,
        ),
        (square(-0.5, 0.45), Barrier.DROP),
        (lambda x, y: -1.0 * (x > 2.4), Barrier.DROP),
        (lambda x, y: -1.0 * ((x > 1) & (abs(y) > 0.15)), Barrier.DROP),
        (square(np.nan, 0.45), Barrier.NO_RETURN),
    ],
    ids=["crate", "crate with its top unseen", "pit", "cliff", "beam", "dark floor"],
)
def test_a_blocked_goal_names_what_lies_there(planner, field_of, floor, barrier):
    with pytest.raises(GoalBlockedError) as caught:
        planner.plan(START, GOAL, field_of(floor))
    assert caught.value.obstruction.barrier is barrier


def test_stairs_that_the_operator_forbids_are_named(planner):
    x = np.arange(-4, 4, 0.05)
    height = np.tile(0.17 * np.clip(np.floor(x / 0.28), 0, 4), (60, 1))
    terrain = TerrainMap.from_layers(0.0, 0.05, (-4, -1.5), height=height).sealed()
    shared = SharedConfig()
    mapper = CostMapper(CostConfig(refuse=("stairs",)), shared)
    field = mapper.build(terrain, limits_envelope(shared.robot.limits))
    found = refusal(planner, field)
    assert (found.barrier, found.setting) == (Barrier.FORBIDDEN, "cost.refuse")
    with pytest.raises(GoalBlockedError) as caught:
        planner.plan(START, (0.6, 0, 0), field)
    assert caught.value.obstruction.barrier is Barrier.FORBIDDEN


def test_a_hopeless_search_between_two_yards_ends_early(planner, field_of, monkeypatch):
    def dogleg(x, y):
        """Each of three corridors is wide enough, but the body gets round neither corner."""
        middle = (abs(x) < 0.33) & (abs(y) < 1.33)
        legs = (abs(y + 1) < 0.33) & (x < 0) | (abs(y - 1) < 0.33) & (x > 0)
        return (abs(x) < 1.5) & ~(middle | legs)

    expansions = []
    run = Search.run

    def counted(search, *arguments):
        before = search.expansions
        outcome = run(search, *arguments)
        expansions.append(search.expansions - before)
        return outcome

    monkeypatch.setattr(Search, "run", counted)
    found = refusal(planner, field_of(dogleg, half_side=12.0))
    assert found.barrier is Barrier.NO_ROOM and abs(found.position[0]) < 1.6
    assert sum(expansions) < 500_000  # with the finer search; each yard has a million nodes


@pytest.mark.parametrize("x", [-1.05, 0.05, 0.95])
def test_a_dip_that_the_search_steps_over_is_gone_round(planner, field_of, monkeypatch, x):
    field = field_of(lambda x, y: 0 * x)
    dipped = replace(field, layers=field.layers.copy())
    east, north = (field.origin[k] + 0.05 * np.arange(field.layers.shape[k]) for k in (0, 1))
    dipped.layer("support")[np.ix_(abs(north) < 0.5, abs(east - x) < 0.025)] = -0.3
    failed = []

    def checked(*arguments):
        totals = measure(*arguments)
        failed.append(totals.blocked_at is not None)
        return totals

    monkeypatch.setattr(lattice_planner, "measure", checked)
    plan = planner.plan(START, GOAL, dipped)
    assert failed[0] and not failed[-1]
    assert measure(planner.problem(dipped, plan.poses[0]), plan.poses).blocked_at is None


def wall_from_the_border(end):
    """A survey of 24 × 30 m. A wall runs from its south border up to y = `end`."""
    y, x = np.mgrid[0:30:0.05, -12:12:0.05]
    height = 1.5 * ((abs(x) < 0.1) & (y < end))
    terrain = TerrainMap.from_layers(0.0, 0.05, (-12, 0), height=height).sealed()
    shared = SharedConfig()
    return CostMapper(CostConfig(), shared).build(terrain, limits_envelope(shared.robot.limits))


def test_the_long_way_round_a_wall_that_meets_the_border_of_a_survey_is_found_and_is_direct():
    planner = Planner(PlannerConfig(objective="time", max_expansions=100_000), SharedConfig())
    plan = planner.plan((-1.5, 5, 0), (1.7, 5, 0), wall_from_the_border(25))
    assert plan.poses[:, 1].max() > 25
    assert np.abs(plan.poses[:, 0]).max() < 2.5


def test_a_way_beyond_the_longest_detour_is_not_called_an_enclosure():
    planner = Planner(PlannerConfig(max_detour=10), SharedConfig())
    with pytest.raises(NoPathError, match=r"within planner.max_detour \(10 m\)") as caught:
        planner.plan((-1.5, 5, 0), (1.7, 5, 0), wall_from_the_border(25))
    assert caught.value.obstruction.shut_in is None


def test_a_patch_that_was_never_seen_is_not_blamed_on_the_operator(planner):
    y, x = np.mgrid[-3:3:0.05, -4:5:0.05]
    unseen = (abs(x - 2.8) < 0.06) & (abs(y - 0.17) < 0.06)
    height = np.where(unseen, np.nan, 0.0)
    terrain = TerrainMap.from_layers(0.0, 0.05, (-4, -3), height=height, void=1.0 * unseen)
    shared = SharedConfig()
    mapper = CostMapper(CostConfig(refuse=("gaps",)), shared)
    with pytest.raises(GoalBlockedError) as caught:
        planner.plan(START, GOAL, mapper.build(terrain, limits_envelope(shared.robot.limits)))
    assert caught.value.obstruction.barrier is Barrier.NO_RETURN
