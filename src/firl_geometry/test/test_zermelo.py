import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from firl_geometry.envelope import Envelope, sphere
from firl_geometry.errors import InputError
from firl_geometry.zermelo import Zermelo, drifted_gauge

SPOT = Envelope.pnorm(1.2, 0.5, 0.4, 1.2, p=4)
BREEZE = Zermelo(np.array([[1.5, 0.3], [0.3, 0.8]]), np.array([-0.6, 0.2]))


@pytest.mark.parametrize("beta", [0.0, 0.5, 0.9, 0.999])
def test_head_tail_and_cross_winds(beta):
    disc = Envelope.randers(1, 1, 1, 1).packed
    courses = [(1.0, 0.0), (-1.0, 0.0), (0.0, 1.0)]
    times = [drifted_gauge(disc, x, y, 0.0, -beta, 0.0) for x, y in courses]
    assert_allclose(times, [1 / (1 - beta), 1 / (1 + beta), 1 / math.sqrt(1 - beta**2)])


def test_a_drifted_ellipsoid_is_zermelos_randers_metric():
    closed = Zermelo(np.diag(1 / np.square([0.8, 0.4, 1.2])), np.array([0.5, -0.25, 0.0]))
    packed = Envelope.randers(0.8, 0.8, 0.4, 1.2).packed
    found = [drifted_gauge(packed, *twist, 0.5, -0.25) for twist in sphere(100)]
    assert_allclose(found, closed.gauge(sphere(100)), rtol=1e-9)


def test_a_drift_shifts_any_envelope():
    limit = sphere(100) / SPOT.gauge(sphere(100))[:, None]
    shifted = [drifted_gauge(SPOT.packed, *v, -0.9, 0.2) for v in limit + [-0.9, 0.2, 0]]
    assert_allclose(shifted, 1, rtol=1e-9)


@pytest.mark.parametrize("drift", [(0.5, 0.0), (-1.3, 0.0), (0.0, 0.41), (math.nan, 0.0)])
def test_a_drift_too_fast_to_hold_is_impassable_in_every_direction(drift):
    assert all(drifted_gauge(SPOT.packed, *twist, *drift) == math.inf for twist in sphere(20))


def test_the_closed_form_refuses_it_too():
    with pytest.raises(InputError, match="faster"):
        Zermelo(np.eye(2), np.array([1.0, 0.0]))


def test_the_dual_norm_and_the_inverse_legendre_map():
    angles = np.linspace(0, math.tau, 20_000)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    boundary = circle / BREEZE.gauge(circle)[:, None]
    covector = np.array([0.7, -1.1])
    assert BREEZE.dual(covector) == pytest.approx((boundary @ covector).max())
    best = BREEZE.dual(covector) * boundary[(boundary @ covector).argmax()]
    assert_allclose(BREEZE.inverse_legendre(covector), best, atol=2e-3)


def miss_after_following(direction, start, steps=50):
    """Integrate u_t = ρ/(1 - t) · direction(dρ), with ρ the time to a goal at the origin."""
    position = np.array(start)
    nudges = 1e-7 * np.eye(2)
    for step in range(steps):
        slope = (BREEZE.gauge(-position - nudges) - BREEZE.gauge(-position + nudges)) / 2e-7
        position += BREEZE.gauge(-position) / (steps - step) * direction(slope)
    return np.linalg.norm(position)


def test_pitfall_the_negated_gradient_misses_the_goal():
    start = (-2.0, 1.5)
    assert miss_after_following(lambda slope: BREEZE.inverse_legendre(-slope), start) < 1e-6
    assert miss_after_following(lambda slope: -BREEZE.inverse_legendre(slope), start) > 0.1
