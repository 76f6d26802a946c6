"""The least-time path for any metric: several seeds, refined coarsely, and the best finely."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from firl_bodies.checks import require_envelope
from firl_bodies.descent import Descent, Problem, Stage
from firl_bodies.ends import configuration, find_ends, other_ways, why_barred
from firl_bodies.metric import Metric
from firl_bodies.path import Path, fractions
from firl_bodies.roadmap import find_way
from firl_bodies.space import Space, Target
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_planner.failures import NoPathError, StartBlockedError

COARSE = Stage(segments=8, sharpness=8, probes=4, stiffness=0.002, tolerance=2e-3, steps=15)
MIDDLE = Stage(segments=16, sharpness=24, probes=2, stiffness=0.02, tolerance=5e-4, steps=20)
FINE = Stage(segments=32, sharpness=80, probes=2, stiffness=0.1, tolerance=3e-4, steps=20)
FINEST = Stage(segments=96, sharpness=80, probes=12, stiffness=0.1, tolerance=1e-4, steps=100)
MAX_SEEDS = 1000
_CONTENDER = 1.05  # the second best coarse path is refined too, if it is within this ratio
_UNSEEN = 1.01  # a path this much slower than its midpoints say needs more of them
_EVERYWHERE = Space()


def shortest(
    metric: Metric,
    start: ArrayLike,
    goal: ArrayLike | Target,
    space: Space = _EVERYWHERE,
    seeds: int = 8,
    guesses: Sequence[ArrayLike] = (),
) -> Path:
    """The quickest path found from `seeds` of its own and the caller's `guesses`, each (m, n).

    The search is local, so more seeds find more routes. The same query gives the same path.
    """
    if not (0 <= seeds <= MAX_SEEDS and seeds + len(guesses)):
        raise InputError(f"give 1 to {MAX_SEEDS} seeds, or some guesses")
    limits = space.limits(metric.dimension)
    random = np.random.default_rng(0)
    first = configuration(start, "start", metric.dimension)
    if cause := why_barred(first, space):
        raise StartBlockedError.at(cause)
    require_envelope(metric, first[None])
    target = goal if isinstance(goal, Target) else None
    inside = Metric(metric.dimension, lambda q, v, p: metric.rounded(np.clip(q, *limits), v, p))
    problem = Problem(inside, space, target, metric.pace(first), limits)
    ends = find_ends(problem, first, goal, max(seeds, 1), random)
    if np.abs(ends[0] - first).max() < 1e-9:
        return Path(metric, np.array([first, ends[0]]))
    _require_envelope_along(problem, np.linspace(first, ends[0], 9))
    drafts = [(_fit(problem, guess, first, ends), "guess") for guess in guesses]
    drafts += [(knots, "seeds") for knots in _seeds(problem, first, ends, seeds, random)]
    path = _best(problem, drafts) or _by_roadmap(problem, first, ends, random)
    _require_envelope_along(problem, path.knots)
    return path


def resampled(problem: Problem, knots: Array, segments: int) -> Array:
    """Knots along the same lines, each segment with its share of the time."""
    times = problem.times(knots)
    times = times if np.isfinite(times).all() else np.ones(len(times))
    along = np.append(0.0, np.cumsum(np.maximum(times, 1e-12)))
    wanted = fractions(segments) * along[-1]
    inner = np.column_stack([np.interp(wanted[1:-1], along, axis) for axis in knots.T])
    return np.vstack([knots[0], inner, knots[-1]])


def _best(problem: Problem, drafts: list[tuple[Array, str]]) -> Path | None:
    coarse = [(_descend(problem, knots, COARSE), solver) for knots, solver in drafts]
    coarse = sorted((pair for pair in coarse if pair[0].cost < math.inf), key=lambda p: p[0].cost)
    while coarse:
        least = coarse[0][0].cost
        rivals = [pair for pair in coarse if 1.002 * least < pair[0].cost < _CONTENDER * least]
        middle = [(_descend(problem, d.knots, MIDDLE), s) for d, s in [coarse[0], *rivals[:1]]]
        descent, solver = min(middle, key=lambda pair: pair[0].cost)
        for stage in (FINE, FINEST):
            descent = _descend(problem, descent.knots, stage)
            path = _checked(problem, descent.knots, solver)
            seen = problem.times(descent.knots).sum()
            if path and (stage is FINEST or path.time < _UNSEEN * seen):
                return path
            if not path and not problem.space.free(descent.knots).all():
                break  # no corner was cut: it is caught in an obstacle
        coarse = [pair for pair in coarse if pair[0].cost > 1.002 * least]
    return None


def _by_roadmap(problem: Problem, start: Array, ends: Array, random: np.random.Generator) -> Path:
    ends = np.vstack([ends, *(other_ways(problem.space, start, end) for end in ends)])
    for spread in (1.5,) if np.isfinite(problem.limits).all() else (1.5, 6, 24):
        corners = find_way(problem, start, ends, spread, random)
        if corners is None or len(corners) > FINEST.segments:
            continue
        seed = resampled(problem, corners, FINEST.segments)
        order = np.arange(len(corners) - 2)
        along = np.cumsum(problem.times(corners)) / problem.times(corners).sum()
        places = np.maximum.accumulate(
            np.searchsorted(fractions(FINEST.segments), along[:-1]) - order
        )
        # Each corner gets a knot of its own, so that none is cut.
        seed[np.clip(places, 1, FINEST.segments - len(order)) + order] = corners[1:-1]
        descent = Descent(problem, seed, FINEST).run(problem.space.joins)
        if path := _checked(problem, descent.knots, "roadmap"):
            return path
    raise NoPathError("no way from the start to the goal was found, by seeds or by a roadmap")


def _descend(problem: Problem, knots: Array, stage: Stage) -> Descent:
    return Descent(problem, resampled(problem, knots, stage.segments), stage).run()


def _checked(problem: Problem, knots: Array, solver: str) -> Path | None:
    path = Path(problem.metric, np.clip(knots, *problem.limits), solver)
    return path if path.is_free(problem.space) and path.time < math.inf else None


def _seeds(
    problem: Problem, start: Array, ends: Array, count: int, random: np.random.Generator
) -> Iterator[Array]:
    """Straight to each end, and then bowed, in opposite pairs."""
    along = fractions(COARSE.segments)[:, None]
    ends = np.vstack([ends, other_ways(problem.space, start, ends[0])])
    reach = np.linalg.norm((ends[0] - start) * problem.pace) / problem.pace
    reach = np.minimum(0.5 * reach / math.sqrt(len(start)), np.diff(problem.limits, axis=0)[0] / 4)
    reach[list(problem.space.angles)] = 1.2
    bow = np.zeros(len(start))
    for number in range(-len(ends), count - len(ends)):
        if number >= 0:
            bow = -bow if number % 2 else reach * random.normal(size=len(start))
        end = ends[number if number < 0 else number // 2 % len(ends)]
        knots = np.clip(
            start + along * (end - start) + np.sin(math.pi * along) * bow, *problem.limits
        )
        yield np.vstack([start, knots[1:-1], end])


def _fit(problem: Problem, guess: ArrayLike, start: Array, ends: Array) -> Array:
    """A guess, sheared to begin at the start and end at the goal. It keeps its winding."""
    knots = np.array(guess, float)
    if knots.shape[1:] != start.shape or len(knots) < 2 or not np.isfinite(knots).all():
        raise InputError(f"a guess must be two or more rows of {len(start)} finite numbers")
    end = problem.space.wound(ends[0], knots[-1])
    if problem.target is not None:
        inside = np.clip(knots[-1], *problem.limits)
        near, miss = problem.target.approach(inside, problem.pace, problem.limits, 40)
        end = end if miss else near
    knots += np.linspace(start - knots[0], end - knots[-1], len(knots))
    return np.vstack([start, knots[1:-1], end])


def _require_envelope_along(problem: Problem, places: Array) -> None:
    require_envelope(problem.metric, places[problem.space.free(places)])
