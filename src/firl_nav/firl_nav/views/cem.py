"""The cross-entropy method, over sequences of twists.

A sequence is drawn as its mean twist and a bend, by which the twist changes evenly along it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_geometry.arrays import Array

STRIDE = np.array([0.4, 0.4, 0.3])  # the most that one step of the predictor moves, m and rad
# m and rad: how far away a view is looked for
RANGE = 1.9
TURN = 1.05
_VALLEYS = 8  # populations; each round drops the worse half
_APART = np.array([0.5, 0.5, 0.33])  # between their starts, over a whole sequence
_SPREAD = np.array([[0.2, 0.2, 0.13], [0.3, 0.3, 0.2]])  # of a population at first
_ELITE = 0.1  # the share of a population that it is refitted to
_INERTIA = 0.4  # the share of its spread that it keeps
# Steps of this size fill the unit cube evenly (Roberts's sequence).
_EVEN_STEP = 1.2207440846 ** -np.arange(1.0, 4.0)


class SearchConfig(Config):
    """The size of the search."""

    first_samples: int = Field(400, ge=50, le=10_000, description="spread over the whole range")
    samples: int = Field(160, ge=32, le=10_000, description="in each later round")
    rounds: int = Field(4, ge=1, le=50, description="after the first")
    horizon: int = Field(6, ge=3, le=12, description="steps, each of up to 0.4 m and 0.3 rad")


class Found(NamedTuple):
    """The best (horizon, 3) twists, and their energy."""

    twists: Array
    energy: float


def stride_fraction(twists: Array) -> Array:
    """How much of a stride each of (..., 3) twists is."""
    fractions = twists / STRIDE
    return np.asarray(
        np.maximum(np.hypot(fractions[..., 0], fractions[..., 1]), np.abs(fractions[..., 2]))
    )


def within_stride(twists: Array) -> Array:
    """Each of (..., 3) twists, scaled down to what the predictor was trained on."""
    return np.asarray(twists / np.maximum(stride_fraction(twists), 1)[..., None])


def search(
    energy: Callable[[Array], Array],
    config: SearchConfig,
    random: np.random.Generator,
    limit: Callable[[Array], Array] = within_stride,
    guess: Array | None = None,
) -> Found:
    """`energy` scores (n, horizon, 3) twists that have passed through `limit`.

    The energy has many narrow valleys, and one Gaussian would settle between them. So a first
    round covers the whole range, with standing still and the twist `guess` among its samples, and
    each of its best places starts a population. Every population keeps its best sample.
    """
    shapes = np.column_stack([np.ones(config.horizon), np.linspace(-1, 1, config.horizon)])

    def twists(samples: Array) -> Array:
        return limit(shapes @ samples.reshape(-1, 2, 3) / config.horizon)

    samples = np.zeros((config.first_samples, 2, 3))
    samples[2:, 0] = _covering(len(samples) - 2, random)
    samples[1, 0] = 0 if guess is None else guess
    best = means = _valleys(samples[np.argsort(energy(twists(samples)))])
    spreads = np.broadcast_to(_SPREAD, means.shape)
    for _ in range(config.rounds):
        noise = random.normal(size=(len(means), config.samples // len(means), 2, 3))
        samples = means[:, None] + spreads[:, None] * noise
        samples[:, 0] = best
        energies = energy(twists(samples)).reshape(samples.shape[:2])
        kept = np.argsort(energies.min(axis=1))[: max(len(means) // 2, 1)]
        order = np.argsort(energies[kept], axis=1)[:, : math.ceil(_ELITE * samples.shape[1])]
        elites = samples[kept[:, None], order]
        best = elites[:, 0]
        means = elites.mean(axis=1)
        spreads = _INERTIA * spreads[kept] + (1 - _INERTIA) * elites.std(axis=1)
    return Found(twists(best[0])[0], float(energies.min()))


def _covering(count: int, random: np.random.Generator) -> Array:
    area, bearing, turn = ((random.random(3) + np.arange(count)[:, None] * _EVEN_STEP) % 1).T
    radius = RANGE * np.sqrt(area)
    bearing = math.tau * bearing
    return np.stack([radius * np.cos(bearing), radius * np.sin(bearing), TURN * (2 * turn - 1)], 1)


def _valleys(ranked: Array) -> Array:
    """The best samples that are not neighbours of a better one."""
    chosen: list[Array] = []
    while len(ranked) and len(chosen) < _VALLEYS:
        chosen.append(ranked[0])
        ranked = ranked[np.linalg.norm((ranked[:, 0] - ranked[0, 0]) / _APART, axis=1) > 1]
    return np.array(chosen)
