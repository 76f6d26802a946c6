"""The laws of the terrain's metrics, and how the ground changes them."""

from dataclasses import replace

import numpy as np
import pytest

from firl_terrain.cost import metric

RATES = ("time_rate", "balanced_rate")
AHEAD = (1, 0, 0)
BACK = (-1, 0, 0)
LEFT = (0, 1, 0)
TURN = (0, 0, 1)
HERE = (0, 0, 0)


def level(x, y):
    return 0.0


def ramp(x, y):
    return 0.3 * x


@pytest.fixture(scope="module", params=["finsler", "symmetric", "euclidean"])
def mixed(request, field_of, staircase):
    """Stairs, edges, hills and a hole, and poses on and off the grid."""

    def ground(x, y):
        hills = np.where(x < -1, 0.3 * np.sin(x + 1) * np.cos(y), staircase(x, y))
        return np.where(np.hypot(x - 2, y - 3) < 0.6, np.nan, hills)

    random = np.random.default_rng(1)
    poses = random.uniform((-5, -5, -4), (5, 5, 4), (5000, 3))
    return field_of(ground, geometry=request.param), poses, *random.normal(size=(2, 5000, 3))


@pytest.mark.parametrize("name", RATES)
def test_rates_are_positive_homogeneous_and_obey_the_triangle_inequality(mixed, name):
    field, poses, u, v = mixed
    rate = getattr(field, name)
    assert (rate(poses, u) > 0).all()
    assert (rate(poses, 0 * u) == 0).all()
    np.testing.assert_allclose(rate(poses, 3.7 * u), 3.7 * rate(poses, u))
    assert (rate(poses, u + v) <= rate(poses, u) + rate(poses, v) + 1e-9).all()


def test_planned_speeds_keep_the_hard_limits(mixed):
    field, poses, u, _ = mixed
    assert field.terrain_gauge(poses, u).max() > 0
    assert (field.terrain_gauge(poses, u) <= field.time_rate(poses, u) + 1e-12).all()
    assert (field.time_rate(poses, u) < field.balanced_rate(poses, u)).all()


@pytest.mark.parametrize("name", RATES)
@pytest.mark.parametrize("geometry", ["symmetric", "euclidean"])
def test_baselines_lose_the_asymmetry_but_no_hard_limit(field_of, staircase, geometry, name):
    poses, u = np.random.default_rng(2).normal(size=(2, 500, 3))
    finsler = field_of(staircase)
    baseline = field_of(staircase, geometry=geometry)
    assert not np.allclose(getattr(finsler, name)(poses, u), getattr(finsler, name)(poses, -u))
    np.testing.assert_allclose(
        getattr(baseline, name)(poses, u), getattr(baseline, name)(poses, -u)
    )
    np.testing.assert_array_equal(baseline.terrain_gauge(poses, u), finsler.terrain_gauge(poses, u))
    np.testing.assert_array_equal(baseline.margin(poses), finsler.margin(poses))


def test_level_ground_is_plain_and_takes_exactly_the_envelopes_time(field_of):
    field = field_of(level)
    poses, u = np.random.default_rng(3).uniform(-3, 3, (2, 300, 3))
    np.testing.assert_array_equal(field.time_rate(poses, u), field.envelope.gauge(u))
    assert not field.terrain_gauge(poses, u).any()
    assert all(
        metric.sample(field.packed, *pose) == metric.level_sample() for pose in poses.tolist()
    )


def test_a_slope_adds_the_models_seconds(field_of):
    times = field_of(ramp, noise=0).time_rate([(0, 0, 0), (0, 0, np.pi), (0, 0, np.pi / 2)], AHEAD)
    np.testing.assert_allclose(times, 1 + 0.3 * np.array([0.31, 0.03, 0.07]), rtol=1e-4)


def test_energy_drift_and_friction_match_a_case_worked_by_hand(field_of):
    field = field_of(lambda x, y: 0.1 * x, noise=0)
    hazard = field.hazards(np.array([(0, 0, -np.pi / 2), (1, 0, -np.pi / 2)]))[0]
    price = 15 / 0.3 * (hazard - field.packed.parameters.hazard_level)
    # Sideways up a grade of 0.1: 2.5 + 0.031 s, effort 1.5, drift 0.1, friction 1.
    expected = 2.531 + 0.2 * 1.5 + 1.0 * 0.1 + 0.5 * 1.0 + price
    assert field.balanced_rate((0, 0, -np.pi / 2), LEFT) == pytest.approx(expected, rel=1e-4)


