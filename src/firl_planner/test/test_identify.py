import numpy as np
import pytest
from scipy.optimize import approx_fprime

from firl_geometry.envelope import Envelope, sphere
from firl_geometry.errors import InputError
from firl_planner.envelope.identify.fit import fit_envelope
from firl_planner.envelope.identify.log import MotionLog, read_csv_log, write_csv_log
from firl_planner.envelope.identify.schedule import sweep_commands
from firl_planner.envelope.identify.shapes import _log_gauge
from firl_planner.envelope.identify.synthetic import (
    PAPER_RANGE,
    PAPER_TRUTH,
    LaggingBody,
    SkewedTruth,
    independent_log,
    radial_errors,
)

ALL = ("forward", "backward", "lateral", "yaw")


def series(truth=PAPER_TRUTH, hold=2.0, count=80, reach=PAPER_RANGE, **body):
    commands = np.random.default_rng(5).uniform(-reach, reach, (count, 3))
    return LaggingBody(truth, **body).log(commands, hold)


def error(fit, truth=PAPER_TRUTH):
    return radial_errors(fit.envelope, truth).mean()


@pytest.mark.parametrize(
    ("truth", "shape", "most"),
    [
        (Envelope.randers(0.8, 0.8, 0.4, 1.2), "symmetric", 0.01),
        (Envelope.randers(1.2, 0.5, 0.4, 1.2), "randers", 0.01),
        (PAPER_TRUTH, "pnorm", 0.01),
        (SkewedTruth(), "facets", 0.03),
    ],
)
def test_the_simplest_shape_that_fits_is_picked(truth, shape, most):
    fit = fit_envelope(independent_log(truth, seed=7, count=1500))
    assert (fit.shape, fit.lower_bounds) == (shape, ())
    assert error(fit, truth) < most


@pytest.mark.parametrize("hold", [1.0, 2.0])
def test_lag_wobble_gain_and_a_dead_band_do_not_shrink_the_fit(hold):
    fit = fit_envelope(series(hold=hold, gain=0.85, dead_band=0.12, delay=0.2, time_constant=0.35))
    assert fit.samples.lag.delay == pytest.approx(0.2, abs=0.05)
    assert fit.samples.lag.time_constant == pytest.approx(0.35, rel=0.2)
    assert error(fit) < 0.03


def test_a_blocked_robot_and_glitches_do_not_move_the_fit():
    log = independent_log(PAPER_TRUTH, 7, 1500)
    random = np.random.default_rng(0)
    log.twists[::5] *= random.uniform(0, 0.5, (300, 1))
    log.twists[::100] = random.normal(0, 3, (15, 3))
    assert error(fit_envelope(log)) < 0.01


def test_rows_out_of_order_or_from_joined_logs_give_the_same_fit():
    log = series()
    backwards = MotionLog(log.stamps[::-1], log.twists[::-1], log.commands[::-1])
    assert fit_envelope(backwards).envelope == fit_envelope(log).envelope
    assert error(fit_envelope(MotionLog(log.stamps % 50, log.twists, log.commands))) < 0.02


def test_a_limit_that_is_never_reached_is_a_lower_bound():
    fit = fit_envelope(independent_log(PAPER_TRUTH, 7, 1500, np.array([0.8, 0.9, 2.0])))
    assert fit.lower_bounds == ("forward",)
    assert 0.7 < fit.envelope.intercepts.forward <= 0.8
    assert fit.envelope.intercepts[1:] == pytest.approx((0.5, 0.4, 1.2), rel=0.03)


def test_under_tracking_is_not_saturation():
    reach = np.array([0.4, 0.3, 0.8])
    assert fit_envelope(series(reach=reach, gain=0.8, dead_band=0.05)).lower_bounds == ALL


@pytest.mark.parametrize("blank", [lambda commands: None, np.zeros_like])
def test_without_commands_the_fit_lies_inside_the_truth(blank):
    log = series()
    fit = fit_envelope(MotionLog(log.stamps, log.twists, blank(log.commands)))
    fractions = PAPER_TRUTH.gauge(sphere(500)) / fit.envelope.gauge(sphere(500))
    assert fit.lower_bounds == ALL
    assert fractions.mean() > 0.85
    assert fractions.max() < 1.05


def test_directions_never_tried_are_not_invented():
    commands = np.random.default_rng(0).uniform(0, PAPER_RANGE * [1, 0, 1], (40, 3))
    fit = fit_envelope(LaggingBody(PAPER_TRUTH).log(commands, 2.0))
    assert fit.lower_bounds == ("backward", "lateral", "yaw")
    assert fit.envelope.intercepts.forward < 1.3
    assert max(fit.envelope.intercepts[1:]) < 0.06


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t, v, u: (t[:20], v[:20], u[:20]), "too short: 20 rows"),
        (lambda t, v, u: (t[:300], v[:300], u[:300]), "too short: 6.0 s"),
        (lambda t, v, u: (t, 0 * v, u), "never moves"),
        (lambda t, v, u: (t, 0 * v, None), "never moves"),
        (lambda t, v, u: (t, -v, u), "body's frame"),
        (lambda t, v, u: (t, v * [1, 1, 57.3], u), "rad/s"),
        (lambda t, v, u: (1e9 * t, v, u), "t must be in seconds"),
    ],
)
def test_a_log_that_shows_nothing_is_refused(spoil, cause):
    log = series(count=20)
    with pytest.raises(InputError, match=cause):
        fit_envelope(MotionLog(*spoil(log.stamps, log.twists, log.commands)))


def test_commands_that_outrun_the_robot_are_refused():
    with pytest.raises(InputError, match="hold each"):
        fit_envelope(series(hold=0.4))


def test_a_log_survives_its_file_and_needs_all_commands_or_none(tmp_path):
    log = independent_log(PAPER_TRUTH, 0, 5)
    path = tmp_path / "log.csv"
    write_csv_log(path, log)
    np.testing.assert_allclose(read_csv_log(path).commands, log.commands, atol=1e-4)
    np.testing.assert_allclose(read_csv_log(path).twists, log.twists, atol=1e-4)
    path.write_text(path.read_text().replace("cmd_wz", "cmd_yaw"))
    with pytest.raises(InputError, match="no cmd_wz"):
        read_csv_log(path)


def test_the_sweep_identifies_a_robot_and_stays_within_its_reach():
    reach = PAPER_TRUTH.scaled(1.5)
    commands = sweep_commands(reach, 40, seed=0)
    fit = fit_envelope(LaggingBody(PAPER_TRUTH).log(commands, 2.0))
    assert reach.gauge(commands).max() == pytest.approx(1)
    assert fit.lower_bounds == ()
    assert error(fit) < 0.02


def test_the_facets_derivatives_are_the_numerical_ones():
    values = np.append(sphere(9).ravel(), 1.5)
    points = sphere(20) + 0.01
    numerical = approx_fprime(values, lambda x: _log_gauge(x, points)[0], 1e-7)
    np.testing.assert_allclose(_log_gauge(values, points)[1], numerical, atol=1e-5)
