"""The generator, its check of passability, and goals that name a storey."""

import math

import numpy as np
import pytest

from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.run.summary import Truth, judge
from firl_sim.sim_run import SimRun, goal_z_in
from firl_sim.worlds.buildings.generator import FAMILIES, family_of, generate
from firl_sim.worlds.buildings.passability import GENEROUS, SLIM, shortest_way
from firl_sim.worlds.world import World

DECK = {"type": "block", "at": (-1, 0), "length": 3, "width": 3, "top": 1.36, "bottom": 1.2}
FLIGHT = {"type": "stairs", "at": (3.96, 0), "heading": math.pi, "width": 1.2, "steps": 7}


def world(*pieces, **ends):
    return World.model_validate({"goal": (1, 0, math.pi), "start_z": 0, "pieces": pieces} | ends)


def test_one_in_ten_has_no_way_and_every_family_has_such():
    assert {family_of(seed) for seed in range(1009, 1089, 10)} == set(FAMILIES)
    assert [generate(seed).passable for seed in (8, 9)] == [True, False]
    assert generate(3).world.model_dump() == generate(3).world.model_dump()


@pytest.mark.parametrize("seed", range(8))
def test_each_family_has_a_way_that_is_no_shorter_than_the_straight_line(seed):
    building = generate(seed)
    assert math.hypot(*building.world.goal[:2]) - 0.1 < building.way_length < 100


@pytest.mark.parametrize(
    ("door", "generous", "slim"), [(1.0, True, True), (0.6, False, True), (0.2, False, False)]
)
def test_a_doorway_passes_the_discs_that_fit(door, generous, slim):
    side = {"type": "block", "length": 3, "width": 0.04, "top": 2}
    across = side | {"heading": math.pi / 2}
    cage = [side | {"at": (2, y)} for y in (-1.5, 1.5)] + [across | {"at": (5, -1.5)}]
    cage += [across | {"at": (2, y), "length": 1.5 - door / 2} for y in (-1.5, door / 2)]
    ways = [shortest_way(world(*cage, goal=(3.5, 0, 0)), disc) for disc in (GENEROUS, SLIM)]
    assert list(map(math.isfinite, ways)) == [generous, slim]


def test_a_deck_is_reached_only_by_its_stairs():
    assert shortest_way(world(DECK, goal_z=0), GENEROUS) == pytest.approx(1, abs=0.06)
    assert shortest_way(world(DECK, goal_z=1.36), SLIM) == math.inf
    assert 6 < shortest_way(world(DECK, FLIGHT, goal_z=1.36), GENEROUS) < 9


def test_goal_z_picks_a_surface_of_the_world():
    decked = world(DECK, goal_z=1.3)
    assert goal_z_in(decked, None, None) == pytest.approx(1.36)
    assert goal_z_in(decked, None, 0.2) == pytest.approx(0)
    assert goal_z_in(decked, np.array([9.0, 0, 0]), None) is None
    with pytest.raises(InputError, match=r"goal_z is 3, but the ground at the goal is at: 0, 1.36"):
        goal_z_in(decked, None, 3.0)


@pytest.mark.parametrize(("goal_z", "outcome"), [(None, "reached"), (0, "reached"), (2, "missed")])
def test_the_summary_judges_the_storey_on_the_true_ground(goal_z, outcome):
    truth = Truth(np.zeros(3), 0.0, drift=np.array([0, 0, 2.0, 0]))
    assert judge(truth, np.zeros(3), "", "", goal_z=goal_z)["outcome"] == outcome


def test_standing_under_the_goal_is_no_arrival():
    under = world(DECK, goal=(0, 0, 0))
    assert SimRun(FirlConfig(), under, 0).run(time_limit=1).outcome == "reached"
    above = load_config(None, ["sim.goal_z=1.36"])
    assert SimRun(above, under, 0).run(time_limit=1).outcome == "timeout"


def test_the_robot_comes_out_from_under_a_deck_and_finds_its_stairs():
    sides = [{"type": "block", "at": (-1, y), "length": 8, "width": 0.1, "top": 3} for y in (-2, 1)]
    ends = {"start": (1.5, -1.2, 0), "goal": (1, 0, math.pi), "goal_z": 1.36}
    summary = SimRun(FirlConfig(), world(DECK, FLIGHT, *sides, **ends), 0).run(time_limit=60)
    assert (summary.outcome, summary.final_pose[2]) == ("reached", pytest.approx(1.36))
