"""Whether an envelope is one, judged on a fixed set of velocities at given configurations."""

import math

import numpy as np

from firl_bodies.metric import EnvelopeError, Metric
from firl_geometry.arrays import Array

_PAIRS = 96
_SLACK = 1e-7
_LEAST_TIME = 1e-6  # of a probe, which takes about 1


def require_envelope(metric: Metric, places: Array) -> None:
    """Raise unless F is finite, positive, 1-homogeneous and convex at each of (m, n) places."""
    size = metric.dimension
    random = np.random.default_rng(0)
    axes = np.vstack([np.eye(size), -np.eye(size)])
    pace = _positive(metric, places, np.tile(axes, (len(places), 1, 1)))
    pace = (pace[:, None, :size] + pace[:, None, size:]) / 2
    first = random.normal(size=(_PAIRS, size))
    second = first + random.normal(size=first.shape) * np.geomspace(0.1, 10, _PAIRS)[:, None]
    probes = np.concatenate([first, second, first + second, 2 * first]) / pace
    u, v, both, twice = np.split(_positive(metric, places, probes), 4, axis=1)
    _refuse(places, np.abs(twice / u - 2) > _SLACK, "is no gauge: F(q, 2v) is not 2 F(q, v)")
    _refuse(places, both > (u + v) * (1 + _SLACK), "is not convex: F(u + v) > F(u) + F(v)")


def _positive(metric: Metric, places: Array, velocities: Array) -> Array:
    times = metric.rounded(places[:, None], velocities, math.inf)
    _refuse(places, np.isnan(times), "is not a number")
    _refuse(places, np.isposinf(times), "does not hold the origin: the body cannot stand still")
    least = _LEAST_TIME * times.max(axis=1, keepdims=True)
    _refuse(places, ~(times > least), "is unbounded: some motion would take no time, or less")
    return times


def _refuse(places: Array, wrong: Array, what: str) -> None:
    if wrong.any():
        place = places[wrong.any(axis=1).argmax()].round(3).tolist()
        raise EnvelopeError(f"at q = {place} the envelope {what}")
