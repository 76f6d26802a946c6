"""Paths across a site's storeys, with no robot: a coarse route, planned stretch by stretch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from firl_core.io.site_file import zone_label
from firl_core.robot import SharedConfig
from firl_core.site import Zone
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_planner.config import PlannerConfig
from firl_planner.failures import (
    GoalBlockedError,
    InvalidGoalError,
    InvalidStartError,
    NoPathError,
    PlanningError,
    StartBlockedError,
)
from firl_planner.free_space import Query
from firl_planner.objective import measure
from firl_planner.offline import SurveyPlanning
from firl_planner.planner import Plan
from firl_site import checks
from firl_site.along_route import along_route
from firl_site.columns import RESOLUTION
from firl_site.memory import SiteMemory
from firl_site.pricing import Caution
from firl_site.route import Route, Router
from firl_site.storey import ON_SURFACE, Storey
from firl_site.survey import Survey
from firl_site.tiles import CELL, cell_of
from firl_site.waypoints import next_waypoint
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.zones import MOST_AGAINST, metres_against, with_zones

_STRETCHES = (12.0, 7.0, 3.5, 1.8)  # m; each is tried if the one before fails
_CLIMB = 1.6  # m in one stretch, so that it does not pass over itself
_OVERLAP = 1.5  # m at a stretch's end that the next one plans again
_BESIDE = 8  # coarse cells of ground round a stretch
_BARRED = (0.7, 1.3)  # m along a route that could not be followed
_MOST_BARS = 25
_LONGEST_DIAGNOSED = 30.0  # m from start to goal
_FINE = round(CELL / RESOLUTION)


@dataclass(frozen=True)
class SitePlan(Plan):
    """`heights` (n,) are the ground's, at each pose."""

    heights: Array


class _StuckError(NoPathError):
    """No stretch could be planned from the first of these places of the route."""

    def __init__(self, error: PlanningError, places: Array) -> None:
        super().__init__(error, error.obstruction)
        self.places = places


