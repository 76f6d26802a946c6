"""Going to a pose: wait for data, plan, and keep the path true to the map until it is reached."""

import math

import numpy as np

from firl_core.goal import Goal
from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformError
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.active_path import ActivePath
from firl_nav.behavior import Behavior, Inputs, Step, is_standing
from firl_nav.failures import NoProgressError, TimeLimitError
from firl_nav.progress_checker import LoopDetector, ProgressChecker
from firl_planner.config import PlannerConfig
from firl_planner.failures import InvalidGoalError, PlanningError, StaleDataError, StalledError
from firl_planner.objective import measure
from firl_planner.planner import Plan, Planner
from firl_planner.timing import arrival_time
from firl_terrain.cost.cost_field import CostField

# With less than this to go the route is left alone, unless it is blocked or the robot leaves it, s.
_FINAL_APPROACH = 1.5
# A blocked route may be followed, while another is sought, until the block is this near, m.
_STOP_SHORT = 1.2
# Plans are this far apart after one has failed, and while a block is still far away, s.
_RETRY = 1.0
# With no progress for this long, the next plan starts from the robot and not from its path, s.
_RESTART = 3.0
# Each change of route by choice makes the next one about three times harder for this long, s.
_SWITCH_MEMORY = 20.0
# A goal that has moved by this fraction of its tolerance gets a new route.
_GOAL_MOVED = 0.25


