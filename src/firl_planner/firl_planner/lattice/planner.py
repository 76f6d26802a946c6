"""One query's lattice search, from laying the lattice out to saying why there is no way."""

import math
from contextlib import suppress

import numpy as np

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_planner import diagnosis
from firl_planner.config import MAX_WEIGHT, PlannerConfig
from firl_planner.failures import InvalidGoalError, NoPathError, StartBlockedError
from firl_planner.free_space import Query
from firl_planner.lattice.connectivity import are_apart
from firl_planner.lattice.corridor import corridor_route
from firl_planner.lattice.grid import Lattice
from firl_planner.lattice.heuristic import COARSE, EXACT, PlaneSearch, Thoroughness
from firl_planner.lattice.search import EXHAUSTED, FOUND, PAUSED, Search
from firl_planner.objective import ESCAPE_RADIUS, PlanningProblem, densified, measure
from firl_planner.obstruction import Barrier
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.layers import FAR, SUPPORT

MAX_LATTICE_NODES = 150_000_000
# The heuristic's weight rises after each round of this many expansions.
_ROUND = 10_000
_WEIGHT_GROWTH = 1.12
# After this many expansions it is asked whether there is a way at all.
_SUSPICIOUS = 5 * _ROUND
# What a search may spend when there already is a path.
_OPTIONAL = 8 * _ROUND
# The heuristic is taken to overestimate a path's cost by no more than this ratio.
_PESSIMISM = 1.03
# A kept path may turn needlessly, and is searched again, unless the cost to beat is within this
# ratio of the heuristic. Every so many poses are compared with the heuristic's way.
_CLOSE_TO_ESTIMATE = 1.15
_SPARSE = 2
# The lattice reaches this far past a map that is not sealed, and past its ends, m.
_RIM = 1.5
# A route that fails the final check is sought again this often, with care this far round the spot.
_ATTEMPTS = 6
_SUSPECT_RADIUS = 0.6  # m
# After one of these, a lattice of up to this many nodes is searched again at half its step.
_NEAR_MISSES = (Barrier.NO_ROOM, Barrier.STAIRS_HEADING)
_MOST_TO_HALVE = 4_000_000


def quick_route(
    config: PlannerConfig, problem: PlanningProblem, query: Query, field: CostField, to_beat: float
) -> Array | None:
    """As `find_route`, but only in a corridor, and not checked. None if that has no route."""
    coarse = _lattice(config.model_copy(update={"step": 2 * config.step, "reach": 1}), query, field)
    plane = _plane_search(problem, field, coarse, query, COARSE, to_beat)
    if plane.estimate == math.inf:
        return None
    return corridor_route(config, problem, query, coarse, plane)


def find_route(
    config: PlannerConfig,
    robot: RobotConfig,
    problem: PlanningProblem,
    query: Query,
    field: CostField,
    to_beat: float,
) -> Array:
    """Poses from start to goal that pass the final check.

    With a finite cost `to_beat`, it gives up early and does not ask why.
    """
    router = _Router(config, robot, problem, query, field, to_beat, optional=to_beat < math.inf)
    try:
        return router.route()
    except NoPathError as error:
        tight = error.obstruction is not None and error.obstruction.barrier in _NEAR_MISSES
        if tight and router.size <= _MOST_TO_HALVE:
            # The room that there is may lie between the lattice's cells.
            finer = config.model_copy(update={"step": config.step / 2})
            with suppress(NoPathError):
                return _Router(finer, robot, problem, query, field, to_beat, optional=True).route()
        raise


def _plane_search(
    problem: PlanningProblem,
    field: CostField,
    lattice: Lattice,
    query: Query,
    how: Thoroughness,
    to_beat: float,
) -> PlaneSearch:
    limit = _PESSIMISM * to_beat
    ends = lattice.nearest(query.start), lattice.nearest(query.goal)
    plane = PlaneSearch(problem, lattice, *ends, how, limit)
    if limit < plane.estimate < math.inf:
        raise NoPathError("no path that is cheap enough")
    if query.kept is not None and to_beat < _CLOSE_TO_ESTIMATE * plane.estimate < math.inf:
        way = lattice.centres_of(plane.route())
        if _are_one_route(field, way, query.kept):
            raise NoPathError("no other way is better")
    return plane


def _are_one_route(field: CostField, points: Array, others: Array) -> bool:
    """Whether two rows of x and y have only free ground between them."""
    gaps = points[::_SPARSE, None, :2] - others[::_SPARSE, :2]
    rooms = [field.layer_at("support", each[::_SPARSE]) for each in (points, others)]
    room = np.nan_to_num(rooms[0], nan=FAR)[:, None] + np.nan_to_num(rooms[1], nan=FAR)
    return bool((np.hypot(gaps[..., 0], gaps[..., 1]) < room).any(axis=1).all())


