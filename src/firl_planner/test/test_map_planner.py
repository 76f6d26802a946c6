import math

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.robot import RobotConfig, SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.errors import InputError
from firl_planner import planner as planner_module
from firl_planner.config import PlannerConfig
from firl_planner.failures import GoalBlockedError, NoPathError, StartBlockedError
from firl_planner.lattice import planner as lattice_planner
from firl_planner.objective import measure
from firl_planner.offline import StoredMapPlanner
from firl_planner.planner import Planner
from firl_planner.refinement import refine
from firl_planner.timing import arrival_time
from firl_terrain.config import CostConfig


@pytest.fixture(scope="module")
def planner():
    return Planner(PlannerConfig(), SharedConfig())


def flat(x, y):
    return 0 * x


def wall(x, y):
    return (abs(x) < 0.1) & (y < 1.5)


def beam(x, y):
    return -1.0 * ((abs(x) < 1.5) & (abs(y) > 0.3))


def stairs_both_ways(x, y):
    """Four steps up, 1.2 m wide, to a landing of 2 × 2 m; four down; and a ditch on both sides."""
    steps = np.clip(4 - np.ceil((abs(x) - 1.0) / 0.28), 0, 4)
    on_top = abs(y) < np.where(abs(x) < 1.0, 1.0, 0.6)
    return np.where(steps == 0, 0.0, np.where(on_top, 0.17 * steps, -1.0))


def turned(angle, *poses):
    return se2.compose([0, 0, angle], poses)


def assert_sound(plan, field, start, goal):
    twists = se2.twists(plan.poses)
    assert np.array_equal(plan.poses[[0, -1]], [start, goal])
    assert np.hypot(twists[:, 0], twists[:, 1]).max() <= 0.1 + 1e-9
    assert np.abs(twists[:, 2]).max() <= 0.2 + 1e-9
    assert field.margin(se2.densify(plan.poses, 0.005, 0.01)).min() >= 0
    assert plan.time_s == pytest.approx(field.time_rate(plan.poses[:-1], twists).sum(), rel=0.03)


def test_on_open_ground_the_flow_connects_directly_in_the_least_time(planner, field_of):
    field = field_of(flat)
    start = (-1, -1, 2.0)
    goal = (1.5, 0.5, -0.5)
    plan = planner.plan(start, goal, field, "time")
    assert_sound(plan, field, start, goal)
    assert plan.solver == "flow+refine"
    least = planner.free_space.plan(start, goal, field.envelope).time_s
    assert plan.time_s == pytest.approx(least, rel=0.005)


@pytest.mark.parametrize("objective", ["time", "balanced"])
def test_a_wall_is_passed_with_margin_to_spare_and_the_same_way_twice(planner, field_of, objective):
    field = field_of(wall)
    start = (-2, 0, 0)
    goal = (2, 0, 0)
    plan = planner.plan(start, goal, field, objective)
    assert_sound(plan, field, start, goal)
    assert plan.solver.startswith("lattice") and plan.solver.endswith("+refine")
    assert field.margin(plan.poses).min() > 0.05
    assert np.array_equal(plan.poses, planner.plan(start, goal, field, objective).poses)


def test_balanced_gives_up_time_for_room(planner, field_of):
    field = field_of(wall)
    fast, calm = (planner.plan((-2, 0, 0), (2, 0, 0), field, o) for o in ("time", "balanced"))
    assert fast.time_s < calm.time_s
    assert field.margin(calm.poses).min() > field.margin(fast.poses).min() + 0.1


@pytest.mark.parametrize("angle", [0.0, 0.23, 0.61, math.pi / 4, 2.0])
def test_a_beam_is_walked_along_its_middle(planner, field_of, angle):
    field = field_of(beam, angle)
    start, goal = turned(angle, (-2.6, 0.8, 1), (2.6, -0.73, 2.2))
    plan = planner.plan(start, goal, field)
    assert_sound(plan, field, start, goal)
    x, y, _ = turned(-angle, *plan.poses).T
    assert np.abs(y[abs(x) < 1.2]).max() < 0.05


@pytest.mark.parametrize("angle", [0.0, 0.3, 0.9, 2.7])
def test_stairs_are_faced_upward_with_a_turn_on_the_landing(planner, field_of, angle):
    field = field_of(stairs_both_ways, angle, half_side=4.5)
    start, goal = turned(angle, (-3.2, 0.5, 1.0), (3.2, 0.0, 0.07))
    plan = planner.plan(start, goal, field)
    assert_sound(plan, field, start, goal)
    x, _, yaw = turned(-angle, *plan.poses).T
    askew = se2.wrap(yaw - math.pi * (x > 0))[(abs(x) > 1.0) & (abs(x) < 1.9)]
    assert np.degrees(np.abs(askew)).max() < 8


