"""Least-time paths on open, flat ground: the flow proposes, and Newton's method refines."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_geometry.geodesic import halved, path_time, refine
from firl_planner.flow import initial_guesses
from firl_planner.flow.family import nearest_member
from firl_planner.flow.model import Flow

MAX_DISTANCE = 10_000.0
# Beyond this misfit an envelope's best route may be one that its family member does not have.
_TRUSTED_MISFIT = 1.05
# A proposal is refined if its time is within this ratio of the best one's.
_CONTENDER = 1.06
_FINE_TOLERANCE = 1e-5
_SAME_POSE = 1e-9


@dataclass(frozen=True)
class FreePath:
    """Poses (n, 3) from start to goal, joined by constant twists that turn less than π.

    `solver` is `flow+refine`; `seeds+refine` outside the flow's training range;
    `flow+seeds+refine` where the flow offers several routes, or knows the envelope only roughly;
    or `none` at the goal.
    """

    poses: Array
    time_s: float
    solver: str


class FreeSpacePlanner:
    """Plans between any two poses, for any envelope, with nothing to prepare for either."""

    def __init__(self, model_path: Path | None = None, extra_seeds: int = 4) -> None:
        """`extra_seeds` are also refined wherever the flow may have missed the best route."""
        self.flow = Flow(model_path)
        self._extra_seeds = extra_seeds

    def plan(self, start: ArrayLike, goal: ArrayLike, envelope: Envelope) -> FreePath:
        """The least-time path.

        `start` and `goal` are poses (x, y, yaw) in any one frame, which is also the path's.
        """
        query = Query.of(start, goal)
        proposals = self.flow.propose(query.relative, envelope)
        if proposals is None:
            return plan_from_seeds(start, goal, envelope)
        routes = initial_guesses.distinct(proposals.paths)
        contenders = proposals.paths[routes & (proposals.times <= _CONTENDER * proposals.times[0])]
        found = [
            refine(knots, envelope.packed, initial_guesses.COARSE_TOLERANCE) for knots in contenders
        ]
        sure = routes.sum() == 1 and nearest_member(envelope).misfit <= _TRUSTED_MISFIT
        if sure or not self._extra_seeds:
            return _finish(query, found, envelope, "flow+refine")
        found += zip(*initial_guesses.search(query.relative, envelope.packed, self._extra_seeds))
        return _finish(query, found, envelope, "flow+seeds+refine")

    def propose(self, start: ArrayLike, goal: ArrayLike, envelope: Envelope) -> list[Array]:
        """The flow's distinct paths, unrefined, best first. Each ends exactly at the goal.

        Outside the flow's training range, the planned path is the only one.
        """
        query = Query.of(start, goal)
        proposals = self.flow.propose(query.relative, envelope)
        if proposals is None:
            return [plan_from_seeds(start, goal, envelope).poses]
        return [
            query.placed(knots)
            for knots in proposals.paths[initial_guesses.distinct(proposals.paths)]
        ]


def plan_from_seeds(
    start: ArrayLike, goal: ArrayLike, envelope: Envelope, count: int = initial_guesses.SEEDS
) -> FreePath:
    """The least-time path that refinement finds from `count` seeds, without the flow.

    `start` and `goal` are poses (x, y, yaw) in any one frame, which is also the path's.
    """
    query = Query.of(start, goal)
    if np.abs(query.relative).max() < _SAME_POSE:
        time = float(envelope.gauge(query.relative))
        return FreePath(np.array([query.start, query.goal]), time, "none")
    found = list(zip(*initial_guesses.search(query.relative, envelope.packed, count)))
    return _finish(query, found, envelope, "seeds+refine")


@dataclass(frozen=True)
class Query:
    """A checked start and goal, and the goal as seen from the start.

    `kept` are the poses of a path between the two that is already known.
    """

    start: Array
    goal: Array
    relative: Array
    kept: Array | None = None

    @classmethod
    def of(cls, start: ArrayLike, goal: ArrayLike) -> "Query":
        first = _pose(start, "start")
        last = _pose(goal, "goal")
        if math.dist(first[:2], last[:2]) > MAX_DISTANCE:
            raise InputError(f"the goal is further than the limit of {MAX_DISTANCE:g} m")
        return cls(first, last, se2.between(first, last))

    def placed(self, knots: Array) -> Array:
        """Knots in the start's frame, as poses whose ends are exactly the query's."""
        poses = se2.compose(self.start, knots)
        poses[0] = self.start
        poses[-1] = self.goal
        return poses


def _pose(values: ArrayLike, name: str) -> Array:
    pose = np.array(values, dtype=float)
    if pose.shape != (3,) or not np.isfinite(pose).all():
        raise InputError(f"the {name} must be three finite numbers: x, y and yaw")
    return pose


def _finish(
    query: Query, found: list[tuple[Array, float]], envelope: Envelope, solver: str
) -> FreePath:
    """Refine the best coarse path at twice and four times the knots."""
    arc = np.array([np.zeros(3), se2.exp(se2.log(query.relative) / 2), query.relative])
    knots, time = min(found, key=lambda candidate: candidate[1])
    for _ in range(2):
        knots, time = refine(halved(knots), envelope.packed, _FINE_TOLERANCE)
    # Where one twist is the answer (straight ahead, a turn on the spot), give just that.
    arc_time = path_time(arc, envelope.packed)
    if not time < arc_time * (1 - 1e-9):
        knots = arc
        time = arc_time
    return FreePath(query.placed(knots), time, solver)
