"""Envelopes from functions, limits, samples, and the planner's own.

A user's function is given arrays whose last axis is the body's. Its leading axes broadcast.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, QhullError

from firl_bodies.metric import EnvelopeError, Field, Metric, ask, read, soft_max
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError

MAX_FACETS = 512
MAX_SAMPLED_AXES = 8
MAX_SAMPLES = 1_000_000
# the boundary is sought from 2⁻³⁰ to 2³⁰, to 14 digits
_OCTAVES = 30.0
_HALVINGS = 50
_INSIDE = np.linspace(0.1, 0.9, 5)


def from_gauge(gauge: Callable[[Array, Array], ArrayLike], dimension: int) -> Metric:
    """From F(q, v) itself. Keep it smooth, and make corners with `&`, which the solver rounds."""
    return Metric(dimension, lambda q, v, _: ask(gauge, "gauge", v.shape[:-1], q, v).astype(float))


def from_function(holds: Callable[[Array, Array], ArrayLike], dimension: int) -> Metric:
    """From a test of whether the body can hold v at q. Slower than a gauge, by 50 calls to one."""

    def rounded(q: Array, v: Array, _: float) -> Array:
        def inside(velocities: Array) -> Array:
            answer = ask(holds, "test", v.shape[:-1], q, velocities)
            if answer.dtype != bool:
                raise InputError("the function must answer True or False; or see `from_gauge`")
            return answer

        size = np.linalg.norm(v, axis=-1, keepdims=True)
        way = v / np.maximum(size, 1e-300)
        octave = np.zeros_like(size)
        for halving in range(1, _HALVINGS + 1):
            octave += _OCTAVES / 2**halving * (2 * inside(way * 2**octave) - 1)[..., None]
        edge = way * 2**octave
        held = inside(np.zeros_like(v)) & (octave[..., 0] > 1 - _OCTAVES)
        if not all(inside(fraction * edge)[held].all() for fraction in _INSIDE):
            raise EnvelopeError("the envelope is not convex: it has a hole")
        return np.where(held, (size / 2**octave * (octave < _OCTAVES - 1))[..., 0], np.inf)

    return Metric(dimension, rounded)


def half_spaces(rows: Field, count: int, dimension: int) -> Metric:
    """r_k(q)·v ≤ 1 for each of `count` rows. Alone it may be unbounded, as one part of an `&`."""

    def rounded(q: Array, v: Array, p: float) -> Array:
        return soft_max(v @ read(rows, q, (count, dimension), "rows")[:, 0].swapaxes(1, 2), p)

    return Metric(dimension, rounded)


def box(upper: ArrayLike, lower: ArrayLike | None = None) -> Metric:
    """A speed limit on each axis. `lower` is negative, and by default −`upper`."""
    most = np.atleast_1d(np.asarray(upper, float))
    least = -most if lower is None else np.atleast_1d(np.asarray(lower, float))
    if most.ndim != 1 or least.shape != most.shape:
        raise InputError("`upper` and `lower` must each be one speed for each axis")
    if not ((least < 0) & (most > 0)).all():
        raise EnvelopeError(f"the envelope does not hold the origin: from {least} to {most}")
    return Metric(len(most), lambda _, v, p: soft_max(np.concatenate([v / most, v / least], -1), p))


def ellipsoid(speeds: ArrayLike, drift: Field | None = None) -> Metric:
    """Semi-axes `speeds`, carried along by a wind or current: Zermelo's problem."""
    axes = np.atleast_1d(np.asarray(speeds, float))
    if axes.ndim != 1 or not (np.isfinite(axes) & (axes > 0)).all():
        raise InputError(f"an ellipsoid's speeds must be positive and finite (got {axes})")

    def rounded(q: Array, v: Array, _: float) -> Array:
        wind = read(0 * axes if drift is None else drift, q, axes.shape, "drift") / axes
        slack = 1 - (wind**2).sum(-1)
        along = (v / axes * wind).sum(-1)
        with np.errstate(invalid="ignore", divide="ignore"):
            time = (np.sqrt(slack * ((v / axes) ** 2).sum(-1) + along**2) - along) / slack
        return np.where(slack <= 0, np.inf, time)

    return Metric(len(axes), rounded)


def from_samples(velocities: ArrayLike) -> Metric:
    """The convex hull of (m, n) velocities that the body has held. It never reaches beyond them.

    A hull of over `MAX_FACETS` is replaced by that of fewer samples, which lies inside it.
    """
    points = np.asarray(velocities, float)
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise InputError("the samples must be rows of finite velocities")
    if len(points) > MAX_SAMPLES or points.shape[1] > MAX_SAMPLED_AXES:
        raise InputError(f"the limit is {MAX_SAMPLES} samples of {MAX_SAMPLED_AXES} axes")
    extents = box(points.max(axis=0), points.min(axis=0))
    if points.shape[1] == 1:
        return extents
    scale = np.ptp(points, axis=0)
    rows = _facets(points / scale) / scale
    return half_spaces(rows, *rows.shape)


def legged(envelope: Envelope) -> Metric:
    """One of the planner's envelopes of body twists, for q = (x, y, yaw)."""

    def into_body(q: Array) -> Array:
        cos = np.cos(q[..., 2])
        sin = np.sin(q[..., 2])
        zero = 0 * q[..., 2]
        turn = np.stack([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1], -1)
        return turn.reshape(*cos.shape, 3, 3)

    return from_gauge(lambda _, twists: envelope.gauge(twists), 3).through(into_body, 3)


def _facets(points: Array) -> Array:
    """Grow a hull outwards, a sample at a time, from the facet that cuts off the most."""
    size = points.shape[1]
    ways = np.linalg.svd(points, full_matrices=False)[2]
    ways = np.vstack([ways, -ways, np.random.default_rng(0).normal(size=(2, size))])
    chosen = {*np.argmax(points @ ways.T, axis=0).tolist()}
    kept = None
    while True:
        try:
            planes = np.unique(ConvexHull(points[sorted(chosen)]).equations.round(12), axis=0)
        except QhullError:  # those chosen lie in a plane: add the furthest from it
            normal = np.linalg.svd(points[sorted(chosen)] - points[min(chosen)])[2][-1]
            planes = np.array([[*n, -n @ points[min(chosen)]] for n in (normal, -normal)])
        if len(planes) > MAX_FACETS and kept is not None:
            return kept
        kept = planes[:, :-1] / -planes[:, -1:] if planes[:, -1].max() < -1e-9 else None
        beyond = np.full(len(points), -np.inf)
        for plane in planes:
            np.maximum(beyond, points @ plane[:-1] + plane[-1], out=beyond)
        if beyond.max() < 1e-9:
            break
        if len(planes) > 4 * MAX_FACETS:
            raise EnvelopeError(f"no hull of {len(planes)} facets was found that holds the origin")
        points = points[(outer := sorted({*chosen, *np.flatnonzero(beyond > 1e-9).tolist()}))]
        chosen = {*np.searchsorted(outer, [*chosen, int(beyond.argmax())]).tolist()}
    if kept is None:
        raise EnvelopeError("the envelope does not hold the origin: the samples do not surround it")
    return kept
