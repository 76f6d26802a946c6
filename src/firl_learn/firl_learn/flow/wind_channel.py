"""The head-wind channel: a point with unit airspeed, in the wind W = (-β exp(-y²/0.8²), 0).

It shows the flow on a metric that varies from place to place. A path is (n + 1, 2) knots, joined
by straight lines.
"""

import math
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, gauge_gradient
from firl_geometry.errors import InputError
from firl_geometry.geodesic import time_fractions
from firl_geometry.jit import kernel
from firl_geometry.zermelo import drifted_gauge
from firl_planner.flow.model import MODELS, Sampler

KIND = "channel"
WIDTH = 0.8
SEGMENTS = 20
SAMPLE_SIZE = 2 * SEGMENTS + 1
RANGES = {
    "start_x": (-3.5, -1.2),
    "start_y": (-1.8, 1.8),
    "goal_x": (2.0, 3.0),
    "goal_y": (-2.0, 2.0),
    "beta": (0.3, 0.96),
}
CONDITIONS = tuple(RANGES)
_AIRSPEED = Envelope.randers(1.0, 1.0, 1.0, 1.0).packed
_FRACTIONS = time_fractions(SEGMENTS)


@kernel
def _segments(knots: Array, packed: Array, beta: float, points: int) -> tuple[Array, Array]:
    """Each segment's time by the midpoint rule, and its derivatives (n, 2, 2) by its two ends."""
    times = np.zeros(len(knots) - 1)
    slopes = np.zeros((len(knots) - 1, 2, 2))
    for i in range(len(times)):
        dx = knots[i + 1, 0] - knots[i, 0]
        dy = knots[i + 1, 1] - knots[i, 1]
        for j in range(points):
            part = (j + 0.5) / points
            y = knots[i, 1] + part * dy
            wind = -beta * math.exp(-((y / WIDTH) ** 2))
            time = drifted_gauge(packed, dx, dy, 0.0, wind, 0.0)
            _, px, py, _ = gauge_gradient(packed, dx - time * wind, dy, 0.0)
            scale = 1.0 / ((1.0 + px * wind) * points)
            shear = scale * px * time * wind * 2.0 * y / WIDTH**2
            times[i] += time / points
            for end in range(2):
                sign = 2.0 * end - 1.0
                slopes[i, end, 0] += sign * scale * px
                slopes[i, end, 1] += sign * scale * py + shear * (part if end else 1.0 - part)
    return times, slopes


def segment_times(knots: Array, beta: float, points: int = 32) -> Array:
    """The seconds that each segment takes; infinite where the wind cannot be held."""
    return _segments(np.ascontiguousarray(knots, dtype=float), _AIRSPEED, beta, points)[0]


def refine(knots: Array, betas: tuple[float, ...]) -> tuple[Array, float]:
    """The nearest geodesic at constant Finsler speed, under the mean of these winds' gauges.

    (β,) is the true metric, and (β, -β) its symmetric part.
    """
    path = knots.copy()

    def energy(inner: Array) -> tuple[float, Array]:
        path[1:-1] = inner.reshape(-1, 2)
        parts = [_segments(path, _AIRSPEED, beta, 3) for beta in betas]
        times = sum(p[0] for p in parts)
        slopes = sum(p[1] for p in parts)
        pulls = (times / _FRACTIONS)[:, None, None] * slopes
        return 0.5 * np.sum(times**2 / _FRACTIONS), (pulls[:-1, 1] + pulls[1:, 0]).ravel()

    best = minimize(energy, knots[1:-1].ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    path[1:-1] = best.x.reshape(-1, 2)
    return path, float(np.mean([segment_times(path, beta).sum() for beta in betas]))


def shortest(start: Array, goal: Array, betas: tuple[float, ...]) -> tuple[Array, float]:
    """The better of the geodesics that pass on either side of the wind's core.

    `start` and `goal` are points (x, y), m. The time is the mean over the winds `betas`.
    """
    part = np.append(0.0, np.cumsum(_FRACTIONS))[:, None]
    line = start + part * (goal - start)
    bow = np.sin(math.pi * part) * [0.0, 1.5]
    return min((refine(line + side * bow, betas) for side in (1, -1)), key=lambda found: found[1])


def encode(knots: Array, time: float) -> Array:
    """The sample of a geodesic: each segment's velocity over the ground, then the log time."""
    return np.append(np.diff(knots, axis=0) / (time * _FRACTIONS[:, None]), math.log(time))


class ChannelFlow:
    """The flow conditioned on start, goal and β."""

    def __init__(self, path: Path | None = None) -> None:
        self._sample = Sampler(path or MODELS / "channel.onnx", KIND, CONDITIONS, SAMPLE_SIZE)

    def propose(self, start: Array, goal: Array, beta: float) -> tuple[Array, float]:
        """The fastest sample, sheared to end at the goal, and the metres by which it missed.

        `start` and `goal` are points (x, y), m.
        """
        conditions = [*start, *goal, beta]
        for (name, (low, high)), value in zip(RANGES.items(), conditions):
            if not low <= value <= high:
                raise InputError(f"the channel's flow knows {name} from {low} to {high} only")
        samples = self._sample(conditions)
        steps = samples[:, :-1].reshape(-1, SEGMENTS, 2) * np.exp(samples[:, -1:, None])
        misses = goal - start - _FRACTIONS @ steps
        steps = (steps + misses[:, None]) * _FRACTIONS[:, None]
        paths = start + np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0), (0, 0)))
        best = np.argmin([segment_times(path, beta).sum() for path in paths])
        return paths[best], float(np.linalg.norm(misses[best]))