class SitePlanner:
    """No foot is put on ground that the survey lacks. Poses are in the site's frame."""

    def __init__(
        self,
        config: PlannerConfig,
        cost: CostConfig,
        shared: SharedConfig,
        envelope: Envelope,
        survey: Survey,
        zones: Sequence[Zone] = (),
    ) -> None:
        self._planner, self._mapper, self._true_mapper = SurveyPlanning.of(config, cost, shared)
        self._robot = shared.robot
        self._envelope = envelope
        self._survey = survey.suited_to(cost, shared)
        self._memory = SiteMemory(shared.robot, self._survey.tiles)
        self._memory.set_zones(zones)
        self._memory.caution = Caution.of(self._mapper.parameters)

    def plan(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        start_z: float | None = None,
        goal_z: float | None = None,
    ) -> SitePlan:
        """The path between two poses (x, y, yaw), or a PlanningError.

        Without `start_z` the lowest storey there is meant, and without `goal_z` the start's.
        """
        query = Query.of(start, goal)
        level = self._level("start", query.start, start_z, -math.inf)
        storey = Storey(self._level("goal", query.goal, goal_z, level), ON_SURFACE)
        router = Router(self._memory, 0.0)
        failure: PlanningError | None = None
        for _ in range(_MOST_BARS):
            route = router.route(np.append(query.start[:2], level), query.goal, storey)
            if route is None or not route.complete:
                break
            try:
                return self._follow(route, query)
            except _StuckError as error:
                failure = NoPathError(error, error.obstruction)
                router.bar(error.places)
        if router.refusal:
            raise NoPathError(router.refusal)
        raise failure or self._why_apart(query, level, storey)

    def _why_apart(self, query: Query, level: float, storey: Storey) -> NoPathError:
        """On one storey, it names the first thing that blocks the direct way."""
        words = "no path: no ground of the site joins start and goal"
        length = math.dist(query.start[:2], query.goal[:2])
        if storey.holds(level) and length <= _LONGEST_DIAGNOSED:
            ends = np.append(query.start[:2], level), np.append(query.goal[:2], level)
            field = self._field(np.linspace(*ends, int(length / CELL) + 2), self._mapper)
            try:
                self._planner.plan(query.start, query.goal, field)
            except PlanningError as error:
                if error.obstruction:
                    cause = replace(error.obstruction, shut_in=None)
                    return NoPathError(f"{words}; on the direct way {cause}", cause)
        return NoPathError(words)

    def _level(self, end: str, pose: Array, z: float | None, usual: float) -> float:
        invalid = InvalidStartError if end == "start" else InvalidGoalError
        blocked = StartBlockedError if end == "start" else GoalBlockedError
        try:
            level = checks.ground_at(self._survey, f"the {end}", pose, z, usual)
        except InputError as error:
            off_site = end == "goal" and not len(self._survey.columns.tops(pose))
            raise (blocked if off_site else invalid)(error) from None
        index = checks.keep_out_at(self._memory.zones.table, self._robot, pose, level)
        if index is not None:
            zone = zone_label(self._memory.given_zones[index], index)
            raise blocked(f"the {end} is blocked: it lies in the keep-out {zone}")
        field = checks.field_round(self._survey, self._robot, pose, level)
        if problem := checks.stance_problem(field, pose, level):
            raise blocked(f"the {end} is blocked: {problem}")
        return level

    def _follow(self, route: Route, query: Query) -> SitePlan:
        parts: list[SitePlan] = []
        first: int | None = 0
        while first is not None:
            pose = parts[-1].poses[-1] if parts else query.start
            part, first = self._next_part(route, first, pose, query.goal)
            parts.append(part)
        steps = np.concatenate([np.diff(part.times) for part in parts])
        solvers = {step for part in parts for step in part.solver.split("+")}
        return SitePlan(
            np.concatenate([parts[0].poses[:1], *(part.poses[1:] for part in parts)]),
            np.append(0.0, np.cumsum(steps)),
            sum(part.cost for part in parts),
            "+".join(["route", *(s for s in ("lattice", "flow", "refine") if s in solvers)]),
            np.concatenate([parts[0].heights[:1], *(part.heights[1:] for part in parts)]),
            failure_chance=1 - math.prod(1 - part.failure_chance for part in parts),
        )

    def _next_part(
        self, route: Route, first: int, pose: Array, goal: Array
    ) -> tuple[SitePlan, int | None]:
        """From a pose by the route's place `first`; and the place by its end, unless it arrives."""
        ahead = route.places[first:]
        distances = route.distances[first:] - route.distances[first]
        failure: PlanningError = NoPathError("no path: the body does not fit along the route")
        for stretch in _STRETCHES:
            beyond = (distances > stretch) | (np.abs(ahead[:, 2] - ahead[0, 2]) > _CLIMB)
            places = ahead[: int(beyond.argmax()) if beyond.any() else None]
            field = self._field(places, self._mapper)
            last, target = next_waypoint(places, field) if beyond.any() else (0, goal)
            if target is None:
                continue
            try:
                way = places[: last + 1] if beyond.any() else places
                plan = along_route(self._planner.problem(field, pose), field, pose, way, target)
                plan = plan or self._planner.plan(pose, target, field)
                if metres_against(field, plan.poses) > MOST_AGAINST:
                    raise NoPathError("no path: the only way goes against a one-way zone")
            except (NoPathError, GoalBlockedError, StartBlockedError) as error:
                at_goal = target is goal and isinstance(error, GoalBlockedError)
                if at_goal or (not first and isinstance(error, StartBlockedError)):
                    raise
                failure = error
                continue
            if target is goal:
                return self._part(plan.poses, plan.solver, places, field), None
            end = int(
                np.searchsorted(distances, max(distances[last] - _OVERLAP, distances[last] / 2))
            )
            kept = np.hypot(*(plan.poses[:, :2] - ahead[end, :2]).T).argmin() + 1
            return self._part(plan.poses[:kept], plan.solver, places, field), first + end
        low, high = np.searchsorted(distances, _BARRED).clip(max=len(ahead) - 1)
        raise _StuckError(failure, ahead[low : high + 1])

    def _part(self, poses: Array, solver: str, places: Array, field: CostField) -> SitePlan:
        """Times are under the true metric, whichever geometry plans."""
        if self._true_mapper is not self._mapper:
            field = self._field(places, self._true_mapper)
        totals = measure(self._planner.problem(field, poses[0]), poses)
        heights = field.height_at(poses)
        nearest = np.linalg.norm(poses[:, None, :2] - places[:, :2], axis=2).argmin(axis=1)
        over_gap = ~(np.abs(heights - places[nearest, 2]) < _CLIMB / 2)
        heights = np.where(over_gap, places[nearest, 2], heights)
        cost = float(totals.costs[-1])
        chance = field.failure_chance(poses)
        return SitePlan(poses, totals.times, cost, solver, heights, failure_chance=chance)

    def _field(self, places: Array, mapper: CostMapper) -> CostField:
        """Each cell has the surface that is nearest in height to the nearest of the places."""
        cells = cell_of(places)
        low = cells.min(axis=0) - _BESIDE
        levels = np.full(cells.max(axis=0) + _BESIDE + 1 - low, np.nan, np.float32)
        levels[tuple((cells - low).T)] = places[:, 2]
        nearest = ndimage.distance_transform_edt(
            np.isnan(levels), return_distances=False, return_indices=True
        )
        reference = levels[tuple(nearest)].T.repeat(_FINE, axis=0).repeat(_FINE, axis=1)
        terrain = self._survey.columns.sheet(low * _FINE, reference, self._robot)
        field = mapper.build(terrain.sealed(), self._envelope)
        return with_zones(field, self._memory.zones.table, np.zeros(4), float(places[0, 2]))
