"""Logs of robots whose envelope is known, to score identification against."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, sphere
from firl_planner.envelope.identify.log import MotionLog

PAPER_TRUTH = Envelope.pnorm(1.2, 0.5, 0.4, 1.2, 4.0)
PAPER_RANGE = np.array([1.8, 0.9, 2.0])
STEP = 0.02


class TrueEnvelope(Protocol):
    """Any gauge."""

    def gauge(self, twists: Array) -> Array: ...


class SkewedTruth:
    """Where two tilted, off-centre ellipsoids and a half-space meet. No shape has such creases."""

    _FIRST = np.array([[1.25, 0.35, 0.2], [0.0, 2.2, 0.45], [0.0, 0.0, 0.7]])
    _SECOND = np.array([[1.1, -0.6, 0.0], [0.0, 1.6, -0.35], [0.3, 0.0, 0.85]])

    def gauge(self, twists: Array) -> Array:
        """The largest of the three gauges."""
        first = np.linalg.norm(twists @ self._FIRST.T, axis=-1) + twists @ [-0.5, 0.3, 0.0]
        second = np.linalg.norm(twists @ self._SECOND.T, axis=-1) + twists @ [-0.3, -0.2, 0.15]
        return np.asarray(np.maximum(np.maximum(first, second), twists @ [0.75, 1.2, -0.5]))


def radial_errors(found: Envelope, truth: TrueEnvelope, count: int = 4000) -> Array:
    """The relative error of the top speed, in each of `count` evenly spread directions."""
    return np.asarray(np.abs(truth.gauge(sphere(count)) / found.gauge(sphere(count)) - 1))


def saturate(truth: TrueEnvelope, commands: Array) -> Array:
    """Scale commands back onto the boundary where they lie outside it."""
    return np.asarray(commands / np.maximum(1.0, truth.gauge(commands))[..., None])


def independent_log(
    truth: TrueEnvelope, seed: int, count: int = 6000, reach: Array = PAPER_RANGE
) -> MotionLog:
    """The protocol of Finsler Flow Matching: uniform commands, saturation, and noise of 0.02."""
    random = np.random.default_rng(seed)
    commands = random.uniform(-reach, reach, (count, 3))
    twists = saturate(truth, commands) + random.normal(0, 0.02, commands.shape)
    return MotionLog(STEP * np.arange(count), twists, commands)


@dataclass
class LaggingBody:
    """A dead band, a gain, saturation, a delay and a lag, then a trot's wobble and noise."""

    truth: TrueEnvelope
    seed: int = 0
    gain: float = 1.0
    dead_band: float = 0.0
    delay: float = 0.1
    time_constant: float = 0.25
    twist: Array = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)
        self._pending = [np.zeros(3)] * round(self.delay / STEP)
        self.time = 0.0

    def step(self, command: Array) -> Array:
        """Advance by STEP, and return the twist as odometry would report it."""
        passed = np.where(np.abs(command) > self.dead_band, self.gain * command, 0.0)
        self._pending.append(saturate(self.truth, passed))
        fraction = 1 - np.exp(-STEP / self.time_constant)
        self.twist = self.twist + fraction * (self._pending.pop(0) - self.twist)
        self.time += STEP
        wobble = 0.1 * np.sin(2 * np.pi * np.array([4.0, 2.0, 2.0]) * self.time + [0, 1, 2])
        return np.asarray(self.twist + wobble + self._random.normal(0, 0.02, 3))

    def log(self, commands: Array, hold: float) -> MotionLog:
        """Hold each command for `hold` seconds."""
        held = np.repeat(commands, round(hold / STEP), axis=0)
        twists = np.array([self.step(command) for command in held])
        return MotionLog(STEP * np.arange(len(held)), twists, held)
