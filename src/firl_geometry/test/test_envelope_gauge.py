import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from firl_geometry.envelope import Envelope, gauge_gradient, sphere
from firl_geometry.errors import InputError

SPEEDS = (1.2, 0.5, 0.4, 1.2)
RANDERS = Envelope.randers(*SPEEDS)
PNORM = Envelope.pnorm(*SPEEDS, p=4)

law = settings(derandomize=True, deadline=None, max_examples=60)
speeds = st.tuples(*[st.floats(0.05, 3)] * 4)
components = st.integers(-3000, 3000).map(lambda n: n / 1000)
twists = st.tuples(*[components] * 3).map(np.array).filter(np.any)


def skewed(seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack([PNORM.rows, rng.normal(size=(5, 3))])
    return Envelope(rows, rng.uniform(1, 8), rng.uniform(-0.2, 0.2, 3))


envelopes = st.one_of(
    speeds.map(lambda limits: Envelope.randers(*limits)),
    st.builds(lambda limits, p: Envelope.pnorm(*limits, p), speeds, st.floats(1, 64)),
    st.integers(0, 1000).map(skewed),
)


@law
@given(envelopes, twists, twists, st.floats(1e-9, 1e9))
def test_a_gauge_is_positive_homogeneous_and_convex(envelope, u, v, factor):
    assert envelope.gauge(u) > 0 and envelope.gauge(np.zeros(3)) == 0
    assert envelope.gauge(factor * u) == pytest.approx(factor * envelope.gauge(u))
    assert envelope.gauge(u + v) <= (envelope.gauge(u) + envelope.gauge(v)) * (1 + 1e-12)


@law
@given(envelopes, twists, twists)
def test_the_gradient_supports_the_gauge(envelope, u, v):
    time, *slope = gauge_gradient(envelope.packed, *u)
    assert time == pytest.approx(envelope.gauge(u))
    assert slope @ u == pytest.approx(time)
    assert slope @ v <= envelope.gauge(v) + 1e-9


@pytest.mark.parametrize("envelope", [RANDERS, PNORM, skewed(1)])
def test_the_gradient_matches_finite_differences(envelope):
    for twist in sphere(20):
        nudges = 1e-6 * np.eye(3)
        slope = (envelope.gauge(twist + nudges) - envelope.gauge(twist - nudges)) / 2e-6
        assert_allclose(gauge_gradient(envelope.packed, *twist)[1:], slope, atol=1e-6)
    assert np.isfinite(gauge_gradient(envelope.packed, 0.0, 0.0, 0.0)).all()


def test_the_named_shapes_follow_their_formulas():
    vx, vy, wz = sphere(50).T
    a = (1 / 1.2 + 1 / 0.5) / 2
    b = (1 / 0.5 - 1 / 1.2) / 2
    randers = np.sqrt((a * vx) ** 2 + (vy / 0.4) ** 2 + (wz / 1.2) ** 2) - b * vx
    pnorm = np.linalg.norm([np.maximum(vx / 1.2, -vx / 0.5), vy / 0.4, wz / 1.2], 4, axis=0)
    assert_allclose(RANDERS.gauge(sphere(50)), randers)
    assert_allclose(PNORM.gauge(sphere(50)), pnorm)


@pytest.mark.parametrize("envelope", [RANDERS, PNORM])
def test_there_and_back_differ(envelope):
    assert_allclose(envelope.gauge([(3, 0, 0), (-3, 0, 0)]), [2.5, 6.0])
    assert_allclose(envelope.intercepts, SPEEDS)
    assert_allclose(envelope.scaled([0.5, 1, 2]).intercepts, (0.6, 0.25, 0.4, 2.4))


@law
@given(envelopes, twists)
def test_the_baselines_forget_direction(envelope, twist):
    symmetric = envelope.baseline("symmetric")
    euclidean = envelope.baseline("euclidean")
    assert envelope.baseline("finsler") is envelope
    assert symmetric.gauge(twist) == pytest.approx(symmetric.gauge(-twist))
    there_and_back = envelope.gauge(np.eye(3)) + envelope.gauge(-np.eye(3))
    assert_allclose(symmetric.gauge(np.eye(3)), there_and_back / 2)
    ahead = (math.hypot(*twist[:2]), 0, twist[2])
    assert euclidean.gauge(twist) == pytest.approx(euclidean.gauge(ahead))


def test_the_symmetric_baseline_of_a_randers_envelope_drops_its_one_form():
    expected = Envelope(RANDERS.rows).gauge(sphere(50))
    assert_allclose(RANDERS.baseline("symmetric").gauge(sphere(50)), expected)


@law
@given(envelopes)
def test_packing_loses_nothing(envelope):
    copy = Envelope.from_packed(list(envelope.packed))
    assert copy == envelope and hash(copy) == hash(envelope) and copy != envelope.scaled(2)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Envelope.randers(0, 1, 1, 1), "forward"),
        (lambda: Envelope.randers(1, -1, 1, 1), "backward"),
        (lambda: Envelope.pnorm(1, 1, math.nan, 1, 2), "lateral"),
        (lambda: Envelope.pnorm(1, 1, 1, math.inf, 2), "yaw"),
        (lambda: Envelope.pnorm(*SPEEDS, 0.5), "p must"),
        (lambda: Envelope(PNORM.rows[:5]), "unbounded"),
        (lambda: Envelope(RANDERS.rows, 2, [1.5, 0, 0]), "unbounded"),
        (lambda: Envelope(RANDERS.rows, 2, [math.nan, 0, 0]), "finite"),
        (lambda: Envelope.from_packed([2, 0, 0, 0, 1]), "packed"),
        (lambda: RANDERS.scaled(0), "scale"),
        (lambda: RANDERS.baseline("riemann"), "choose from"),
    ],
)
def test_a_bad_envelope_names_its_fault(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
