"""The life of a goal: wait for data, plan, keep the path true to the map, and say how it ended."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.config import PlannerConfig
from firl_planner.failures import InvalidGoalError, PlanningError, StaleDataError, StalledError
from firl_planner.planner import Plan, Planner
from firl_planner.route import Headway, Route
from firl_planner.rules import measure
from firl_planner.timing import arrival_time
from firl_planner.warm_up import warm_up
from firl_terrain.cost_field import CostField

Phase = Literal["idle", "waiting", "active", "succeeded", "failed", "cancelled"]

# With less than this to go the route is left alone, unless it is blocked or the robot leaves it, s.
_FINAL_APPROACH = 1.5
# A blocked route may be followed, while another is sought, until the block is this near, m.
_STOP_SHORT = 1.2
# Plans are this far apart after one has failed, and while a block is still far away, s.
_RETRY = 1.0
# With no headway for this long, the next plan starts from the robot and not from its path, s.
_RESTART = 3.0
# Each change of route by choice makes the next one about three times harder for this long, s.
_SWITCH_MEMORY = 20.0


@dataclass(frozen=True)
class Progress:
    """`path` is the same object until it is replanned, and None whenever the robot must not move.

    `code` is a failure's, and is empty otherwise. `message` also says what a waiting goal waits
    for. Times include acceleration and lag; they and the distance are NaN until there is a plan.
    """

    phase: Phase = "idle"
    path: TimedPath | None = None
    code: str = ""
    message: str = ""
    time_to_go: float = math.nan
    distance_to_go: float = math.nan
    predicted_time: float = math.nan
    solver: str = ""

    @property
    def running(self) -> bool:
        """Whether there is a goal that has not ended."""
        return self.phase in ("waiting", "active")


def missing_data(
    config: PlannerConfig, now: float, state: BodyState | None, field: CostField | None
) -> str:
    """What is wrong with the data; empty if nothing is."""
    if state is None or field is None:
        return f"no {'odometry' if state is None else 'map'} has arrived"
    if not state.valid:
        return "the odometry is not a finite pose and velocity"
    for name, age, limit in (
        ("odometry", now - state.stamp, config.max_state_age),
        ("map", now - field.stamp, config.max_field_age),
    ):
        if not abs(age) <= limit:
            return f"the {name} is {abs(age):.1f} s {'old' if age > 0 else 'ahead of the clock'}"
    return ""


def is_standing(config: PlannerConfig, state: BodyState) -> bool:
    """Whether the robot is slow enough to have arrived."""
    slow = math.hypot(*state.twist[:2]) <= config.rest_speed
    return bool(slow and abs(state.twist[2]) <= config.rest_turn)


class Navigator:
    """Call `update` about ten times a second. An ended goal's outcome stays until the next goal."""

    def __init__(self, config: PlannerConfig, shared: SharedConfig) -> None:
        self._config, self._robot = config, shared.robot
        self._planner = Planner(config, shared)
        warm_up()
        self.progress = Progress()
        self._pose: Array | None = None
        self._begin(0.0, np.zeros(3))

    def set_goal(self, now: float, goal: ArrayLike) -> None:
        """Replace the present goal by (x, y, yaw). A goal that is refused replaces nothing."""
        pose = np.array(goal, dtype=float)
        if pose.shape != (3,) or not np.isfinite(pose).all():
            raise InvalidGoalError("the goal must be three finite numbers: x, y and yaw")
        if self._pose is not None:
            self._planner.require_near(self._pose, pose)
        pose[2] = se2.wrap(pose[2])
        self._begin(now, pose)
        self.progress = Progress("waiting", message="the goal has not been planned yet")

    def cancel(self) -> None:
        """End the present goal, if there is one."""
        if self.progress.running:
            self.progress = replace(self.progress, phase="cancelled", path=None, message="")

    def update(self, now: float, state: BodyState | None, field: CostField | None) -> Progress:
        """Take the newest odometry and field, and say what the robot should follow."""
        if state is not None and state.valid:
            self._pose = state.pose
        if self.progress.running:
            try:
                self.progress = self._step(now, state, field)
            except PlanningError as error:
                failed = replace(self.progress, phase="failed", path=None)
                self.progress = replace(failed, code=error.code, message=str(error))
        return self.progress

    def _begin(self, now: float, goal: Array) -> None:
        self.goal = goal
        self._route: Route | None = None
        self._headway = Headway()
        self._data_at, self._had_data = now, False
        self._planned_at = -math.inf
        self._switched_at: list[float] = []
        self._trouble: tuple[float, PlanningError] | None = None

    def _step(self, now: float, state: BodyState | None, field: CostField | None) -> Progress:
        config = self._config
        missing = missing_data(config, now, state, field)
        if missing or state is None or field is None:
            limit = config.stale_timeout if self._had_data else config.first_data_timeout
            if abs(now - self._data_at) > limit:
                raise StaleDataError(missing)
            return self._waiting(missing)
        self._data_at, self._had_data = now, True
        if self._has_arrived(state):
            done = replace(self.progress, time_to_go=0.0, distance_to_go=0.0, message="")
            return replace(done, phase="succeeded", path=None)
        self._planner.require_near(state.pose, self.goal)
        self._headway.record(now, state.pose)
        if self._headway.idle > config.stall_timeout:
            raise StalledError(f"the robot has made no progress for {config.stall_timeout:g} s")
        self._maintain(now, state.pose, field)
        if self._route is None:
            return self._waiting(str(self._trouble[1]) if self._trouble else "")
        return self._following(self._route, state)

    def _has_arrived(self, state: BodyState) -> bool:
        config, (x, y, yaw) = self._config, se2.between(self.goal, state.pose)
        there = math.hypot(x, y) <= config.goal_distance and abs(yaw) <= config.goal_angle
        return bool(there and is_standing(config, state))

    def _maintain(self, now: float, pose: Array, field: CostField) -> None:
        """Replan if it is time to, and drop a route that is no longer safe to follow."""
        config, route = self._config, self._route
        if route is not None:
            apart, askew = route.locate(pose)
            if apart > config.off_path_distance or askew > config.off_path_angle:
                self._route = route = None
        clear_for = 0.0 if route is None else self._clear_distance(route, field)
        wait = _RETRY if self._trouble or clear_for > 2 * _STOP_SHORT else 0.0
        if route is not None and clear_for == math.inf:
            self._trouble = None
            finishing = route.plan.time_s - route.times_ahead[0] < _FINAL_APPROACH
            wait = math.inf if finishing and not self._is_stuck else config.replan_period
        if now - self._planned_at >= wait:
            self._planned_at = now
            self._replan(now, pose, field)
        if self._route is route and clear_for < _STOP_SHORT:
            self._route = None

    @property
    def _is_stuck(self) -> bool:
        return self._headway.idle > _RESTART

    def _clear_distance(self, route: Route, field: CostField) -> float:
        """Metres along the route to where it is blocked; infinite if it is not."""
        blocked_at = measure(self._planner.rules(field, route.ahead[0]), route.ahead).blocked_at
        return math.inf if blocked_at is None else route.distance(blocked_at)

    def _replan(self, now: float, pose: Array, field: CostField) -> None:
        try:
            self._route, self._trouble = Route(now, self._choose(now, pose, field)), None
        except InvalidGoalError:
            raise
        except PlanningError as error:
            since = self._trouble[0] if self._trouble else now
            if now - since >= self._config.patience:
                raise
            self._trouble = since, error

    def _choose(self, now: float, pose: Array, field: CostField) -> Plan:
        """The present route, refined on this field, unless it is blocked or clearly beaten.

        A new path starts on the old one, so that replanning neither jolts the robot nor accepts
        its drift.
        """
        if self._route is None:
            return self._planner.plan(pose, self.goal, field)
        ahead = self._route.ahead
        if self._is_stuck or field.margin(ahead[0]) < min(field.margin(pose), 0.0):
            ahead = np.concatenate([[pose], ahead[min(3, len(ahead) - 1) :]])
        kept = self._planner.repair(ahead, field, self._route.plan.solver)
        if kept is None:
            return self._planner.plan(ahead[0], self.goal, field)
        recent = sum(now - then < _SWITCH_MEMORY for then in self._switched_at)
        gain = 1 - (1 - self._config.switch_gain) ** (3**recent)
        to_beat = (1 - gain) * kept.cost - self._config.switch_cost
        try:
            better = self._planner.plan(ahead[0], self.goal, field, to_beat=to_beat)
        except PlanningError:
            return kept
        self._switched_at.append(now)
        return better

    def _waiting(self, message: str) -> Progress:
        self._headway.pause()
        return replace(self.progress, phase="waiting", path=None, message=message)

    def _following(self, route: Route, state: BodyState) -> Progress:
        to_go = arrival_time(route.ahead, route.times_ahead, self._robot, state.twist)
        first = self.progress.predicted_time
        return Progress(
            "active",
            route.path,
            time_to_go=to_go,
            distance_to_go=route.distance(),
            predicted_time=to_go if math.isnan(first) else first,
            solver=route.plan.solver,
        )
