"""A smooth path through knots, and the time that it takes under a metric."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from firl_bodies.metric import Metric
from firl_bodies.space import Space
from firl_bodies.trajectory import Trajectory, fastest
from firl_geometry.arrays import Array
from firl_geometry.geodesic import time_fractions

_PIECES = 12  # of each segment, for times


def fractions(segments: int) -> Array:
    """How far along a path each knot is, from 0 to 1."""
    return np.append(0.0, np.cumsum(time_fractions(segments)))


@dataclass(frozen=True)
class Path:
    """On each axis it stays between neighbouring knots, and so inside any limits that they keep.

    `solver` says what it grew from: `seeds`, a `guess`, a `roadmap`, or, unrefined, the `flow`.
    """

    metric: Metric
    knots: Array
    solver: str = "seeds"

    @cached_property
    def curve(self) -> PchipInterpolator:
        """From 0 to 1."""
        return PchipInterpolator(fractions(len(self.knots) - 1), self.knots)

    @cached_property
    def points(self) -> Array:
        """Configurations (m, n), close enough to be joined by straight lines."""
        points = self.curve(self._grid(_PIECES))  # rounding can take them past a limit
        return np.asarray(np.clip(points, self.knots.min(axis=0), self.knots.max(axis=0)))

    @cached_property
    def time(self) -> float:
        """Seconds on the envelope's boundary, with no limit on acceleration."""
        return self.time_under(self.metric)

    def time_under(self, metric: Metric) -> float:
        """The same route's time for another envelope."""
        chords = np.diff(self.points, axis=0)
        time = float(metric.gauge(self.points[:-1] + chords / 2, chords).sum())
        return math.inf if math.isnan(time) else time

    def is_free(self, space: Space) -> bool:
        """Whether it is clear of the obstacles, at the space's resolution."""
        if space.clearance is None:
            return True
        marks = self.curve.x
        strides = np.abs(np.diff(self.knots, axis=0)).max(axis=1)
        space.checks(strides.sum())
        along = [
            np.linspace(a, b, space.checks(d) + 1) for a, b, d in zip(marks, marks[1:], strides)
        ]
        return bool(space.free(self.curve(np.concatenate(along))).all())

    def trajectory(self, accelerations: ArrayLike | None = None, stop: bool = True) -> Trajectory:
        """As fast as the envelope allows. With a limit on each axis's acceleration it starts from
        rest, and ends at rest unless `stop` is false."""
        return fastest(self.metric, self.curve, self._grid(_PIECES), accelerations, stop)

    def _grid(self, pieces: int) -> Array:
        marks = self.curve.x
        return np.interp(
            np.arange(pieces * (len(marks) - 1) + 1) / pieces, range(len(marks)), marks
        )
