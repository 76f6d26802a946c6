import numpy as np
import pytest

from firl_bodies import envelopes
from firl_bodies.checks import require_envelope
from firl_bodies.derivatives import segment_derivatives
from firl_bodies.metric import EnvelopeError
from firl_bodies.solver import shortest
from firl_bodies.space import Space
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_geometry.zermelo import Zermelo


def norm(v):
    return np.linalg.norm(v, axis=-1)


def draws(count, size, seed=0):
    return np.random.default_rng(seed).normal(size=(count, size))


METRICS = {
    "box": envelopes.box([1, 2, 3], [-0.5, -2, -1]),
    "wind": envelopes.ellipsoid([1, 2, 1], lambda q: 0.4 * np.sin(q)),
    "samples": envelopes.from_samples(draws(200, 3)),
    "function": envelopes.from_function(lambda q, v: norm(v - 0.3 * np.cos(q)) <= 1, 3),
    "legged": envelopes.legged(Envelope.randers(1.2, 0.5, 0.4, 1.2)),
}
METRICS["intersection"] = METRICS["wind"] & envelopes.half_spaces([[2, 1, 0]], 1, 3)
METRICS["tilted sum"] = (METRICS["box"] + METRICS["legged"]).tilted([0.2, 0, 0])
METRICS["symmetrised"] = METRICS["intersection"].symmetrised()


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("sharpness", [8, np.inf])
def test_every_envelope_is_a_finsler_metric(name, sharpness):
    q, u, v = (draws(200, 3, seed) for seed in range(3))
    first, second, both, thrice = METRICS[name].gauge(q, [u, v, u + v, 3 * u], sharpness)
    assert (first > 0).all() and (both <= first + second + 1e-9).all()
    np.testing.assert_allclose(thrice, 3 * first)
    assert not METRICS[name].gauge(q, 0 * u, sharpness).any()


def test_known_times():
    assert METRICS["box"].gauge([0, 0, 0], [[1, 1, 1], [-1, 1, 1]]).tolist() == [1, 2]
    assert METRICS["box"].symmetrised().gauge([0, 0, 0], [1, 0, 0]) == 1.5
    facing_y = METRICS["legged"].gauge([5, 5, np.pi / 2], [[0, 1.2, 0], [0, -1, 0], [1, 0, 0]])
    np.testing.assert_allclose(facing_y, [1, 2, 2.5])
    assert envelopes.box([2]).on_axes(1, 3).gauge([0, 0, 0], [9, 4, 9]) == 2
    assert envelopes.from_samples([[-1], [0.5], [2]]).gauge([0], [-3]) == 3


def test_a_drifted_ellipsoid_is_zermelos_however_it_is_given():
    speeds = np.array([1, 2, 0.5, 3])
    wind = np.array([0.3, -1, 0.1, 0])
    v = draws(50, 4)
    exact = Zermelo(np.diag(speeds**-2.0), wind).gauge(v)
    tested = envelopes.from_function(lambda _, v: norm((v - wind) / speeds) <= 1, 4)
    for metric in (envelopes.ellipsoid(speeds, wind), tested):
        np.testing.assert_allclose(metric.gauge(0 * v, v), exact, rtol=1e-10)


def test_samples_give_their_hull():
    corners = np.array([[2, 1], [2, -1], [-1, 1], [-1, -1]])
    metric = envelopes.from_samples(np.vstack([corners, draws(50, 2) / 9]))
    v = draws(50, 2, 1)
    np.testing.assert_allclose(metric.gauge(v, v), envelopes.box([2, 1], [-1, -1]).gauge(v, v))


@pytest.mark.parametrize("size", [3, 6, 8])
def test_a_hull_with_too_many_facets_shrinks_and_never_grows(size):
    samples = draws(5000, size)
    v = draws(200, size, 1)
    metric = envelopes.from_samples(samples / norm(samples)[:, None])
    require_envelope(metric, v[:1])
    assert (metric.gauge(v, v) >= norm(v)).all()


