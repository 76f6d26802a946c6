"""The trained flow: from noise to whole geodesics, several at once, in one ONNX call."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_core.onnx_model import Model
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.geodesic import path_time, time_fractions
from firl_geometry.jit import kernel
from firl_geometry.se2 import advance, twists, wrap_angle
from firl_planner.flow import family
from firl_planner.flow.initial_guesses import SEGMENTS

MODELS = Path(__file__).parents[1] / "models"
KIND = "flow"
# A sample is each segment's velocity in units of the axis limits, then the logarithm of the time.
SAMPLE_SIZE = 3 * SEGMENTS + 1
# One of three equally likely routes is missed by 8 samples in 4% of queries, and by 16 in 0.2%.
SAMPLES = 16


def observations(conditions: tuple[str, ...], sample_size: int) -> tuple[str, ...]:
    """The input row of a flow model: what it is conditioned on, then the noise it starts from."""
    return conditions + tuple(f"noise_{i}" for i in range(sample_size))


class Sampler:
    """A flow model with a fixed set of noise rows, so that a query always has the same answer."""

    def __init__(self, path: Path, kind: str, conditions: tuple[str, ...], size: int) -> None:
        self._model = Model(path, kind, observations(conditions, size))
        self.card = self._model.card
        noise = np.random.default_rng(0).standard_normal((SAMPLES // 2, size))
        # Opposite pairs: where two answers are equally likely, a pair finds both.
        self._rows = np.hstack([np.zeros((SAMPLES, len(conditions))), np.vstack([noise, -noise])])

    def __call__(self, conditions: list[float]) -> Array:
        rows = self._rows.astype(np.float32)
        rows[:, : len(conditions)] = conditions
        return self._model(rows).astype(float)


@dataclass(frozen=True)
class Proposals:
    """Paths (n, knots, 3) from the origin to the goal, shortest first, and their lengths (n,).

    `time_to_go` is the network's own prediction. `misses` (n, 2) are the metres and radians by
    which each sample missed the goal, before it was bent to end there.
    """

    paths: Array
    times: Array
    time_to_go: float
    misses: Array


class Flow:
    """Proposes geodesics for any envelope near the family of `flow_family`."""

    def __init__(self, path: Path | None = None) -> None:
        self._sample = Sampler(path or MODELS / "flow.onnx", KIND, family.CONDITIONS, SAMPLE_SIZE)

    def propose(self, goal: Array, envelope: Envelope) -> Proposals | None:
        """`goal` is seen from the start. None if it or the envelope is out of range."""
        member = family.nearest_member(envelope)
        units = member.units * family.mirror(goal)
        reduced = goal / units
        near, far = family.DISTANCE
        if member.misfit > family.MAX_MISFIT or not near <= family.size(reduced) <= far:
            return None
        samples = self._sample(family.conditions(member.shape, member.packed, reduced))
        spans = family.size(reduced) * np.exp(samples[:, -1])
        limits = units * [1.0, member.shape.lateral, 1.0]
        paths, times, misses = _decode(samples, spans, limits, goal, envelope.packed)
        order = np.argsort(times)[: np.isfinite(times).sum()]
        if not len(order):
            return None
        time_to_go = float(spans[order[0]] * member.seconds)
        return Proposals(paths[order], times[order], time_to_go, misses[order])


def encode(knots: Array, shape: family.EnvelopeShape, time: float) -> Array:
    """The sample of a geodesic in the member's units: the inverse of what `Flow` does with one."""
    velocities = twists(knots) / (
        time * time_fractions(SEGMENTS)[:, None] * [1.0, shape.lateral, 1.0]
    )
    goal = np.array([knots[-1, 0], knots[-1, 1], wrap_angle(knots[-1, 2])])
    return np.append(velocities, math.log(time / family.size(goal)))


@kernel
def _decode(
    samples: Array, spans: Array, limits: Array, goal: Array, packed: Array
) -> tuple[Array, Array, Array]:
    count = len(samples)
    fractions = time_fractions(SEGMENTS)
    paths = np.zeros((count, SEGMENTS + 1, 3))
    times = np.empty(count)
    misses = np.empty((count, 2))
    steps = np.empty((SEGMENTS, 3))
    for n in range(count):
        for i in range(3 * SEGMENTS):
            steps[i // 3, i % 3] = samples[n, i] * spans[n] * fractions[i // 3] * limits[i % 3]
        knots = paths[n]
        dx, dy, turn = _integrate(steps, goal, knots)
        misses[n, 0] = math.hypot(dx, dy)
        misses[n, 1] = abs(turn)
        for _ in range(3):
            _bend(steps, knots, fractions, limits, dx, dy, turn)
            dx, dy, turn = _integrate(steps, goal, knots)
        knots[-1, 0], knots[-1, 1], knots[-1, 2] = goal[0], goal[1], knots[-1, 2] + turn
        times[n] = path_time(knots, packed)
    return paths, times, misses


@kernel
def _integrate(steps: Array, goal: Array, knots: Array) -> tuple[float, float, float]:
    """Fill `knots` from the origin, and return what is left to the goal."""
    for i in range(len(steps)):
        knots[i + 1, 0], knots[i + 1, 1], _ = advance(
            knots[i, 0], knots[i, 1], knots[i, 2], steps[i, 0], steps[i, 1], steps[i, 2]
        )
        knots[i + 1, 2] = knots[i, 2] + steps[i, 2]
    return goal[0] - knots[-1, 0], goal[1] - knots[-1, 1], wrap_angle(goal[2] - knots[-1, 2])


@kernel
def _bend(
    steps: Array, knots: Array, fractions: Array, limits: Array, dx: float, dy: float, turn: float
) -> None:
    """Change the twists by the least that, to first order, moves the path's end by this much."""
    effects = np.zeros((steps.size, 3))
    gram = np.zeros((3, 3))
    for i in range(len(steps)):
        yaw = 0.5 * (knots[i, 2] + knots[i + 1, 2])
        effects[3 * i, 0] = effects[3 * i + 1, 1] = math.cos(yaw)
        effects[3 * i, 1] = math.sin(yaw)
        effects[3 * i + 1, 0] = -math.sin(yaw)
        effects[3 * i + 2, 0] = 0.5 * (knots[i, 1] + knots[i + 1, 1]) - knots[-1, 1]
        effects[3 * i + 2, 1] = knots[-1, 0] - 0.5 * (knots[i, 0] + knots[i + 1, 0])
        effects[3 * i + 2, 2] = 1.0
    for k in range(steps.size):
        for a in range(3):
            for b in range(3):
                gram[a, b] += fractions[k // 3] * limits[k % 3] ** 2 * effects[k, a] * effects[k, b]
    wanted = np.array([dx, dy, turn])
    for a in range(3):  # Gauss-Jordan; the matrix is positive definite
        for b in range(3):
            ratio = gram[b, a] / gram[a, a] if b != a else 0.0
            wanted[b] -= ratio * wanted[a]
            for c in range(3):
                gram[b, c] -= ratio * gram[a, c]
    for k in range(steps.size):
        for a in range(3):
            ease = fractions[k // 3] * limits[k % 3] ** 2
            steps[k // 3, k % 3] += ease * effects[k, a] * wanted[a] / gram[a, a]
