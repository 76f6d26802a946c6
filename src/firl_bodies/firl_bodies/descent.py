"""The locally shortest path of any metric, by the planner's method: damped Newton on its energy.

The energy is Σ F_i² / 2s_i over straight segments, as in `firl_geometry.geodesic`, with time in
units of the path's own. Limits and obstacles add squared penalties. A last knot that is free
slides along its target.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, solveh_banded

from firl_bodies.derivatives import segment_derivatives
from firl_bodies.metric import Metric
from firl_bodies.path import fractions
from firl_bodies.space import Space, Target, linearise
from firl_geometry.arrays import Array
from firl_geometry.geodesic import time_fractions

_LIMIT_WEIGHT = 300.0
_TARGET_WEIGHT = 1e3
# Of the path's plain squared length: an axis that the envelope leaves free makes no idle motion.
_THRIFT = 0.005


class Stage(NamedTuple):
    """How finely a path is solved."""

    segments: int
    sharpness: float  # the p that rounds an envelope's corners
    probes: int  # points of each segment at which obstacles push
    stiffness: float  # of obstacles
    tolerance: float  # it ends when a step gains less than this part of the energy
    steps: int


@dataclass(frozen=True)
class Problem:
    """`pace` is the metric's at the start, and `limits` are the space's."""

    metric: Metric
    space: Space
    target: Target | None
    pace: Array
    limits: Array

    def times(self, knots: Array, sharpness: float = math.inf) -> Array:
        """Of each segment, by the midpoint rule."""
        chords = np.diff(knots, axis=0)[:, None]
        return self.metric.rounded(knots[:-1, None] + chords / 2, chords, sharpness)[:, 0]


class Descent:
    """One stage, from one seed. `energy` and `cost` are infinite where the metric is."""

    def __init__(self, problem: Problem, seed: Array, stage: Stage) -> None:
        self._problem = problem
        self._stage = stage
        self.knots = seed
        self._fractions = time_fractions(stage.segments)
        self._size = seed.shape[1]
        self._time = float(problem.times(seed, stage.sharpness).sum())
        self._units = self._time / problem.pace
        each = stage.probes
        self._tension = (
            np.kron([[1, -1], [-1, 1]], np.eye(self._size)) / self._fractions[:, None, None]
        )
        self._owners = np.arange(stage.segments).repeat(each)
        self._parts = np.tile(np.arange(1, each + 1) / each, stage.segments)[:, None]
        along = self._probes(fractions(stage.segments)[:, None])
        # An end may be as near an obstacle as it likes.
        self._margins = problem.space.margin * np.clip(10 * np.minimum(along, 1 - along), 0.1, 1)
        self._push = math.sqrt(stage.stiffness) / problem.space.margin
        self.energy = self._energy(seed) if 0 < self._time < math.inf else math.inf

    @property
    def cost(self) -> float:
        """The time, with the penalties counted in."""
        return self._time * math.sqrt(2 * self.energy)

    def run(self, allowed: Callable[[Array], bool] = lambda _: True) -> "Descent":
        """Improve `knots`, by steps to paths that are `allowed`."""
        damping = self._banded(self._tension)
        amount = 0.03
        for _ in range(self._stage.steps if self.energy < math.inf else 0):
            gradient, hessian = self._system()
            while amount < 1e5:
                trial = self._step(gradient, hessian + amount * damping)
                lower = math.inf if trial is None else self._energy(trial)
                if trial is not None and lower < self.energy and allowed(trial):
                    break
                amount *= 5
            else:
                break
            gain = 1 - lower / self.energy
            self.knots = trial
            self.energy = lower
            if gain < self._stage.tolerance / (1 + amount):
                break
            amount = max(amount / 4, 1e-4)
        return self

    def _probes(self, knots: Array) -> Array:
        first, last = knots[self._owners], knots[self._owners + 1]
        return np.asarray(first + self._parts * (last - first))

    def _overshoots(self, knots: Array) -> Array:
        return np.asarray((knots - np.clip(knots, *self._problem.limits)) / self._units)

    def _intrusions(self, knots: Array) -> Array:
        room = self._problem.space.room(self._probes(knots))
        return np.asarray(self._push * np.minimum(room - self._margins, 0))

    def _energy(self, knots: Array) -> float:
        times = self._problem.times(knots, self._stage.sharpness) / self._time
        if not (times >= 0).all():
            return math.inf
        lengths = _THRIFT * ((np.diff(knots, axis=0) / self._units) ** 2).sum(axis=1)
        penalties = np.append(_LIMIT_WEIGHT * self._overshoots(knots), self._intrusions(knots))
        return float((times**2 + lengths) @ (1 / self._fractions) + penalties @ penalties) / 2

    def _system(self) -> tuple[Array, Array]:
        """By the knots that move. The Hessian is in lower banded form."""
        problem = self._problem
        knots = self.knots
        size = self._size
        with np.errstate(invalid="ignore"):
            parts = segment_derivatives(
                problem.metric, knots, self._stage.sharpness, self._units, problem.limits
            )
        weights = 1 / (self._fractions * self._time**2)[:, None]
        slopes = parts[0] * weights
        bends = parts[1] * weights[..., None]
        ends = np.hstack([knots[:-1], knots[1:]]) / np.tile(self._units, 2)
        slopes += _THRIFT * (self._tension @ ends[..., None])[..., 0]
        bends += _THRIFT * self._tension
        overshoots = self._overshoots(knots[1:])
        last = range(size, 2 * size)
        slopes[:, size:] += _LIMIT_WEIGHT**2 * overshoots
        bends[:, last, last] += _LIMIT_WEIGHT**2 * (overshoots != 0)
        self._add_obstacles(slopes, bends)
        if problem.target is not None:
            across = (
                linearise(problem.target.misses, knots[-1:], problem.limits)[1][0] * self._units
            )
            bends[-1, size:, size:] += _TARGET_WEIGHT**2 * np.linalg.pinv(across, 1e-6) @ across
        gradient = slopes[:, size:].copy()
        gradient[:-1] += slopes[1:, :size]
        hessian = self._banded(bends)
        return gradient.ravel()[: hessian.shape[1]], hessian

    def _add_obstacles(self, slopes: Array, bends: Array) -> None:
        intrusions = self._intrusions(self.knots)
        if (near := intrusions.any(axis=1)).any():
            places = self._probes(self.knots)[near]
            problem = self._problem
            rises = linearise(problem.space.room, places, problem.limits)[1]
            rises *= self._push * self._units * (intrusions[near, :, None] < 0)
            part = self._parts[near, None]
            rows = np.concatenate([(1 - part) * rises, part * rises], axis=2)
            np.add.at(slopes, self._owners[near], (intrusions[near, :, None] * rows).sum(axis=1))
            np.add.at(bends, self._owners[near], rows.swapaxes(1, 2) @ rows)

    def _banded(self, blocks: Array) -> Array:
        size = self._size
        width = self.knots.size
        rows, columns = np.tril_indices(2 * size)
        cells = (rows - columns) * width + columns + size * np.arange(len(blocks))[:, None]
        bands = np.bincount(cells.ravel(), blocks[:, rows, columns].ravel(), 2 * size * width)
        return bands.reshape(2 * size, width)[:, size : None if self._problem.target else -size]

    def _step(self, gradient: Array, hessian: Array) -> Array | None:
        try:
            step = solveh_banded(hessian, -gradient, lower=True).reshape(-1, self._size)
        except (LinAlgError, ValueError):  # indefinite, or not finite
            return None
        problem = self._problem
        knots = self.knots.copy()
        knots[1 : len(step) + 1] += step * self._units
        if problem.target is None:
            return knots
        inside = np.clip(knots[-1], *problem.limits)
        end, miss = problem.target.approach(inside, problem.pace, problem.limits, 6)
        return None if miss else knots + fractions(len(step))[:, None] * (end - knots[-1])
