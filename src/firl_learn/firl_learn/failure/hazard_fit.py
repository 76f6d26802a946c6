"""Fitting the planner's hazard: failures are a Poisson process along the path."""

import numpy as np

from firl_geometry.arrays import Array
from firl_learn.failure.logs import TERMS, Log
from firl_terrain.cost.hazard_model import HazardWeights

_ITERATIONS = 500
_VAGUE = (0.05, 0.2)  # the first fit's prior: failures in a metre, and how many that counts for
_TRUST = 15.0  # failures that the first fit counts for, in each weight of the second
_TINY = 1e-12


def fit_hazard(explored: Log, practised: Log) -> HazardWeights:
    """The many random crossings give the weights' proportions, and the policy's own their size."""
    rate, failures = _VAGUE
    shape = _most_likely(explored, np.full(len(TERMS), rate), failures)
    expected = (practised.exposure @ shape).sum()
    weights = _most_likely(practised, shape * (practised.failed.sum() + 1) / (expected + 1), _TRUST)
    rounded = [float(f"{weight:.3g}") for weight in weights]
    return HazardWeights.model_validate(dict(zip(TERMS, rounded, strict=True)))


def _most_likely(log: Log, prior: Array, prior_failures: float) -> Array:
    """By expectation-maximisation, under a gamma prior. No weight can become negative."""
    blame = log.blame[log.failed]
    metres = log.exposure.sum(axis=0) + prior_failures / prior
    weights = prior
    for _ in range(_ITERATIONS):
        shares = blame * weights
        shares /= shares.sum(axis=1, keepdims=True) + _TINY
        weights = (shares.sum(axis=0) + prior_failures) / metres
    return weights
