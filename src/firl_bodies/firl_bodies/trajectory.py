"""Timing a path: on the envelope's boundary, wherever the limits on acceleration allow.

With s along the path and u = ṡ², the envelope is u ≤ 1 / F(q, q′)², and an axis's acceleration
q′ u′ / 2 + q″ u is linear in the u at a step's two ends. A pass backwards finds the most from which
the rest can be kept to, and a pass forwards takes as much of that as it can reach.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PPoly

from firl_bodies.metric import Metric
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError


@dataclass(frozen=True)
class Trajectory:
    """The body passes `grid` of the curve at `times`, at `rates` of it a second."""

    curve: PPoly
    grid: Array
    rates: Array
    times: Array

    @property
    def duration(self) -> float:
        """Seconds."""
        return float(self.times[-1])

    def at(self, times: ArrayLike) -> tuple[Array, Array, Array]:
        """Configurations, velocities and accelerations. Outside its span the body is at rest."""
        asked = np.asarray(times, float)
        when = np.clip(asked, 0, self.duration)
        step = np.clip(np.searchsorted(self.times, when, "right") - 1, 0, len(self.times) - 2)
        gain = (np.diff(self.rates**2) / (2 * np.diff(self.grid)))[step]
        since = when - self.times[step]
        rate = self.rates[step] + gain * since
        along = self.grid[step] + since * (self.rates[step] + rate) / 2
        rate, gain = ((value * (asked == when))[..., None] for value in (rate, gain))
        slope = self.curve(along, 1)
        return self.curve(along), slope * rate, slope * gain + self.curve(along, 2) * rate**2


def fastest(
    metric: Metric, curve: PPoly, grid: Array, accelerations: ArrayLike | None, stop: bool
) -> Trajectory:
    """The quickest way along a curve.

    `grid` holds the values of the curve's parameter at which the speed is set. `accelerations` (n,)
    bound each axis, if given.
    """
    paces = metric.gauge(curve(grid), curve(grid, 1))
    if not paces.any():
        return Trajectory(curve, grid, 0 * grid, 0 * grid)
    # At a cusp the curve stands still, and its neighbours set the pace.
    beside = np.minimum(np.append(paces[1:], np.inf), np.append(np.inf, paces[:-1]))
    squares = np.maximum(np.maximum(paces, beside), 1e-3 * paces.max()) ** -2.0
    if accelerations is not None:
        squares[-1] *= not stop
        limits = axis_limits(accelerations, "accelerations", metric.dimension)
        squares = _reachable(*_rows(curve, grid, limits), squares)
    rates = np.sqrt(squares)
    spans = 2 * np.diff(grid) / (rates[:-1] + rates[1:])
    return Trajectory(curve, grid, rates, np.append(0.0, np.cumsum(spans)))


def axis_limits(values: ArrayLike, name: str, dimension: int) -> Array:
    """One for each axis, from that or from one for all."""
    limits = np.asarray(values, float)
    if limits.shape not in ((), (dimension,)) or not (np.isfinite(limits) & (limits > 0)).all():
        raise InputError(f"{name} must be one positive number, or {dimension} of them")
    return np.broadcast_to(limits, dimension)


def _rows(curve: PPoly, grid: Array, limits: Array) -> tuple[Array, Array]:
    """The a and b of every a·u_i + b·u_(i+1) ≤ 1, which hold at both ends of step i."""
    spans = np.diff(grid)[:, None]
    early, late = (grid[:-1] + part * spans[:, 0] for part in (1e-6, 1 - 1e-6))
    first, last = (curve(along, 1) / (2 * spans * limits) for along in (early, late))
    a = np.hstack([curve(early, 2) / limits - first, -last])
    b = np.hstack([first, last + curve(late, 2) / limits])
    return np.hstack([a, -a]), np.hstack([b, -b])


def _reachable(a: Array, b: Array, most: Array) -> Array:
    most, squares = most.copy(), np.zeros(len(most))
    for i in reversed(range(len(a))):
        rising = b[i] > 0
        falling = b[i] < 0
        # Eliminating u_(i+1), which lies from 0 to its own most, leaves rows k·u_i ≤ 1.
        alone = a[i] / (1 - np.minimum(b[i], 0) * most[i + 1])
        up = b[i, rising, None]
        down = -b[i, falling]
        paired = (a[i, rising, None] * down + a[i, falling] * up) / (up + down)
        most[i] = 1 / max(1 / most[i], alone.max(), paired.max(initial=0))
    for i in range(len(a)):
        rising = b[i] > 0
        reach = ((1 - a[i, rising] * squares[i]) / b[i, rising]).min(initial=most[i + 1])
        squares[i + 1] = max(reach, 1e-6 * most[i + 1])
    return squares