@pytest.mark.parametrize("seed", range(6))
def test_the_corridor_answers_in_clutter_as_well_as_the_whole_lattice(
    planner, field_of, monkeypatch, seed
):
    posts = np.random.default_rng(seed).uniform([-1.3, -3], [1.3, 3], (6, 2))
    field = field_of(
        lambda x, y: sum(np.hypot(x - a, y - b) < 0.12 for a, b in [*posts, (0, 0)]) > 0
    )
    ends = (-2.8, 0.04, 1.0), (2.8, 0.0, -2.0)
    with monkeypatch.context() as patch:
        patch.delattr(lattice_planner, "_Router")
        quick = planner.plan(*ends, field)
    assert_sound(quick, field, *ends)
    monkeypatch.setattr(lattice_planner, "corridor_route", lambda *_: None)
    assert quick.cost < 1.04 * planner.plan(*ends, field).cost


@pytest.mark.parametrize("offset", [0.0, 0.05, 0.1, 0.15])
def test_a_tight_door_between_coarse_cells_is_not_gone_round(planner, field_of, offset):
    field = field_of(lambda x, y: (abs(x) < 0.1) & (abs(y - 1 - offset) > 0.36) & (y > -2.5))
    plan = planner.plan((-2.5, -0.4, 0), (2.5, 0, 0), field, "time")
    assert plan.poses[:, 1].max() > 0.9


@pytest.mark.parametrize(("half_length", "most_cells"), [(0.0, 60_000), (6.0, 500_000)])
def test_on_a_large_map_a_plan_builds_only_the_field_that_it_needs(half_length, most_cells):
    y, x = 0.05 * np.mgrid[-400:400, -400:400]
    height = 1.0 * ((abs(x) < 0.1) & (abs(y) < half_length))
    terrain = TerrainMap.from_layers(0.0, 0.05, (-20, -20), height=height)
    shared = SharedConfig()
    envelope = limits_envelope(shared.robot.limits)
    stored = StoredMapPlanner(PlannerConfig(), CostConfig(), shared, envelope, terrain)
    plan = stored.plan((-1, 0, 0), (1, 0, 0))
    assert abs(plan.poses[:, 1]).max() == pytest.approx(half_length, abs=1.0)
    assert stored.cells_built < most_cells


def test_refinement_straightens_a_crooked_path(planner, field_of):
    crooked = np.array([[-2, 0, 0], [-1, 0.6, 0.8], [0.5, -0.5, -1], [2, 0, 0.0]])
    problem = planner.problem(field_of(flat), crooked[0], "time")
    assert measure(problem, refine(problem, crooked)).times[-1] == pytest.approx(4.0, rel=0.002)


def test_a_refinement_that_is_blocked_is_dropped_and_solver_says_so(planner, field_of, monkeypatch):
    monkeypatch.setattr(planner_module, "refine", lambda problem, poses, spacings: poses[[0, -1]])
    field = field_of(wall)
    start = (-2, 0, 0)
    goal = (2, 0, 0)
    plan = planner.plan(start, goal, field)
    assert_sound(plan, field, start, goal)
    assert "refine" not in plan.solver