class GoToPose(Behavior):
    """A goal in a frame such as `map` is looked up at every update, so corrections reach it.

    `goal_height` is the ground's at the goal in the odometry frame, if the goal gives one.
    """

    NAME = "go_to_pose"
    NOUN = "a goal"

    def __init__(
        self, goal: Goal, planner: Planner, config: PlannerConfig, robot: RobotConfig
    ) -> None:
        self._given = goal
        self._planner = planner
        self._config = config
        self._robot = robot
        self.goal: Array = np.full(3, math.nan)
        self.goal_height: float | None = None
        self._route: ActivePath | None = None
        self._progress = ProgressChecker()
        self._loops = LoopDetector()
        self._began = self._data_at = math.nan
        self._had_data = False
        self._planned_at = -math.inf
        self._switched_at: list[float] = []
        self._last_error: PlanningError | None = None
        self._failing_since = math.inf

    def validate(self, inputs: Inputs) -> None:
        """Refuse a goal that is too far. One in a frame that moves with the robot is fixed now."""
        odom_frame = self._robot.odom_frame
        self.goal, self.goal_height = self._given.locate(inputs.transforms, odom_frame)
        if inputs.state is not None and inputs.state.valid:
            self._planner.require_near(inputs.state.pose, self.goal)
        if not self._is_in_world_frame(inputs):
            self._given = Goal.planar(odom_frame, self.goal, self.goal_height)
        self.target = "x {:.2f}, y {:.2f}, yaw {:.2f}".format(*self.goal)
        self._began = self._data_at = inputs.now

    def update(self, inputs: Inputs) -> Step:
        """See `Behavior.update`."""
        config = self._config
        now = inputs.now
        if now - self._began > config.time_limit:
            raise TimeLimitError(f"planner.time_limit of {config.time_limit:g} s has passed")
        try:
            state, field = inputs.require_fresh(config)
            self._locate_goal(inputs)
        except StaleDataError as error:
            limit = config.stale_timeout if self._had_data else config.first_data_timeout
            if abs(now - self._data_at) > limit:
                raise
            return self._wait(str(error))
        self._data_at = now
        self._had_data = True
        if self._is_near_goal(state.pose) and is_standing(config, state):
            return Step(done=True)
        self._planner.require_near(state.pose, self.goal)
        self._require_progress(now, state)
        self._maintain(now, state.pose, field)
        if (route := self._route) is None:
            reason = str(self._last_error or "the route is being planned again")
            return self._wait(reason, blocked=self._last_error is not None)
        return Step(
            route.path,
            time_to_go=arrival_time(route.ahead, route.times_ahead, self._robot, state.twist),
            distance_to_go=route.distance(),
            solver=route.plan.solver,
            blocked=self._is_stuck,
        )

    def retry(self) -> None:
        """See `Behavior.retry`."""
        self._clear_error()
        self._planned_at = -math.inf
        self._progress.pause()

    def _is_in_world_frame(self, inputs: Inputs) -> bool:
        """Whether the goal's frame lies beyond the odometry's, as seen from the body."""
        lineage = inputs.transforms.lineage
        odom_frame = self._robot.odom_frame.lstrip("/")
        inverted = self._robot.body_frame.lstrip("/") in lineage(odom_frame)
        return not inverted and odom_frame not in lineage(self._given.frame.lstrip("/"))

    def _locate_goal(self, inputs: Inputs) -> None:
        try:
            located = self._given.locate(inputs.transforms, self._robot.odom_frame)
        except TransformError as error:
            raise StaleDataError(f"the goal's frame is lost: {error}") from None
        self.goal, self.goal_height = located

    def _is_near_goal(self, pose: Array, fraction: float = 1.0) -> bool:
        x, y, yaw = se2.between(self.goal, pose)
        near = math.hypot(x, y) <= fraction * self._config.goal_distance
        return bool(near and abs(yaw) <= fraction * self._config.goal_angle)

    def _require_progress(self, now: float, state: BodyState) -> None:
        self._progress.record(now, state.pose)
        if self._progress.idle > self._config.stall_timeout:
            raise StalledError(f"the robot has got nowhere for {self._config.stall_timeout:g} s")
        self._loops.record(state.position)
        if self._loops.looping:
            walked = self._loops.repeated_distance
            raise NoProgressError(f"the robot has paced {walked:.0f} m over the same ground")

    def _maintain(self, now: float, pose: Array, field: CostField) -> None:
        """Replan if it is time to, and drop a route that is no longer safe to follow."""
        config = self._config
        if self._route is not None:
            apart, askew = self._route.locate(pose)
            if apart > config.off_path_distance or askew > config.off_path_angle:
                self._route = None
        route = self._route
        clear_for = 0.0 if route is None else self._clear_distance(route, field)
        wait = _RETRY if self._last_error or clear_for > 2 * _STOP_SHORT else 0.0
        if route is not None and clear_for == math.inf and self._ends_at_goal(route):
            self._clear_error()
            finishing = route.plan.time_s - route.times_ahead[0] < _FINAL_APPROACH
            wait = math.inf if finishing and not self._is_stuck else config.replan_period
        if now - self._planned_at >= wait:
            self._planned_at = now
            self._replan(now, pose, field)
        if self._route is route and clear_for < _STOP_SHORT:
            self._route = None

    @property
    def _is_stuck(self) -> bool:
        return self._progress.idle > _RESTART

    def _ends_at_goal(self, route: ActivePath) -> bool:
        return self._is_near_goal(route.plan.poses[-1], _GOAL_MOVED)

    def _clear_distance(self, route: ActivePath, field: CostField) -> float:
        """Metres along the route to where it is blocked; infinite if it is not."""
        blocked_at = measure(self._planner.problem(field, route.ahead[0]), route.ahead).blocked_at
        return math.inf if blocked_at is None else route.distance(blocked_at)

    def _replan(self, now: float, pose: Array, field: CostField) -> None:
        try:
            self._route = ActivePath(now, self._choose(now, pose, field))
        except InvalidGoalError:
            raise
        except PlanningError as error:
            self._failing_since = min(self._failing_since, now)
            if now - self._failing_since >= self._config.patience:
                raise
            self._last_error = error
        else:
            self._clear_error()

    def _clear_error(self) -> None:
        self._last_error = None
        self._failing_since = math.inf

    def _choose(self, now: float, pose: Array, field: CostField) -> Plan:
        """The present route, refined on this field, unless it is blocked or clearly beaten.

        A new path starts on the old one, so that replanning neither jolts the robot nor accepts
        its drift.
        """
        route = self._route
        if route is None:
            return self._planner.plan(pose, self.goal, field)
        ahead = route.ahead
        if self._is_stuck or field.margin(ahead[0]) < min(field.margin(pose), 0.0):
            ahead = np.concatenate([[pose], ahead[min(3, len(ahead) - 1) :]])
        kept = None
        if self._ends_at_goal(route):
            kept = self._planner.repair(ahead, field, route.plan.solver)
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

    def _wait(self, reason: str, blocked: bool = False) -> Step:
        self._progress.pause()
        return Step(message=reason, blocked=blocked)
