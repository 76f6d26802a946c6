"""Where a path may start, and the configurations at which it may end."""

import math

import numpy as np
from numpy.typing import ArrayLike

from firl_bodies.descent import Problem
from firl_bodies.space import Space, Target
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_planner.failures import GoalBlockedError

_TRIES = 4  # at reaching a target, for each seed


class OutOfReachError(GoalBlockedError):
    """No configuration inside the limits, and clear of the obstacles, was found at the goal."""


def find_ends(
    problem: Problem,
    start: Array,
    goal: ArrayLike | Target,
    seeds: int,
    random: np.random.Generator,
) -> Array:
    """Configurations at the goal, the nearest first.

    `start` is a configuration (n,). `goal` is another, or a `Target` that many may reach.
    """
    space = problem.space
    if isinstance(goal, Target):
        found = [goal.approach(start, problem.pace, problem.limits, 40)]
        reach = np.abs((found[0][0] - start) * problem.pace).max() / problem.pace
        tries = (space.scatter(start, reach, random) for _ in range(_TRIES * seeds))
        found += [goal.approach(q, problem.pace, problem.limits, 40) for q in tries]
        ends = np.array([q for q, miss in found if not miss])
        if not len(ends):
            raise OutOfReachError(f"the goal is out of reach, by {min(m for _, m in found):.3g}")
        ends = np.array([q if space.free(q[None])[0] else _freed(problem, goal, q) for q in ends])
        if not len(ends := ends[space.free(ends)]):
            raise OutOfReachError("the goal is out of reach: each pose there is in an obstacle")
    else:
        ends = configuration(goal, "goal", len(start))[None]
        if cause := why_barred(ends[0], space):
            raise OutOfReachError(f"the goal is out of reach: {cause}")
    ends = space.wound(ends, start)
    ends = ends[np.sort(np.unique(ends.round(4), axis=0, return_index=True)[1])]
    ends = ends[np.argsort([problem.times(np.linspace(start, q, 5)).sum() for q in ends])]
    return np.asarray(ends[: max(seeds // 2, 1)])


def other_ways(space: Space, start: Array, end: Array) -> Array:
    """The same end, with each angle in turn going the other way round.

    `start` and `end` are configurations (n,). The result is (angles, n).
    """
    return np.asarray(end + np.diag(math.tau * np.where(end > start, -1, 1))[list(space.angles)])


def _freed(problem: Problem, target: Target, q: Array) -> Array:
    """Slide along the target, out of the obstacles. It stays where it is if that fails."""
    room = problem.space.room
    least = 0.1 * problem.space.margin
    clear = Target(lambda q: np.hstack([target.misses(q), np.minimum(room(q) - least, 0)]))
    moved, miss = clear.approach(q, problem.pace, problem.limits, 40)
    return q if miss else moved


def configuration(values: ArrayLike, name: str, dimension: int) -> Array:
    q = np.array(values, float)
    if q.shape != (dimension,) or not np.isfinite(q).all():
        raise InputError(f"the {name} must be {dimension} finite numbers")
    return q


def why_barred(q: Array, space: Space) -> str:
    """Why the body cannot be at q, if it cannot."""
    lower, upper = space.limits(len(q))
    for axis in np.flatnonzero((q < lower) | (q > upper)):
        return f"axis {axis} is at {q[axis]:g}, outside {lower[axis]:g} to {upper[axis]:g}"
    return "" if space.free(q[None])[0] else "it is in an obstacle"
