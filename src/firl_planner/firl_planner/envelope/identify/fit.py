"""Fit every shape to a log, and pick one by its error on points that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_planner.envelope.identify.boundary import MAX_SPEED, Boundary, find_boundary
from firl_planner.envelope.identify.log import MotionLog
from firl_planner.envelope.identify.shapes import SHAPES, Targets, fit_shapes
from firl_planner.envelope.identify.steady import Samples, steady_samples

FOLDS = 4
MAX_POINTS = 2000
TOLERANCE = 0.003  # a simpler shape, which is quicker to plan with, may be this much worse


@dataclass(frozen=True)
class EnvelopeFit:
    """`envelopes` and their mean held-out radial `errors` by shape, and the `shape` picked."""

    shape: str
    envelopes: dict[str, Envelope]
    errors: dict[str, float]
    samples: Samples
    boundary: Boundary

    @property
    def envelope(self) -> Envelope:
        """The envelope of the picked shape."""
        return self.envelopes[self.shape]

    @property
    def lower_bounds(self) -> tuple[str, ...]:
        """The intercepts that the log never reached: the robot may be faster."""
        return self.boundary.lower_bounds


def fit_envelope(log: MotionLog, shape: str | None = None) -> EnvelopeFit:
    """Identify the envelope; `shape` overrules the pick. A log that shows too little is refused."""
    _require_credible_commands(log)
    samples = steady_samples(log)
    boundary = find_boundary(samples)
    targets, folds = _targets(boundary)
    errors = _held_out_errors(targets, folds)
    best = next(name for name in SHAPES if errors[name] <= min(errors.values()) + TOLERANCE)
    return EnvelopeFit(shape or best, fit_shapes(targets), errors, samples, boundary)


def _require_credible_commands(log: MotionLog) -> None:
    """Steadiness is judged against the largest command, so one wild value would spoil the fit."""
    sizes = np.zeros(0) if log.commands is None else np.abs(log.commands).max(axis=1)
    if (sizes > MAX_SPEED).any():
        row = int(sizes.argmax())
        raise InputError(
            f"the command of {sizes[row]:.4g} at t = {log.stamps[row]:.2f} is not credible; "
            "use m/s and rad/s"
        )


def _targets(boundary: Boundary) -> tuple[Targets, Array]:
    """The points to fit, and each one's fold. Neighbours in time, being alike, share a fold."""
    measured = boundary.measured[:: 1 + len(boundary.measured) // MAX_POINTS]
    order = np.arange(len(measured))
    folds = [order * 3 * FOLDS // max(1, len(order)), np.arange(len(boundary.inferred))]
    points = np.concatenate([measured, boundary.inferred])
    bound = np.arange(len(points)) >= len(measured)
    return Targets(points, bound, boundary.caps), np.concatenate(folds) % FOLDS


def _held_out_errors(targets: Targets, folds: Array) -> dict[str, float]:
    errors = {name: np.zeros(len(folds)) for name in SHAPES}
    for fold in range(FOLDS):
        held_out = folds == fold
        for name, envelope in fit_shapes(targets.take(~held_out)).items():
            errors[name][held_out] = np.abs(1 / envelope.gauge(targets.points[held_out]) - 1)
    return {name: float(np.minimum(values, 1.0).mean()) for name, values in errors.items()}
