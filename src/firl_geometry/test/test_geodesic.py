import numpy as np
import pytest
from numpy.testing import assert_allclose

from firl_geometry import se2
from firl_geometry.envelope import Envelope, gauge_gradient
from firl_geometry.geodesic import halved, newton_system, path_time, refine, time_fractions

RANDERS = Envelope.randers(1.2, 0.5, 0.4, 1.2)
PNORM = Envelope.pnorm(1.2, 0.5, 0.4, 1.2, p=4)


def line(goal, segments):
    return np.linspace(np.zeros(3), goal, segments + 1)


@pytest.mark.parametrize("envelope", [RANDERS, PNORM])
def test_the_newton_system_matches_finite_differences(envelope):
    knots = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    fractions = time_fractions(4)
    gradient, band, _ = newton_system(knots, envelope.packed, fractions)
    for row, nudge in enumerate(1e-6 * np.eye(15).reshape(15, 5, 3)):
        sides = (knots + nudge, knots - nudge)
        energies = [np.sum(envelope.gauge(se2.twists(k)) ** 2 / fractions) / 2 for k in sides]
        assert gradient[row] == pytest.approx((energies[0] - energies[1]) / 2e-6, abs=1e-5)
        above, below = (newton_system(k, envelope.packed, fractions)[0] for k in sides)
        leftwards = ((above - below) / 2e-6)[row::-1][:6]
        assert_allclose(band[row, : len(leftwards)], leftwards, atol=1e-4)


@pytest.mark.parametrize("envelope", [RANDERS, PNORM])
def test_a_refined_path_has_constant_speed_and_keeps_its_momentum(envelope):
    knots, time = refine(line([2.0, 1.5, -0.5], 48), envelope.packed, 1e-12)
    steps = se2.twists(knots)
    assert_allclose(envelope.gauge(steps), time * time_fractions(48), rtol=0.01)
    # Open ground is the same everywhere, so the linear momentum is constant in the world's frame.
    momenta = np.array([gauge_gradient(envelope.packed, *step)[1:3] for step in steps])
    world = (momenta @ [1, 1j]) * np.exp(1j * (knots[:-1, 2] + steps[:, 2] / 2))
    assert_allclose(world, world[0], atol=0.01)


def test_euclidean_geodesics_are_straight():
    seed = line([3.0, -1.0, 2.0], 24)
    seed[1:-1] += np.random.default_rng(0).normal(0, 0.2, (23, 3))
    knots, time = refine(seed, Envelope.randers(1, 1, 1, 1).packed, 1e-12)
    assert time == pytest.approx(np.sqrt(14), rel=1e-3)
    assert_allclose(np.cross(knots, knots[-1]), 0, atol=0.02)


def test_halving_keeps_the_curve_and_its_winding():
    knots = line([1.0, 2.0, 5.0], 3)
    assert path_time(halved(knots), PNORM.packed) == pytest.approx(path_time(knots, PNORM.packed))
    assert_allclose(halved(knots)[:, 2], np.linspace(0, 5, 7))
    assert path_time(knots[[0, -1]], PNORM.packed) == np.inf
