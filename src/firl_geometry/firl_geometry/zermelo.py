"""Motion in wind or current: the envelope shifted by a drift (Zermelo's navigation problem)."""

import math
from dataclasses import dataclass

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import gauge, gauge_gradient
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel


@kernel
def drifted_gauge(
    packed: Array, vx: float, vy: float, wz: float, drift_x: float, drift_y: float
) -> float:
    """The time T of a twist v over the ground, under a body-frame drift W in m/s: F(v - TW) = T.

    It is infinite, downwind too, where the body cannot hold its place: F(-W) ≥ 1.
    """
    if not gauge(packed, -drift_x, -drift_y, 0.0) < 1.0:
        return math.inf
    # F(v - TW) - T is convex and falling, so Newton's steps rise to its root and never pass it.
    time = 0.0
    for _ in range(60):
        own, dx, dy, _ = gauge_gradient(packed, vx - time * drift_x, vy - time * drift_y, wz)
        step = (own - time) / (1.0 + dx * drift_x + dy * drift_y)
        time += step
        if step <= 1e-7 * time:
            break
    return time


@dataclass(frozen=True)
class Zermelo:
    """The closed forms for an ellipsoid vᵀhv ≤ 1 that is carried by a wind W, in any dimension."""

    h: Array
    wind: Array

    def __post_init__(self) -> None:
        if not self.wind @ self.h @ self.wind < 1:
            raise InputError("the drift is faster than the body can hold")

    def randers(self) -> tuple[Array, Array]:
        """The matrix a and the one-form b of F(v) = √(vᵀav) + b·v."""
        lowered = self.h @ self.wind
        slack = 1 - self.wind @ lowered
        return (slack * self.h + np.outer(lowered, lowered)) / slack**2, -lowered / slack

    def gauge(self, velocities: Array) -> Array:
        """F of (..., n) velocities."""
        a, b = self.randers()
        return np.asarray(np.sqrt(np.sum(velocities @ a * velocities, axis=-1)) + velocities @ b)

    def dual(self, covector: Array) -> float:
        """F*(p), the greatest p·v over the envelope."""
        return float(covector @ self.wind + math.sqrt(covector @ np.linalg.solve(self.h, covector)))

    def inverse_legendre(self, covector: Array) -> Array:
        """The velocity of size F*(p) that gains most along p.

        With ρ the time to a goal, the way there is that of -dρ, and not minus that of dρ.
        """
        raised = np.linalg.solve(self.h, covector)
        return np.asarray(self.dual(covector) * (self.wind + raised / math.sqrt(covector @ raised)))