@pytest.mark.parametrize(
    ("ground", "start", "goal"),
    [
        (wall, (-0.33, 0, math.pi / 2), (-2, 0, 0)),
        (beam, (0, 0.11, 0), (2.6, 0, 0)),
        (stairs_both_ways, (-1.4, 0, 0.4), (0, 0, 0)),
        (stairs_both_ways, (0.66, 0, 0), (3, 0, math.pi)),
    ],
)
def test_a_start_just_past_a_limit_is_led_out_and_no_deeper(planner, field_of, ground, start, goal):
    field = field_of(ground)
    plan = planner.plan(start, goal, field)
    margins = field.margin(se2.densify(plan.poses, 0.01, 0.02))
    assert margins[0] < 0
    assert margins.min() >= margins[0] - 0.011
    assert margins[len(margins) // 2 :].min() >= 0


def ring(x, y):
    return abs(np.hypot(x - 2, y) - 1.2) < 0.1


def elbow(x, y):
    """Two corridors, in either of which the body fits, but not round the corner between them."""
    corridor = ((abs(y) < 0.35) & (x < 2.35)) | ((abs(x - 2) < 0.35) & (y > 0) & (y < 3))
    return (x > 0) & ~corridor


@pytest.mark.parametrize(
    ("ground", "start", "goal", "error", "words"),
    [
        (wall, (-2, 0, 0), (0.3, 0, 0), GoalBlockedError, "obstacle"),
        (beam, (-2.6, 0, 0), (0, 0.25, 0), GoalBlockedError, "drop"),
        (stairs_both_ways, (0, 0, 0), (1.4, 0, 0), GoalBlockedError, "stairs"),
        (wall, (0.1, 0, 0), (2, 0, 0), StartBlockedError, "obstacle"),
        (lambda x, y: 0.7 * np.clip(x, 0, 4), (2, 0, 0), (-2, 0, 0), StartBlockedError, "steep"),
        (ring, (-2, 0, 0), (2, 0, 0), NoPathError, "goal is shut in"),
        (elbow, (-2, 0, 0), (2, 2, math.pi / 2), NoPathError, "no path"),
        (flat, (0, 0, 0), (math.nan, 0, 0), InputError, "finite"),
        (flat, (0, 0, 0), (500, 0, 0), InputError, "max_distance"),
    ],
)
def test_each_failure_names_its_cause(planner, field_of, ground, start, goal, error, words):
    with pytest.raises(error, match=words):
        planner.plan(start, goal, field_of(ground))


def test_a_goal_that_is_shut_in_is_found_out_long_before_the_budget_ends(field_of):
    def narrow_landing(x, y):
        """Stairs, then a deck that is too narrow to turn round on."""
        steps = np.clip(np.ceil(x / 0.28), 0, 4)
        return np.where((abs(y) < 0.36) & (x < 4), 0.17 * steps, 0)

    field = field_of(narrow_landing, half_side=8.0)
    planner = Planner(PlannerConfig(max_expansions=70_000), SharedConfig())
    assert planner.plan((-3, 0, 0), (3, 0, 0), field).time_s > 0
    with pytest.raises(NoPathError, match="no room to pass or turn"):
        planner.plan((-3, 0, 0), (3, 0, math.pi), field)


@pytest.mark.parametrize("goal", [(-2, 0, 0), (-2, 0, 1), (-1.999, 0, 0), (40, -20, 7.0)])
def test_goals_at_the_start_and_far_off_the_map(planner, field_of, goal):
    field = field_of(wall, sealed=False)
    assert_sound(planner.plan((-2, 0, 0), goal, field), field, (-2, 0, 0), goal)


@pytest.mark.parametrize(
    ("end", "gauge_time", "twist", "seconds"),
    [
        ((6, 0, 0), 6, None, 6 + 1 / 2),
        ((6, 0, 0), 6, (1, 0, 0), 6 + 1 / 4),
        ((6, 0, 0), 6, (-1, 0, 0), 6 + 1 / 2),
        ((0.125, 0, 0), 0.125, None, 2 * math.sqrt(0.125 / 2)),
        ((0, 0, 3), 3, None, 3 + 1 / 4),
    ],
)
def test_arrival_time_is_the_trapezoids(end, gauge_time, twist, seconds):
    robot = RobotConfig(acceleration=2.0, yaw_acceleration=4.0, lag=0.2)
    poses = np.linspace((0, 0, 0), end, 31)
    times = np.linspace(0, gauge_time, 31)
    found = arrival_time(poses, times, robot, None if twist is None else np.array(twist, float))
    assert found == pytest.approx(seconds + 0.2)


def test_a_replan_searches_only_a_way_that_the_kept_path_does_not_take(
    planner, field_of, monkeypatch
):
    start = (-2.5, 0, 0)
    goal = (2.5, 0, 0)
    round_the_end = planner.plan(start, goal, field_of(wall))
    field = field_of(lambda x, y: wall(x, y) & (y > -0.4))  # a shorter way has opened
    kept = planner.repair(round_the_end.poses, field, round_the_end.solver)
    better = planner.plan(start, goal, field, to_beat=0.92 * kept.cost, kept=kept.poses)
    assert better.poses[:, 1].min() < -0.6

    monkeypatch.delattr(lattice_planner, "corridor_route")
    with pytest.raises(NoPathError, match="no other way"):
        planner.plan(start, goal, field, to_beat=0.99 * better.cost, kept=better.poses)


def test_refining_a_path_over_very_dear_ground_flings_no_knot_far_away(planner, field_of):
    def unseen_climb(x, y):
        return np.where((abs(x) < 1) | (abs(y) > 1), np.nan, 2.0 * (x > 0))

    field = field_of(unseen_climb, sealed=False, shared=SharedConfig(risk_alpha=0.01))
    random = np.random.default_rng(0)
    furthest = 0.0
    for _ in range(100):
        poses = random.uniform(-3, 3, (3, 3))
        knots = refine(planner.problem(field, poses[0]), poses, (0.3,))
        furthest = max(furthest, np.abs(knots[:, :2]).max())
    assert furthest < 16
