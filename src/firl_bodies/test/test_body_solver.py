import math

import numpy as np
import pytest

from firl_bodies import envelopes
from firl_bodies.ends import OutOfReachError
from firl_bodies.solver import shortest
from firl_bodies.space import Space, Target
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_planner.failures import NoPathError, StartBlockedError
from firl_planner.free_space import plan_from_seeds

PLANE = envelopes.ellipsoid([1, 1])
BOAT = envelopes.ellipsoid([1, 1], lambda q: np.exp(-(q[..., 1:] ** 2)) * [0.8, 0])
ISLAND = Space(clearance=lambda q: np.hypot(*q.T) - 1)


def walls(*boxes):
    """Each is a centre and half sizes."""
    centres, halves = np.array(boxes, float).swapaxes(0, 1)
    return lambda q: (np.abs(q[:, None] - centres) - halves).max(axis=-1)


@pytest.mark.parametrize("size", [1, 2, 12])
def test_a_constant_envelope_gives_the_straight_line(size):
    metric = envelopes.box(np.arange(size) + 1.0)
    goal = np.linspace(3, -1, size)
    path = shortest(metric, 0 * goal, goal)
    assert path.time == pytest.approx(3, rel=1e-3)
    np.testing.assert_allclose(path.points, path.points[:, :1] / 3 * goal, atol=0.02)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_hyperbolic_plane_at_any_scale(scale):
    metric = envelopes.from_gauge(lambda q, v: np.linalg.norm(v, axis=-1) / q[..., 1], 2)
    path = shortest(metric, [-scale, scale], [scale, scale], Space(lower=[-np.inf, scale / 9]))
    assert path.time == pytest.approx(math.acosh(3), rel=1e-3)


def test_it_agrees_with_the_planner_on_se2():
    envelope = Envelope.pnorm(1.0, 0.4, 0.3, 0.9, 3)
    random = np.random.default_rng(0)
    for start in [[2.5, 0, 0], [0, 0, 7], *random.uniform(-3, 3, (6, 3))]:
        path = shortest(envelopes.legged(envelope), start, [0, 0, 0], Space(angles=(2,)))
        least = plan_from_seeds(start, [0, 0, 0], envelope).time_s
        assert path.time == pytest.approx(least, rel=0.005)
        np.testing.assert_allclose(np.sin(path.points[-1] / 2), 0, atol=1e-9)


def test_a_gradient_changes_the_clock_and_not_the_route():
    def height(q):
        return 0.1 * np.sin(q[0]) * q[1]

    def slope(q):
        return 0.1 * np.stack([np.cos(q[..., 0]) * q[..., 1], np.sin(q[..., 0])], -1)

    ends = [2, 0.5], [-2, 1]
    plain = shortest(BOAT, *ends)
    hilly = shortest(BOAT.tilted(slope), *ends)
    assert hilly.time - plain.time == pytest.approx(height(ends[1]) - height(ends[0]), abs=2e-3)
    assert hilly.points[:, 1].max() == pytest.approx(plain.points[:, 1].max(), abs=0.02)


def test_a_current_with_curl_gives_another_route_back():
    there = shortest(BOAT, [-3, 0.8], [3, 0.8])
    back = shortest(BOAT, [3, 0.8], [-3, 0.8])
    assert there.points[:, 1].min() < 0.4 and back.points[:, 1].max() > 1.4


def test_it_hugs_an_obstacle():
    path = shortest(PLANE, [-2, 0], [2, 0], ISLAND)
    assert np.hypot(*path.points.T).min() >= 1
    assert path.time == pytest.approx(2 * math.sqrt(3) + math.pi / 3, rel=0.005)


def test_an_end_may_touch_an_obstacle_or_a_limit():
    space = Space([-3, 0], [3, 3], clearance=ISLAND.clearance)
    path = shortest(PLANE, [-1, 0], [1, 0], space)
    assert path.time == pytest.approx(math.pi, rel=0.02) and path.points[:, 1].min() >= 0


def test_a_limit_binds():
    path = shortest(BOAT, [3, 0.5], [-3, 0.5], Space([-9, -0.2], [9, 1]))
    assert 0.99 < path.points[:, 1].max() <= 1


def test_a_maze_of_thin_walls_takes_the_roadmap():
    maze = walls(([-1, -1], [0.01, 3.5]), ([1, 1], [0.01, 3.5]))
    path = shortest(PLANE, [-2, -2], [2, 2], Space(-3, 3, clearance=maze))
    assert path.solver == "roadmap" and maze(path.curve(np.linspace(0, 1, 20_000))).min() > -0.003
    assert path.time == pytest.approx(2 * math.hypot(1, 4.5) + math.hypot(2, 5), rel=0.03)


def test_a_long_wall_is_gone_round_with_no_limits_given():
    path = shortest(PLANE, [-0.5, 0], [0.5, 0], Space(clearance=walls(([0, 0], [0.05, 3]))))
    assert path.time == pytest.approx(6.2, rel=0.02)