def test_stairs_set_each_limit_from_before_the_first_riser(field_of, staircase):
    field = field_of(staircase)
    for x in np.arange(-0.4, 1.8, 0.05):
        speeds = 1 / field.terrain_gauge((x, 0, 0), [AHEAD, BACK, LEFT, TURN])
        np.testing.assert_allclose(speeds, [0.35, 0.3, 0.1, 0.3], rtol=0.05)
    assert field.terrain_gauge((-0.7, 0, 0), AHEAD) == 0


def test_beams_and_stones_are_slow(field_of):
    beam = field_of(lambda x, y: -0.5 * (abs(y) > 0.3))
    stones = field_of(lambda x, y: -0.5 * ((x % 0.52 > 0.4) | (y % 0.52 > 0.4)))
    assert beam.time_rate(HERE, AHEAD) == stones.time_rate(HERE, AHEAD) == pytest.approx(1 / 0.4)


@pytest.mark.parametrize("side", [-0.5, 1.0], ids=["drops", "walls"])
def test_the_middle_of_a_passage_is_cheapest(field_of, side):
    field = field_of(lambda x, y: side * (abs(y) > 0.6))
    costs = field.balanced_rate([(0, y, 0) for y in np.arange(0, 0.3, 0.05)], AHEAD)
    assert (np.diff(costs) > 0).all()


def test_caution_raises_the_cost_of_rough_ground_but_not_its_time(field_of):
    fields = [field_of(ramp, noise=0.012, risk_alpha=alpha) for alpha in (1, 0.3, 0.1)]
    assert (np.diff([field.balanced_rate(HERE, AHEAD) for field in fields]) > 0).all()
    assert len({(field.time_rate(HERE, AHEAD), field.margin(HERE)) for field in fields}) == 1


def test_unknown_ground_costs_a_little_more_on_and_off_the_grid(field_of):
    field = field_of(lambda x, y: np.where(x > 2, np.nan, 0))
    known, *unknown = field.balanced_rate([HERE, (3, 0, 0), (-50, 9, 0)], AHEAD)
    np.testing.assert_allclose(unknown, 1.3 * known)


def test_the_cost_has_no_jumps_along_a_flight(field_of, staircase):
    poses = np.linspace((-1.5, 0.1, 0.1), (2.4, -0.1, -0.1), 4000)
    costs = field_of(staircase).balanced_rate(poses, AHEAD)
    assert np.abs(np.diff(costs) / costs[1:]).max() < 0.03


def test_a_field_survives_the_read_only_arrays_of_a_message(field_of):
    field = field_of(ramp)
    layers = np.frombuffer(field.layers.tobytes(), np.float32).reshape(field.layers.shape)
    copy = replace(field, layers=layers, parameters=field.parameters.tolist())
    assert copy.balanced_rate(HERE, AHEAD) == field.balanced_rate(HERE, AHEAD)


def test_level_ground_has_a_chance_of_failure_and_no_price_for_it(field_of):
    field = field_of(lambda x, y: 0 * x, noise=0)
    hazard = field.packed.parameters.hazard_level
    assert field.failure_chance(np.linspace(HERE, (2, 0, 0), 21)) == pytest.approx(2 * hazard, 0.01)
    assert hazard > 0 and field.balanced_rate(HERE, AHEAD) == pytest.approx(1.2)


def test_crabbing_up_a_ramp_is_no_safer_than_walking_up_it(field_of):
    field = field_of(ramp)
    forward, crabbing = (
        field.failure_chance(np.linspace((0, 0, yaw), (2, 0, yaw), 21)) for yaw in (0, np.pi / 2)
    )
    assert crabbing >= forward > 0.02


@pytest.mark.parametrize(
    ("ground", "speed"),
    [
        (lambda x, y: 0.2 * (x < 0), 0.5),
        (lambda x, y: 0.1 * (x > 0), 0.66),
        (lambda x, y: 0.1 * (abs(x) < 0.06), 0.66),
    ],
    ids=["down a high kerb", "up a low one", "over a pipe"],
)
def test_the_body_is_slow_while_its_feet_cross_a_lone_step(field_of, ground, speed):
    field = field_of(ground)
    crossing = np.linspace((-0.4, 0, 0), (0.4, 0, 0), 9)
    assert 1 / field.terrain_gauge(crossing, AHEAD) == pytest.approx(speed, abs=0.02)
    assert not field.terrain_gauge([(-1, 0, 0), (1, 0, 0)], AHEAD).any()
