"""A stretch of a coarse route as a path, without a search, where the body has no choice to make."""

import numpy as np
from scipy import ndimage

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.objective import PlanningProblem, densified, measure, path_cost
from firl_planner.planner import Plan
from firl_planner.refinement import refine
from firl_terrain.cost.cost_field import CostField

_BASELINE = 4  # places to each side, over which the route's heading is taken
_FEWEST_PLACES = 18  # with fewer, the path is mostly its two ends
_MOST_TURN = 1.6  # rad at an end, past which it may be better to reverse or to step sideways
_SPACINGS = (0.5, 0.2)  # m between knots
_ASIDE = np.outer([0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45], [0, 1, 0])
_ENOUGH_ROOM = 0.7  # m
_BY_FLIGHT = 0.6  # m
_ROOMY = 0.9  # of the spare margin
_SAMPLED = 10  # poses, of which one is tried with the body turned round


def along_route(
    problem: PlanningProblem, field: CostField, start: Array, places: Array, target: Array
) -> Plan | None:
    """From one pose to another, facing along (n, 3) places. None if the planner must search.

    That is so on stairs, in zones, where it is tight, and on a slope that is better reversed on.
    """
    if len(places) < _FEWEST_PLACES or len(field.packed.zones):
        return None
    east, north = (places[2 * _BASELINE :, :2] - places[: -2 * _BASELINE, :2]).T
    along = np.column_stack([places[_BASELINE:-_BASELINE, :2], np.arctan2(north, east)])
    poses = np.vstack([start, _off_edges(field, along), target])
    turns = se2.wrap(poses[[1, -1], 2] - poses[[0, -2], 2])
    if np.abs(turns).max() > _MOST_TURN or field.layer_at("stairs", poses).min() < _BY_FLIGHT:
        return None
    poses = densified(refine(problem, poses, _SPACINGS))
    totals = measure(problem, poses)
    if totals.blocked_at is not None or _is_tight(problem, field, poses):
        return None
    if _reverses_somewhere(problem, poses):
        return None
    return Plan(poses, totals.times, totals.cost, "refine")


def _off_edges(field: CostField, poses: Array) -> Array:
    """A route runs as near to an edge as a body's middle can, where refinement finds no slope."""
    choices = se2.compose(poses[:, None], _ASIDE)
    room = np.minimum(field.layer_at("support", choices), _ENOUGH_ROOM)
    shifts = ndimage.uniform_filter1d(_ASIDE[room.argmax(axis=1)], _BASELINE + 1, axis=0)
    return se2.compose(poses, shifts)


def _is_tight(problem: PlanningProblem, field: CostField, poses: Array) -> bool:
    margins = field.margin(poses)
    return bool(margins.min() < _ROOMY * min(problem.spare, margins[0], margins[-1]))


def _reverses_somewhere(problem: PlanningProblem, poses: Array) -> bool:
    steps = (poses[k : k + 2] for k in range(0, len(poses) - 1, _SAMPLED))
    return any(path_cost(problem, at + [0, 0, np.pi]) < path_cost(problem, at) for at in steps)
