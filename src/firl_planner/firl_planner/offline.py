"""Queries that need no robot: on open ground, or on a stored map."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firl_core.limits import within_speed_limit
from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.envelope import Envelope, sphere
from firl_planner.config import PlannerConfig
from firl_planner.failures import (
    GoalBlockedError,
    InvalidStartError,
    NoPathError,
    StartBlockedError,
)
from firl_planner.free_space import Query
from firl_planner.objective import level_prices, measure
from firl_planner.open_ground import open_field
from firl_planner.planner import Plan, Planner
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper

# A stored map has no tracking error to forgive: no foot may start past an edge, m.
_START_TOLERANCE = 0.03
# A map of up to this many cells gets one field for all queries.
_SMALL_MAP = 250_000
# On a larger one a query's field first reaches this far past its ends, m, and grows by this ratio.
_FIRST_REACH = 5.0
_GROWTH = 2.5
# The rim of such a field reads as a drop, which is felt this far inside it, m.
_RIM = 2.0


def furthest_reach(config: PlannerConfig) -> float:
    """Of a stored map, a plan reads no further than this from the rectangle round its ends, m."""
    return config.max_detour + 2 * _RIM


class SurveyPlanning(NamedTuple):
    """What plans on a finished survey. `true_mapper` has the true metric, for timing a path."""

    planner: Planner
    mapper: CostMapper
    true_mapper: CostMapper

    @classmethod
    def of(cls, config: PlannerConfig, cost: CostConfig, shared: SharedConfig) -> "SurveyPlanning":
        """Both mappers are one, unless a baseline's geometry plans."""
        tolerance = min(config.start_tolerance, _START_TOLERANCE)
        planner = Planner(config.model_copy(update={"start_tolerance": tolerance}), shared)
        mapper = true_mapper = CostMapper(cost, shared)
        if shared.geometry != "finsler":
            true_mapper = CostMapper(cost, shared.model_copy(update={"geometry": "finsler"}))
        return cls(planner, mapper, true_mapper)


class OpenGroundPlanner:
    """Flat, endless ground. Times are under the true envelope, whichever geometry plans."""

    def __init__(
        self, config: PlannerConfig, cost: CostConfig, shared: SharedConfig, envelope: Envelope
    ) -> None:
        self._planner = Planner(config, shared)
        self._envelope = within_speed_limit(envelope, shared.speed_limit)
        self._believed = self._envelope.baseline(shared.geometry)
        self._field = open_field(envelope, cost, shared) if config.objective != "time" else None

    def plan(self, start: ArrayLike, goal: ArrayLike) -> Plan:
        """The path between two poses. There always is one.

        `start` and `goal` are (x, y, yaw) in any one frame, which is also the path's.
        """
        query = Query.of(start, goal)
        fastest = self._planner.free_space.plan(query.start, query.goal, self._believed)
        plan = Plan(fastest.poses, np.zeros(0), fastest.time_s, fastest.solver)
        if self._field is not None:
            problem = self._planner.problem(self._field, query.start)
            plan = self._planner.connect(problem, query.start, query.goal, self._field) or plan
        times = np.cumsum(self._envelope.gauge(se2.twists(plan.poses)))
        return replace(plan, times=np.concatenate([[0.0], times]))


class StoredMapPlanner:
    """A finished survey: no foot is put on ground that it has not seen, inside it or beyond.

    Times are under the true metric, whichever geometry plans. On a large map a query gets a field
    of its surroundings only, until those have cost as much as one of the whole map.
    """

    def __init__(
        self,
        config: PlannerConfig,
        cost: CostConfig,
        shared: SharedConfig,
        envelope: Envelope,
        terrain: TerrainMap,
    ) -> None:
        self._planning = SurveyPlanning.of(config, cost, shared)
        self._furthest = furthest_reach(config)
        self._envelope = envelope
        self._terrain = terrain
        self.cells_built = 0

    def plan(self, start: ArrayLike, goal: ArrayLike) -> Plan:
        """The path between two poses, or a PlanningError.

        `start` and `goal` are (x, y, yaw) in the map's frame.
        """
        query = Query.of(start, goal)
        self._require_on_map(query)
        planner = self._planning.planner
        planner.require_near(query.start, query.goal)
        reach = _FIRST_REACH
        while True:
            window = self._window(query, reach)
            last = window is None or reach >= self._furthest
            field, true_field = self._whole if window is None else self._fields(window)
            _require_seen(query, field)
            try:
                plan = planner.plan(query.start, query.goal, field)
            except NoPathError:
                if last:
                    raise
                needed = _GROWTH * reach
            else:
                needed = self._reach_of(plan, field)
                if last or needed <= reach:
                    times = measure(planner.problem(true_field, query.start), plan.poses).times
                    return replace(plan, times=times)
            reach = min(needed, self._furthest)

    def _require_on_map(self, query: Query) -> None:
        west, east, south, north = self._terrain.extent
        for name, pose, outside in (
            ("start", query.start, InvalidStartError),
            ("goal", query.goal, GoalBlockedError),
        ):
            if not (west <= pose[0] <= east and south <= pose[1] <= north):
                raise outside(
                    f"the {name} ({pose[0]:.2f}, {pose[1]:.2f}) is outside the map, which has "
                    f"x from {west:.2f} to {east:.2f} and y from {south:.2f} to {north:.2f}"
                )

    def _window(self, query: Query, reach: float) -> TerrainMap | None:
        """The map within `reach` of the rectangle round the ends; None for the whole of it."""
        terrain = self._terrain
        ends = np.array([query.start[:2], query.goal[:2]]) - terrain.origin
        low = ((ends.min(axis=0) - reach) // terrain.resolution).astype(int).clip(0)
        high = ((ends.max(axis=0) + reach) // terrain.resolution).astype(int) + 2
        cells = slice(low[1], high[1]), slice(low[0], high[0])
        count = terrain.height[cells].size
        if terrain.height.size <= max(_SMALL_MAP, self.cells_built + count):
            return None
        layers = {name: layer[cells] for name, layer in terrain.layers.items()}
        origin = terrain.origin + terrain.resolution * low
        return TerrainMap.from_layers(terrain.stamp, terrain.resolution, origin, **layers)

    def _reach_of(self, plan: Plan, field: CostField) -> float:
        """How far a field must reach to hold every path that could be cheaper than this one."""
        twists = sphere(200)
        problem = self._planning.planner.problem(field, plan.poses[0])
        pace = (level_prices(problem, twists) / np.hypot(twists[:, 0], twists[:, 1])).min()
        straight = math.dist(plan.poses[0, :2], plan.poses[-1, :2])
        return _RIM + math.sqrt(max((plan.cost / pace) ** 2 - straight**2, 0.0)) / 2

    @cached_property
    def _whole(self) -> tuple[CostField, CostField]:
        return self._fields(self._terrain)

    def _fields(self, terrain: TerrainMap) -> tuple[CostField, CostField]:
        """The one that plans, and the true one."""
        self.cells_built += terrain.height.size
        _, mapper, true_mapper = self._planning
        sealed = terrain.sealed()
        field = mapper.build(sealed, self._envelope)
        return field, field if true_mapper is mapper else true_mapper.build(sealed, self._envelope)


def _require_seen(query: Query, field: CostField) -> None:
    for name, pose, blocked in (
        ("start", query.start, StartBlockedError),
        ("goal", query.goal, GoalBlockedError),
    ):
        if field.seen_margin(pose) <= 0 and field.stances(pose).wall_margin >= 0:
            raise blocked(f"the {name} is blocked: a foot is on ground that was not seen")
