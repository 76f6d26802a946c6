"""Conditional value at risk of a cost: the mean of its worst `alpha` of outcomes.

`alpha` is the mass of the upper tail: 1 gives the mean, and towards 0 it gives the worst case.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError


def cvar(samples: ArrayLike, alpha: float, weights: ArrayLike | None = None) -> Array:
    """CVaR along the last axis. The sample on the tail's edge counts with part of its weight.

    `samples` are costs (..., n). `weights` are broadcast to them, and need not sum to 1.
    """
    _require_alpha(alpha)
    costs = np.atleast_1d(np.asarray(samples, dtype=float))
    mass = np.broadcast_to(np.asarray(1.0 if weights is None else weights, float), costs.shape)
    if not ((np.isfinite(mass) & (mass >= 0)).all() and (mass.sum(axis=-1) > 0).all()):
        raise InputError("CVaR needs samples, with weights that are not negative or all zero")
    worst_first = np.argsort(costs, axis=-1)[..., ::-1]
    costs, mass = (np.take_along_axis(a, worst_first, -1) for a in (costs, mass))
    covered = np.minimum(np.cumsum(mass, -1) / mass.sum(-1, keepdims=True), alpha)
    fraction = np.diff(covered, axis=-1, prepend=0.0) / alpha
    return np.asarray(np.sum(np.where(fraction > 0, costs, 0.0) * fraction, axis=-1))[()]


def gaussian_tail(alpha: float) -> float:
    """CVaR of the standard normal, φ(Φ⁻¹(α)) / α: 0 at α = 1, and 1.755 at α = 0.1."""
    _require_alpha(alpha)
    return 0.0 if alpha == 1 else NormalDist().pdf(NormalDist().inv_cdf(alpha)) / alpha


def gaussian_cvar(mean: ArrayLike, sigma: ArrayLike, alpha: float) -> Array:
    """CVaR of normally distributed costs.

    `mean` and `sigma`, their standard deviation, are broadcast together.
    """
    return np.asarray(mean) + gaussian_tail(alpha) * np.asarray(sigma)


def _require_alpha(alpha: float) -> None:
    if not 0 < alpha <= 1:
        raise InputError(f"alpha is the mass of the tail, above 0 and at most 1 (got {alpha})")
