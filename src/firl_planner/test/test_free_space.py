import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from firl_geometry import se2
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_planner.flow.family import EnvelopeShape, nearest_member
from firl_planner.flow.model import MODELS
from firl_planner.free_space import FreeSpacePlanner, plan_from_seeds

SPOT = Envelope.randers(1.2, 0.5, 0.4, 1.2)
ORIGIN = np.zeros(3)


@pytest.fixture(scope="module")
def planner():
    return FreeSpacePlanner()


def length(poses, envelope):
    return envelope.gauge(se2.twists(poses)).sum()


def random_queries(count, seed):
    """Envelopes of both shapes, some faster backwards, and goals from 2 cm to 20 m away."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        speeds = rng.uniform((0.5, 0.3, 0.15, 0.5), (1.5, 1.0, 0.6, 1.6))
        envelope = (
            Envelope.pnorm(*speeds, 1.5 + index % 5) if index % 3 else Envelope.randers(*speeds)
        )
        distance = 0.02 * 1000 ** rng.random()
        bearing, turn = rng.uniform(-math.pi, math.pi, 2)
        start = rng.uniform(-3, 3, 3)
        offset = (distance * math.cos(bearing), distance * math.sin(bearing), turn)
        yield start, se2.compose(start, offset), envelope


def test_plans_end_at_the_goal_and_match_a_wide_search(planner):
    for start, goal, envelope in random_queries(60, seed=1):
        path = planner.plan(start, goal, envelope)
        assert path.solver in ("flow+refine", "flow+seeds+refine")
        assert_array_equal(path.poses[[0, -1]], [start, goal])
        assert path.time_s == pytest.approx(length(path.poses, envelope))
        assert path.time_s <= 1.005 * plan_from_seeds(start, goal, envelope, 24).time_s


def test_the_flow_alone_is_near_optimal_and_knows_the_time_to_go(planner):
    ratios = []
    predictions = []
    for start, goal, envelope in random_queries(60, seed=2):
        least = planner.plan(start, goal, envelope).time_s
        paths = planner.propose(start, goal, envelope)
        times = [length(path, envelope) for path in paths]
        assert times == sorted(times)
        assert all(np.array_equal(path[[0, -1]], [start, goal]) for path in paths)
        ratios.append(times[0] / least)
        predictions.append(
            planner.flow.propose(se2.between(start, goal), envelope).time_to_go / least
        )
    assert np.mean(ratios) < 1.01 and max(ratios) < 1.03
    errors = np.abs(np.array(predictions) - 1)
    assert errors.mean() < 0.025 and errors.max() < 0.1


def test_there_and_back_take_different_times_and_routes(planner):
    ahead = np.array([6.0, 0.0, 0.0])
    there = planner.plan(ORIGIN, ahead, SPOT)
    back = planner.plan(ahead, ORIGIN, SPOT)
    assert there.time_s == pytest.approx(5.0) and np.abs(there.poses[:, 1:]).max() < 1e-9
    assert there.time_s < back.time_s < 0.8 * 6 / 0.5
    assert np.abs(back.poses[:, 2]).max() > 2.5
    assert planner.plan(ORIGIN, (-0.5, 0, 0), SPOT).time_s == pytest.approx(1.0)


def test_least_times_obey_the_triangle_inequality(planner):
    poses = np.random.default_rng(3).uniform(-3, 3, (7, 3))
    times = np.array([[planner.plan(a, b, SPOT).time_s for b in poses] for a in poses])
    assert_array_equal(np.diag(times), 0)
    assert (times <= 1.001 * (times[:, :, None] + times).min(axis=1)).all()


def test_across_the_cut_locus_the_flow_offers_both_routes_and_not_their_mean(planner):
    """Backing up is best to a near goal behind, and turning round to a far one."""
    offered = []
    for distance in np.linspace(1, 6, 101):
        goal = (-distance, 0.2, 0)
        paths = planner.propose(ORIGIN, goal, SPOT)
        assert length(paths[0], SPOT) < 1.02 * plan_from_seeds(ORIGIN, goal, SPOT).time_s
        solver = "flow+seeds+refine" if len(paths) > 1 else "flow+refine"
        assert planner.plan(ORIGIN, goal, SPOT).solver == solver
        offered.append({"turn" if np.abs(path[:, 2]).max() > 1.5 else "back" for path in paths})
    assert offered[0] == {"back"} and offered[-1] == {"turn"} and {"back", "turn"} in offered


@pytest.mark.parametrize("shape", [EnvelopeShape(0.4, 0.3, 2, 1), EnvelopeShape(0.2, 1.2, 5, 0.4)])
def test_a_family_member_is_recognised_at_any_scale(shape):
    member = nearest_member(shape.envelope().scaled([0.7, 0.7, 1.9]))
    assert_allclose(member.shape, shape)
    assert member.misfit == pytest.approx(1)


def test_a_skewed_envelope_is_refined_on_its_true_gauge(planner):
    rng = np.random.default_rng(4)
    skewed = Envelope(SPOT.rows + rng.normal(0, 0.1, (6, 3)), 3, SPOT.drift + [0.1, 0.1, -0.05])
    for goal in rng.uniform(-3, 3, (10, 3)):
        path = planner.plan(ORIGIN, goal, skewed)
        assert path.solver == "flow+seeds+refine"
        assert path.time_s == pytest.approx(length(path.poses, skewed))
        assert path.time_s <= 1.005 * plan_from_seeds(ORIGIN, goal, skewed, 24).time_s


@pytest.mark.parametrize(
    ("goal", "envelope", "seconds"),
    [
        ((600, 0, 0), SPOT, 500),
        ((0, 1e-4, 0), SPOT, 2.5e-4),
        ((2, 0, 0), Envelope.randers(1, 1, 0.01, 1), 2),
    ],
)
def test_outside_its_range_the_flow_is_not_used(planner, goal, envelope, seconds):
    path = planner.plan(ORIGIN, goal, envelope)
    assert path.solver == "seeds+refine" and path.time_s == pytest.approx(seconds, rel=1e-3)
    assert_array_equal(planner.propose(ORIGIN, goal, envelope), [path.poses])


def test_at_the_goal_there_is_nothing_to_solve(planner):
    path = planner.plan((1, 2, 3), (1, 2, 3 - math.tau), SPOT)
    assert path.solver == "none" and path.time_s == pytest.approx(0) and len(path.poses) == 2


@pytest.mark.parametrize("goal", [(math.nan, 0, 0), (0, 0, math.inf), (1, 2), (1e9, 0, 0)])
def test_a_bad_goal_is_refused(planner, goal):
    with pytest.raises(InputError, match="goal"):
        planner.plan(ORIGIN, goal, SPOT)


def test_another_kind_of_model_is_refused():
    with pytest.raises(InputError, match="channel model"):
        FreeSpacePlanner(MODELS / "channel.onnx")
