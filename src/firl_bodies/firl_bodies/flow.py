"""A flow that was trained on one metric's geodesics: several whole paths in one network pass."""

import math
import pathlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firl_bodies.metric import Metric
from firl_bodies.path import Path, fractions
from firl_bodies.solver import shortest
from firl_bodies.space import Space
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_planner.flow.model import Sampler

KIND = "geodesic"
SEGMENTS = 12
_ALONG = fractions(SEGMENTS)[1:, None]
_SCALE = 0.2  # of a query's size: about how far a geodesic strays from the straight line


@dataclass(frozen=True)
class Queries:
    """What a flow is for: starts and goals, each inside a box given by its two corners (2, n)."""

    metric: Metric
    starts: ArrayLike
    goals: ArrayLike
    space: Space = Space()  # noqa: RUF009

    def __post_init__(self) -> None:
        size = self.metric.dimension
        boxes = (self.starts, self.goals)
        if any(np.shape(box) != (2, size) or not np.isfinite(box).all() for box in boxes):
            raise InputError(f"`starts` and `goals` must each be two corners of {size} numbers")

    @property
    def names(self) -> tuple[str, ...]:
        """Of the flow's conditions."""
        axes = range(self.metric.dimension)
        return tuple(f"{end}_{axis}" for end in ("start", "goal") for axis in axes)

    @property
    def ranges(self) -> Array:
        """The least and the most of each condition, (2, 2n)."""
        return np.sort(np.hstack([self.starts, self.goals]).astype(float), axis=0)

    def encode(self, path: Path, goal: Array) -> Array:
        """Its knots, less the straight line's. The last differs by whole turns of an angle."""
        line, units = self._line(path.knots[0], goal)
        return np.asarray((path.curve(_ALONG[:, 0]) - line) / units).ravel()

    def decode(self, sample: Array, start: Array, goal: Array) -> Array:
        """Knots from the start exactly to the goal.

        `sample` is one flat output of the network. `start` and `goal` are configurations (n,).
        """
        line, units = self._line(start, goal)
        knots = line + sample.reshape(line.shape) * units
        end = self.space.wound(goal, knots[-1])
        inner = np.clip(knots + _ALONG * (end - knots[-1]), *self.space.limits(len(goal)))[:-1]
        return np.vstack([start, inner, end])

    def _line(self, start: Array, goal: Array) -> tuple[Array, Array]:
        pace = self.metric.pace(start)
        size = max(float(np.linalg.norm((goal - start) * pace)), 1e-9)
        units = _SCALE * size / pace
        units[[*self.space.angles]] = math.pi / 2
        return start + _ALONG * (goal - start), units


class Flow:
    """Runs what `firl_learn.flow.own_metric.train_flow` wrote. It needs no torch."""

    def __init__(self, queries: Queries, file: str | pathlib.Path) -> None:
        size = SEGMENTS * queries.metric.dimension
        self._queries = queries
        self._sample = Sampler(pathlib.Path(file), KIND, queries.names, size)
        trained = [self._sample.card.details["ranges"][name] for name in queries.names]
        if not np.array_equal(np.transpose(trained), queries.ranges):
            raise InputError(f"flow {file}: it was trained on other boxes of starts and goals")

    def propose(self, start: ArrayLike, goal: ArrayLike) -> list[Path]:
        """The flow's paths, the quickest first. They are not refined, nor checked for obstacles.

        `start` and `goal` are configurations (n,).
        """
        queries = self._queries
        size = self._queries.metric.dimension
        if not np.shape(start) == np.shape(goal) == (size,):
            raise InputError(f"the start and the goal must each be {size} numbers")
        ends = np.hstack([start, goal]).astype(float)
        for name, value, low, high in zip(queries.names, ends, *queries.ranges):
            if not low <= value <= high:
                raise InputError(f"this flow knows {name} from {low:g} to {high:g} only")
        knots = (queries.decode(row, *np.split(ends, 2)) for row in self._sample(ends.tolist()))
        return sorted((Path(queries.metric, each, "flow") for each in knots), key=lambda p: p.time)

    def plan(self, start: ArrayLike, goal: ArrayLike) -> Path:
        """The best proposals, refined against the true metric and checked.

        `start` and `goal` are configurations (n,).
        """
        space = self._queries.space
        paths = self.propose(start, goal)
        paths.sort(key=lambda path: not space.free(path.points[::4]).all())
        return shortest(self._queries.metric, start, goal, space, 0, [p.knots for p in paths[:2]])