def test_a_target_that_is_blocked_at_its_nearest_is_met_beside_that():
    path = shortest(PLANE, [0, -3], Target(lambda q: q[:, 1]), ISLAND)
    assert path.time == pytest.approx(math.sqrt(8) + math.asin(1 / 3), rel=0.01)


def test_a_small_slow_zone_on_a_long_way_is_seen():
    def gauge(q, v):
        return np.linalg.norm(v, axis=-1) * (1 + 4 * np.exp(-(q**2).sum(axis=-1)))

    assert shortest(envelopes.from_gauge(gauge, 2), [-20, 0.1], [20, 0.1]).time < 41


def test_no_function_is_asked_outside_the_limits():
    def bounded(function):
        def checked(q):
            assert np.abs(q[..., 1]).max() <= 1
            return function(q)

        return checked

    boat = envelopes.ellipsoid([1, 1], bounded(lambda q: np.exp(-(q[..., 1:] ** 2)) * [0.8, 0]))
    space = Space([-9, -1], [9, 1], clearance=bounded(lambda q: np.hypot(*q.T) - 0.9))
    path = shortest(boat, [3, 1], Target(bounded(lambda q: q[:, 0] + 3)), space)
    assert path.trajectory().duration == pytest.approx(6 / (1 - 0.8 / math.e), rel=0.01)


def test_a_closed_wall_leaves_no_path():
    with pytest.raises(NoPathError):
        shortest(PLANE, [-2, 0], [2, 0], Space(-3, 3, clearance=walls(([0, 0], [0.01, 4]))))


def test_a_target_is_reached_where_it_is_soonest():
    shore = Target(lambda q: q[:, 1] - 2)
    path = shortest(envelopes.ellipsoid([1, 1], [0.5, 0]), [0, 0], shore)
    assert path.time == pytest.approx(2, rel=1e-3)
    np.testing.assert_allclose(path.points[-1], [1, 2], atol=0.03)


def test_at_the_goal_already():
    path = shortest(BOAT, [1, 1], [1, 1])
    assert path.time == path.trajectory(1.0).duration == 0
    np.testing.assert_array_equal(path.trajectory().at(0.0), [[1, 1], [0, 0], [0, 0]])


@pytest.mark.parametrize(
    ("start", "goal", "space", "error", "cause"),
    [
        ([2, 0], [4, 0], Space(-3, 3), OutOfReachError, "axis 0 is at 4, outside -3 to 3"),
        ([2, 0], [0, 0], ISLAND, OutOfReachError, "in an obstacle"),
        ([2, 0], Target(lambda q: q[:, 1] - 5), Space(-3, 3), OutOfReachError, "by 2"),
        ([2, 0], Target(lambda q: q), ISLAND, OutOfReachError, "in an obstacle"),
        ([0, 0], [2, 0], ISLAND, StartBlockedError, "in an obstacle"),
        ([0, np.nan], [2, 0], Space(), InputError, "start must be 2 finite"),
        ([0, 0], [2], Space(), InputError, "goal must be 2 finite"),
        ([0, 0], [2, 0], Space(3, -3), InputError, "limits"),
        ([0, 0], [2, 0], Space(-3, 3, (1,)), InputError, "angles"),
        ([2, 0], [1e9, 0], ISLAND, InputError, "resolution"),
    ],
)
def test_a_bad_query_names_its_cause(start, goal, space, error, cause):
    with pytest.raises(error, match=cause):
        shortest(PLANE, start, goal, space)


def test_a_trajectory_rides_the_boundary():
    path = shortest(BOAT, [3, 0.8], [-3, 0.8])
    trajectory = path.trajectory()
    q, v, _ = trajectory.at(np.linspace(0, trajectory.duration, 500))
    np.testing.assert_allclose(BOAT.gauge(q, v), 1, atol=5e-3)
    assert trajectory.duration == pytest.approx(path.time, rel=1e-3)


@pytest.mark.parametrize(("stop", "seconds"), [(True, 4.0), (False, 3.5)])
def test_a_trapezoid(stop, seconds):
    trajectory = shortest(envelopes.box([2]), [0], [6]).trajectory(2.0, stop)
    assert trajectory.duration == pytest.approx(seconds, rel=1e-3)


def test_a_curve_keeps_both_limits_and_its_derivatives_agree():
    trajectory = shortest(BOAT, [4, 0], [-4, 0], ISLAND).trajectory([0.3, 0.2])
    times = np.linspace(0, trajectory.duration, 20_001)
    q, v, a = trajectory.at(times)
    assert BOAT.gauge(q, v).max() == pytest.approx(1, abs=5e-3)
    np.testing.assert_allclose(np.abs(a).max(axis=0), [0.3, 0.2], rtol=0.01)
    np.testing.assert_allclose(np.gradient(q, times, axis=0), v, atol=1e-3)
    np.testing.assert_allclose(np.cumsum(a, axis=0) * times[1], v, atol=5e-3)
    np.testing.assert_allclose([*v[[0, -1]], q[-1] - [-4, 0]], 0, atol=1e-9)