class _Router:
    """The searches of one query. They share a lattice, a heuristic and a budget."""

    def __init__(
        self,
        config: PlannerConfig,
        robot: RobotConfig,
        problem: PlanningProblem,
        query: Query,
        field: CostField,
        to_beat: float,
        optional: bool,
    ) -> None:
        self._config = config
        self._robot = robot
        self._problem = problem
        self._query = query
        self._field = field
        self._optional = optional
        self._lattice = lattice = _lattice(config, query, field)
        self._budget = min(config.max_expansions, _OPTIONAL) if optional else config.max_expansions
        self._suspect = np.zeros(lattice.rows * lattice.columns, bool)
        self._barred = np.zeros(0, int)
        self.size = lattice.size
        self._goal = lattice.nearest(query.goal)
        plane = _plane_search(problem, field, lattice, query, EXACT, to_beat)
        if plane.estimate == math.inf:
            raise self._refusal(None)
        self._estimates = plane.estimates()

    def route(self) -> Array:
        """Poses from start to goal that pass the final check, or the error that says why not."""
        for _ in range(_ATTEMPTS):
            route = self._search()
            dense = densified(route)
            blocked_at = measure(self._problem, dense).blocked_at
            if blocked_at is None:
                return route
            self._distrust(dense[blocked_at])
        raise self._refusal(self._suspect)

    def _search(self) -> Array:
        problem = self._problem
        query = self._query
        search = Search(
            problem,
            self._lattice,
            query.start,
            self._goal,
            self._estimates,
            self._budget,
            barred=self._barred,
            suspect=self._suspect,
        )
        weight = self._config.weight
        outcome = PAUSED
        while outcome == PAUSED and search.expansions < self._budget:
            if search.expansions == _SUSPICIOUS and self._is_hopeless(search.guard):
                raise self._refusal(self._reached(search))
            outcome = search.run(min(_ROUND, self._budget - search.expansions), weight)
            weight = min(weight * _WEIGHT_GROWTH, MAX_WEIGHT)
        self._budget -= search.expansions
        if outcome == FOUND:
            return np.concatenate([search.path()[:-1], [query.goal]])
        if outcome != EXHAUSTED:
            limit = self._config.max_expansions
            raise NoPathError(f"no path within planner.max_expansions ({limit})")
        near_start = math.pi * (ESCAPE_RADIUS / self._config.step) ** 2 * self._config.headings
        if search.expansions < near_start and self._field.margin(query.start) < 0:
            cause = diagnosis.at_pose(self._field, self._robot, query.start)
            raise StartBlockedError.at(str(cause), cause)
        raise self._refusal(self._reached(search))

    def _distrust(self, pose: Array) -> None:
        """A margin dips just before this pose. Check finely round it; the second time, avoid it."""
        node = self._lattice.nearest(pose)
        if self._suspect[node // self._lattice.headings] and node != self._goal:
            self._barred = np.append(self._barred, node)
        apart = np.linalg.norm(self._lattice.centres() - pose[:2], axis=-1)
        self._suspect |= apart.ravel() < _SUSPECT_RADIUS

    def _refusal(self, reached: Array | None) -> NoPathError:
        """The error that says what blocks the way. `reached` is a mask of cells."""
        if self._optional:
            return NoPathError("no other path")
        ends = np.array([self._query.start, self._query.goal])
        cause = diagnosis.between(self._field, self._robot, self._lattice, ends, reached)
        detour = self._config.max_detour
        places = ends[:, :2] - self._field.origin
        left_out = np.append(places.min(0), self._field.size - places.max(0))
        message = f"no path: {cause}"
        if left_out.max() > detour + _RIM and not cause.shut_in:
            message += f", and no way round lies within planner.max_detour ({detour:g} m)"
        return NoPathError(message, cause)

    def _reached(self, search: Search) -> Array:
        return np.asarray(search.expanded.reshape(-1, self._lattice.headings).any(axis=1))

    def _is_hopeless(self, guard: float) -> bool:
        ground = self._problem, self._field, self._lattice
        return not self._optional and are_apart(
            *ground, self._query, self._estimates, guard, self._budget
        )


def _is_sealed(field: CostField) -> bool:
    """Whether ground that carries no foot runs all the way round the field."""
    support = field.layers[..., SUPPORT]
    return bool(max(support[[0, -1]].max(), support[:, [0, -1]].max()) < 2 * field.resolution)


def _lattice(config: PlannerConfig, query: Query, field: CostField) -> Lattice:
    ends = np.array([query.start[:2], query.goal[:2]])
    # A body can straddle a survey's border, so the heuristic would find false ways round outside.
    rim = 0.0 if _is_sealed(field) else _RIM
    near = max(rim, 2 * config.step)
    far = config.max_detour + _RIM
    low = np.clip(field.origin - rim, ends.min(0) - far, ends.min(0) - near)
    high = np.clip(field.origin + field.size + rim, ends.max(0) + near, ends.max(0) + far)
    lattice = Lattice.covering(query.goal, low, high, config.step, config.headings, config.reach)
    if lattice.size > MAX_LATTICE_NODES:
        raise InvalidGoalError(
            f"this goal needs a lattice of more than {MAX_LATTICE_NODES:,} nodes; "
            "choose a nearer one, or a larger planner.step"
        )
    return lattice