def test_derivatives_of_a_segment():
    metric = METRICS["intersection"]
    knots = draws(2, 3)
    units = np.array([1, 2, 0.5])

    def derivatives(ends):
        return segment_derivatives(metric, ends, 4, units, Space().limits(3))

    def gradient(ends):
        return derivatives(ends)[0][0]

    def energy(ends):
        return metric.gauge(ends.mean(axis=0), ends[1] - ends[0], 4) ** 2 / 2

    nudges = 1e-4 * np.eye(6).reshape(6, 2, 3) * units
    for function, found in zip((energy, gradient), derivatives(knots)):
        slopes = [(function(knots + nudge) - function(knots - nudge)) / 2e-4 for nudge in nudges]
        np.testing.assert_allclose(found[0], slopes, atol=5e-3 * np.abs(slopes).max())


def star(_, v):
    return norm(v) * (1 + 0.3 * np.cos(4 * np.arctan2(v[..., 1], v[..., 0])))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: envelopes.from_gauge(star, 2), "not convex"),
        (lambda: envelopes.from_function(lambda q, v: star(q, v) < 1, 2), "not convex"),
        (
            lambda: envelopes.from_function(lambda _, v: (norm(v) < 1) & (norm(v - 0.4) > 0.2), 2),
            "not convex",
        ),
        (lambda: envelopes.from_function(lambda _, v: norm(v - 1) < 1, 2), "hold the origin"),
        (lambda: envelopes.from_function(lambda _, v: v[..., 0] ** 2 < 1, 2), "unbounded"),
        (lambda: envelopes.from_samples(draws(50, 2) / 9 + [1, 0]), "hold the origin"),
        (lambda: envelopes.from_samples([[1, 1], [2, 2], [-1, -1]]), "hold the origin"),
        (lambda: envelopes.from_samples([[1, -0.1], [-0.1, 1], [1, 1]]), "hold the origin"),
        (lambda: envelopes.box([1, 1], [0.1, -1]), "hold the origin"),
        (lambda: envelopes.ellipsoid([1, 1], [1.1, 0]), "hold the origin"),
        (lambda: envelopes.ellipsoid([1, 1], lambda q: 2 * np.sin(q * np.pi)), "hold the origin"),
        (lambda: envelopes.half_spaces([[1, 0]], 1, 2), "unbounded"),
        (lambda: envelopes.box([1, 1]).tilted([1.5, 0]), "unbounded"),
        (lambda: envelopes.from_gauge(lambda _, v: norm(v) ** 2, 2), "no gauge"),
        (lambda: envelopes.from_gauge(lambda _, v: norm(v) * np.nan, 2), "not a number"),
    ],
)
def test_what_is_no_envelope_is_refused(make, cause):
    with pytest.raises(EnvelopeError, match=cause):
        shortest(make(), [0, 0], [1, 1])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: envelopes.from_gauge(lambda _, v: np.linalg.norm(v), 2), "axis=-1"),
        (lambda: envelopes.from_function(lambda _, v: norm(v) - 1, 2), "True or False"),
        (lambda: envelopes.ellipsoid([1, 1], lambda q: q[..., 0]), "drift has the shape"),
        (lambda: envelopes.ellipsoid([1, 1], lambda q: [q.sum() / 9, 0]), "drift has the shape"),
        (lambda: envelopes.from_gauge(lambda _, v: np.hypot(v[0], v[1]), 2), "given a batch"),
        (lambda: envelopes.box([1, 1]) & envelopes.box([1]), "2 and 1 axes"),
        (lambda: envelopes.from_samples([[1, np.nan]]), "finite"),
        (lambda: envelopes.from_samples(draws(99, 9)), "limit"),
        (lambda: envelopes.box(np.ones(99)), "1 to 32 axes"),
    ],
)
def test_misuse_is_named(make, cause):
    with pytest.raises(InputError, match=cause):
        shortest(make(), [0, 0], [1, 1])
