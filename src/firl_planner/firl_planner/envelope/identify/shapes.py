"""The shapes of envelope, from the simplest to the richest, each fitted to boundary points.

The residual of a point v is log F(v), its relative radial error.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, sphere
from firl_planner.envelope.family import resized

SHAPES = ("symmetric", "randers", "pnorm", "facets")
MAX_POWER = 32.0
OUTLIER_SCALE = 0.1  # of the Cauchy loss
PULL = 0.04  # of the facets towards their start, which settles those that no point bears on
_CORNERS = np.array(list(itertools.product((1.0, -1.0), repeat=3)))
_OVERSHOOT_WEIGHT = 2.0


@dataclass(frozen=True)
class Targets:
    """Boundary `points` (n, 3). Passing outside one that is only a lower `bound` costs more.

    `caps` (4,) are speeds that the intercepts must not exceed.
    """

    points: Array
    bound: Array
    caps: Array

    def take(self, chosen: Array) -> "Targets":
        """Those points alone."""
        return Targets(self.points[chosen], self.bound[chosen], self.caps)

    def weights(self, residuals: Array) -> Array:
        """What each residual is multiplied by."""
        return np.where(self.bound & (residuals < 0), _OVERSHOOT_WEIGHT, 1.0)


def fit_shapes(targets: Targets) -> dict[str, Envelope]:
    """One envelope of each of SHAPES."""
    x, y, w = targets.points.T
    reach = np.quantile([x, -x, np.abs(y), np.abs(w)], 0.98, axis=1)
    speeds = np.clip(reach, 0.05, targets.caps)
    both_ways = np.array([targets.caps[:2].min(), *targets.caps[2:]])
    pnorm = _fit_speeds(Envelope.pnorm, [*speeds, 2.5], [*targets.caps, MAX_POWER], targets)
    return {
        "symmetric": _fit_speeds(_symmetric, speeds[1:], both_ways, targets),
        "randers": _fit_speeds(Envelope.randers, speeds, targets.caps, targets),
        "pnorm": pnorm,
        "facets": _fit_facets(pnorm, targets),
    }


def _symmetric(along: float, lateral: float, yaw: float) -> Envelope:
    return Envelope.randers(along, along, lateral, yaw)


def _fit_speeds(
    build: Callable[..., Envelope],
    start: Array | list[float],
    most: Array | list[float],
    targets: Targets,
) -> Envelope:
    """Fit the logarithms of the speeds, and of a fifth argument p if `build` takes one."""

    def residuals(logs: Array) -> Array:
        errors = np.log(build(*np.exp(logs)).gauge(targets.points))
        return np.asarray(errors * targets.weights(errors))

    upper = np.log(most)
    lower = np.log([0.01, 0.01, 0.01, 0.01, 1.0])[: len(upper)]
    first = np.clip(np.log(start), lower + 1e-3, upper - 1e-3)
    found = scipy.optimize.least_squares(
        residuals, first, bounds=(lower, upper), loss="cauchy", f_scale=OUTLIER_SCALE, ftol=1e-5
    )
    return build(*np.exp(found.x))


def _fit_facets(pnorm: Envelope, targets: Targets) -> Envelope:
    """Free the p-norm's six rows, and add one across each corner. Rows are in units of speed."""
    forward, backward, lateral, yaw = pnorm.intercepts
    scale = np.array([(forward + backward) / 2, lateral, yaw])
    corners = _CORNERS / [[forward if x > 0 else backward, lateral, yaw] for x in _CORNERS[:, 0]]
    rows = np.concatenate([0.9 * pnorm.rows, 0.45 * corners]) * scale
    start = np.append(rows.ravel(), np.log(np.clip(1.5 * pnorm.power, 3.0, MAX_POWER - 1)))
    points = targets.points / scale
    pull = PULL * np.eye(len(start))

    def residuals(values: Array) -> Array:
        errors = _log_gauge(values, points)[0]
        return np.concatenate([errors * targets.weights(errors), pull @ (values - start)])

    def jacobian(values: Array) -> Array:
        errors, derivatives = _log_gauge(values, points)
        return np.concatenate([derivatives * targets.weights(errors)[:, None], pull])

    lower = np.full(len(start), -np.inf)
    upper = np.full(len(start), np.inf)
    lower[-1] = 0.0
    upper[-1] = np.log(MAX_POWER)
    found = scipy.optimize.least_squares(
        residuals, start, jacobian, (lower, upper),
        loss="cauchy", f_scale=OUTLIER_SCALE, ftol=1e-4, max_nfev=60,
    ).x  # fmt: skip
    rows = found[:-1].reshape(-1, 3) / scale
    # Far outside every point, faint axis rows close a direction that the fit left open.
    rows = np.concatenate([rows, 0.2 * pnorm.rows]) if _is_open(rows * scale) else rows
    envelope = Envelope(rows, float(np.exp(found[-1])))
    return resized(envelope, np.minimum(envelope.intercepts, targets.caps))


def _is_open(rows: Array) -> bool:
    return bool((sphere(500) @ rows.T).max(axis=1).min() < 0.2)


def _log_gauge(values: Array, points: Array) -> tuple[Array, Array]:
    """log F at each point, and its derivatives by the rows and by log p."""
    power = np.exp(values[-1])
    along = np.maximum(points @ values[:-1].reshape(-1, 3).T, 1e-9)
    top = along.max(axis=1, keepdims=True)
    logs = np.log(along / top)
    terms = np.exp(power * logs)
    total = terms.sum(axis=1, keepdims=True)
    fractions = np.where(along > 1e-9, terms / total, 0.0)
    by_rows = ((fractions / along)[:, :, None] * points[:, None, :]).reshape(len(points), -1)
    by_power = np.sum(fractions * logs, axis=1, keepdims=True) - np.log(total) / power
    return (np.log(top) + np.log(total) / power)[:, 0], np.hstack([by_rows, by_power])
