"""One query's lattice search, from laying the lattice out to saying why there is no way."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_planner.config import MAX_WEIGHT, PlannerConfig
from firl_planner.failures import InvalidGoalError, NoPathError, StartBlockedError
from firl_planner.free_space import Query
from firl_planner.lattice.grid import Lattice
from firl_planner.lattice.heuristic import cost_to_go
from firl_planner.lattice.search import EXHAUSTED, FOUND, NO_GOAL, PAUSED, Search
from firl_planner.objective import ESCAPE_RADIUS, PlanningProblem
from firl_terrain.cost.cost_field import CostField

MAX_LATTICE_NODES = 150_000_000
# The heuristic's weight rises after each round of this many expansions.
_ROUND = 10_000
_WEIGHT_GROWTH = 1.12
# After this many expansions, as many more are spent on seeing whether the goal is shut in.
_SUSPICIOUS = 5 * _ROUND
# What a search may spend when there already is a path.
_OPTIONAL = 8 * _ROUND
# The heuristic is taken to overestimate a path's cost by no more than this ratio.
_PESSIMISM = 1.03
# The lattice reaches this far past the map, the start and the goal, m.
_RIM = 1.5
_NO_ROOM = "no path: every way is blocked, or leaves the body no room to pass or turn"


def find_route(
    config: PlannerConfig, problem: PlanningProblem, query: Query, field: CostField, to_beat: float
) -> Array:
    """Poses from start to goal. With a finite cost `to_beat`, it gives up early."""
    lattice = _lattice(config, query, field)
    start = lattice.nearest(query.start)
    goal = lattice.nearest(query.goal)
    estimates = cost_to_go(problem, lattice, start, goal)
    if estimates is None:
        raise NoPathError("no path: no ground that the body fits on joins start and goal")
    if _PESSIMISM * to_beat < estimates[start // config.headings] < math.inf:
        raise NoPathError("no path that is cheap enough")
    budget = config.max_expansions if to_beat == math.inf else min(config.max_expansions, _OPTIONAL)
    search = Search(problem, lattice, query.start, goal, estimates, budget)
    weight = config.weight
    outcome = PAUSED
    while outcome == PAUSED and search.expansions < budget:
        if search.expansions == _SUSPICIOUS and to_beat == math.inf:
            _require_open_goal(problem, lattice, query, search)
        outcome = search.run(min(_ROUND, budget - search.expansions), weight)
        weight = min(weight * _WEIGHT_GROWTH, MAX_WEIGHT)
    if outcome == FOUND:
        return np.concatenate([search.path()[:-1], [query.goal]])
    if outcome != EXHAUSTED:
        raise NoPathError(f"no path within planner.max_expansions ({budget})")
    near_start = math.pi * (ESCAPE_RADIUS / config.step) ** 2 * config.headings
    if search.expansions < near_start and field.margin(query.start) < 0:
        raise StartBlockedError.at(field.why(query.start)[1])
    raise NoPathError(_NO_ROOM)


def _require_open_goal(
    problem: PlanningProblem, lattice: Lattice, query: Query, forward: Search
) -> None:
    """Every move can be made backwards, so a flood from the goal finds all that can reach it."""
    flood = Search(problem, lattice, query.goal, NO_GOAL, None, _SUSPICIOUS, forward.guard)
    if flood.run(_SUSPICIOUS) == EXHAUSTED and not (flood.expanded & forward.expanded).any():
        raise NoPathError(_NO_ROOM)


def _lattice(config: PlannerConfig, query: Query, field: CostField) -> Lattice:
    ends = np.array([query.start[:2], query.goal[:2]])
    far_corner = field.origin + field.resolution * np.array(field.layers.shape[1::-1])
    low = np.clip(field.origin, ends.min(0) - config.max_detour, ends.min(0)) - _RIM
    high = np.clip(far_corner, ends.max(0), ends.max(0) + config.max_detour) + _RIM
    lattice = Lattice.covering(query.goal, low, high, config.step, config.headings, config.reach)
    if lattice.size > MAX_LATTICE_NODES:
        raise InvalidGoalError(
            f"this goal needs a lattice of more than {MAX_LATTICE_NODES:,} nodes; "
            "choose a nearer one, or a larger planner.step"
        )
    return lattice
