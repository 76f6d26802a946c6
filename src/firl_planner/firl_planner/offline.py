"""Queries that need no robot: on open ground, or on a stored map."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from firl_core.limits import within_speed_limit
from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.envelope import Envelope
from firl_planner.config import PlannerConfig
from firl_planner.failures import GoalBlockedError, InvalidStartError, StartBlockedError
from firl_planner.free_space import Query
from firl_planner.objective import measure
from firl_planner.open_ground import open_field
from firl_planner.planner import Plan, Planner
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper

# A stored map has no tracking error to forgive: no foot may start past an edge, m.
START_TOLERANCE = 0.03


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

    Times are under the true metric, whichever geometry plans.
    """

    def __init__(
        self,
        config: PlannerConfig,
        cost: CostConfig,
        shared: SharedConfig,
        envelope: Envelope,
        terrain: TerrainMap,
    ) -> None:
        tolerance = min(config.start_tolerance, START_TOLERANCE)
        self._planner = Planner(config.model_copy(update={"start_tolerance": tolerance}), shared)
        self._extent = terrain.extent
        sealed = terrain.sealed()
        self.field = self._true_field = CostMapper(cost, shared).build(sealed, envelope)
        if shared.geometry != "finsler":
            finsler = shared.model_copy(update={"geometry": "finsler"})
            self._true_field = CostMapper(cost, finsler).build(sealed, envelope)

    def plan(self, start: ArrayLike, goal: ArrayLike) -> Plan:
        """The path between two poses, or a PlanningError.

        `start` and `goal` are (x, y, yaw) in the map's frame.
        """
        query = Query.of(start, goal)
        for name, pose, outside, unknown in (
            ("start", query.start, InvalidStartError, StartBlockedError),
            ("goal", query.goal, GoalBlockedError, GoalBlockedError),
        ):
            west, east, south, north = self._extent
            if not (west <= pose[0] <= east and south <= pose[1] <= north):
                raise outside(
                    f"the {name} ({pose[0]:.2f}, {pose[1]:.2f}) is outside the map, which has "
                    f"x from {west:.2f} to {east:.2f} and y from {south:.2f} to {north:.2f}"
                )
            if self.field.seen_margin(pose) <= 0 and self.field.stances(pose).wall_margin >= 0:
                raise unknown(f"the {name} is blocked: a foot is on ground that was not seen")
        plan = self._planner.plan(query.start, query.goal, self.field)
        problem = self._planner.problem(self._true_field, query.start)
        return replace(plan, times=measure(problem, plan.poses).times)
