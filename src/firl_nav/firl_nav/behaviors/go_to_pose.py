"""Going to a pose: wait for data, plan, and keep the path true to the map until it is reached."""

import math

import numpy as np

from firl_core.goal import Goal
from firl_core.robot import RobotConfig
from firl_core.site import SITE_FRAME
from firl_core.state import BodyState
from firl_core.transforms import TransformError
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.active_path import ActivePath
from firl_nav.behavior import Behavior, Inputs, Step, is_standing
from firl_nav.failures import NoProgressError, TimeLimitError
from firl_nav.goal_frames import anchored
from firl_nav.progress_checker import LoopDetector, ProgressChecker
from firl_nav.wayfinder import Wayfinder
from firl_planner.config import PlannerConfig
from firl_planner.failures import InvalidGoalError, PlanningError, StaleDataError, StalledError
from firl_planner.objective import measure
from firl_planner.planner import Plan, Planner
from firl_planner.timing import arrival_time
from firl_site.memory import SiteMemory
from firl_site.storey import Storey, choose_storey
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
# A robot that is let go at its goal may coast this far out of the tolerance, m.
_COASTING = 0.03
# On a site the localiser's error adds to the arrival's, and no sweep is matched in a turn. So the
# robot spends up to this long on a fix this fresh, and on coming within this part of its tolerance.
_SETTLE_FOR = 2.0  # s
_FRESH_FIX = 0.025  # m
_WELL_WITHIN = 0.5


class GoToPose(Behavior):
    """A goal in a frame such as `map` is looked up at every update, so corrections reach it."""

    NAME = "go_to_pose"
    NOUN = "a goal"

    def __init__(
        self,
        goal: Goal,
        planner: Planner,
        memory: SiteMemory,
        config: PlannerConfig,
        robot: RobotConfig,
    ) -> None:
        self._given = goal
        self._planner = planner
        self._memory = memory
        self._wayfinder = Wayfinder(memory, config, robot)
        self._config = config
        self._robot = robot
        self.goal: Array = np.full(3, math.nan)
        self.insists = goal.insists
        self._level: float | None = None  # the height that picks the storey, as the memory has it
        self._level_given_at = 0.0  # m that the robot had walked
        self._path: ActivePath | None = None
        self._progress = ProgressChecker()
        self._loops = LoopDetector()
        self._began = self._data_at = math.nan
        self._had_data = False
        self._planned_at = -math.inf
        self._switched_at: list[float] = []
        self._last_error: PlanningError | None = None
        self._failing_since = self._arrived_at = math.inf

    def validate(self, inputs: Inputs) -> None:
        """Refuse a goal that is too far. One in a frame that moves with the robot is fixed now."""
        odom_frame = self._robot.odom_frame
        self.goal, self.goal_height = self._given.locate(inputs.transforms, odom_frame)
        if inputs.state is not None and inputs.state.valid:
            self._planner.require_near(inputs.state.pose, self.goal)
        self._given = anchored(self._given, inputs.transforms, self._robot)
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
        if not self._had_data:
            self._planner.require_near(state.pose, self.goal)
        self._had_data = True
        place = self._memory.place(state, field)
        storey = self._storey(place[2])
        arrived = self._is_near(self.goal, state.pose) and storey.holds(place[2])
        at_rest = is_standing(config, state) and not self._coasts_away(state)
        if arrived and at_rest and self._may_arrive(inputs, state):
            return Step(done=True)
        if inputs.yielding:
            self._progress = ProgressChecker()
            self._failing_since = math.inf
        self._require_progress(now, state.pose, place)
        self._wayfinder.update(now, place, self.goal, storey, field)
        before = self._path
        index_before = before.index if before else 0
        self._maintain(now, state.pose, field)
        if (route := self._path) is None:
            reason = str(self._last_error or "the route is being planned again")
            return self._wait(reason, blocked=self._last_error is not None)
        time = arrival_time(route.ahead, route.times_ahead, self._robot, state.twist)
        time_beyond, distance_beyond, hazard = self._wayfinder.beyond(route.ahead[-1], self.goal)
        return Step(
            route.path,
            time_to_go=time + time_beyond,
            distance_to_go=route.distance() + distance_beyond,
            hazard_to_go=float(field.hazards(route.ahead).sum()) + hazard,
            hazard_passed=before.hazard_since(index_before, field) if before else 0.0,
            solver=route.plan.solver,
            blocked=self._is_stuck,
        )

    def retry(self) -> None:
        """See `Behavior.retry`."""
        self._clear_error()
        self._path = None
        self._planned_at = -math.inf
        self._wayfinder.retry()
        self._progress.pause()

    def _may_arrive(self, inputs: Inputs, state: BodyState) -> bool:
        """For a robot at rest within its tolerance. See also `Inputs.require_sure`."""
        if self._given.frame.lstrip("/") != SITE_FRAME:
            return True
        self._arrived_at = min(self._arrived_at, inputs.now)
        if inputs.fix is not None and inputs.now - self._arrived_at < _SETTLE_FOR:
            rough = inputs.fix.uncertainty > _FRESH_FIX
            if rough or not self._is_near(self.goal, state.pose, _WELL_WITHIN):
                return False
        inputs.require_sure()
        return True

    def _coasts_away(self, state: BodyState) -> bool:
        rest = se2.compose(state.pose, self._robot.lag * state.twist)
        return math.dist(rest[:2], self.goal[:2]) > self._config.goal_distance + _COASTING

    def _locate_goal(self, inputs: Inputs) -> None:
        try:
            located = self._given.locate(inputs.transforms, self._robot.odom_frame)
        except TransformError as error:
            raise StaleDataError(f"the goal's frame is lost: {error}") from None
        if self._had_data:
            self._planner.require_near(self.goal, located[0])
        self.goal, self.goal_height = located

    def _storey(self, own_level: float) -> Storey:
        """A height in the odometry frame drifts, so it is taken once. With none, the robot's is."""
        memory = self._memory
        located = self._given.frame != self._robot.odom_frame and self.goal_height is not None
        if self._level is None or located:
            self._level_given_at = memory.walked
            self._level = own_level
            if self.goal_height is not None:
                self._level = self.goal_height - memory.height_drift
        walked = memory.walked - self._level_given_at
        return choose_storey(memory, self.goal, self._level, self.insists, walked)

    def _is_near(self, target: Array, pose: Array, fraction: float = 1.0) -> bool:
        x, y, yaw = se2.between(target, pose)
        near = math.hypot(x, y) <= fraction * self._config.goal_distance
        return bool(near and abs(yaw) <= fraction * self._config.goal_angle)

    def _require_progress(self, now: float, pose: Array, place: Array) -> None:
        self._progress.record(now, pose)
        if self._progress.idle > self._config.stall_timeout:
            error = StalledError(f"the robot has got nowhere for {self._config.stall_timeout:g} s")
            if not self._wayfinder.try_elsewhere(error):
                raise error
            self._progress = ProgressChecker()
            self._path = None
        self._loops.record(place)
        if self._loops.dithering:
            self._wayfinder.keep_to_route()
        if self._loops.looping:
            walked = self._loops.repeated_distance
            raise NoProgressError(f"the robot has paced {walked:.0f} m over the same ground")

    def _maintain(self, now: float, pose: Array, field: CostField) -> None:
        """Replan if it is time to, and drop a route that is no longer safe to follow."""
        config = self._config
        if self._path is not None:
            apart, askew = self._path.locate(pose)
            if apart > config.off_path_distance or askew > config.off_path_angle:
                self._path = None
        route = self._path
        clear_for = 0.0 if route is None else self._clear_distance(route, field)
        wait = _RETRY if self._last_error or clear_for > 2 * _STOP_SHORT else 0.0
        if route is not None and clear_for == math.inf and self._ends_at_target(route):
            self._clear_error()
            finishing = route.plan.time_s - route.times_ahead[0] < _FINAL_APPROACH
            wait = math.inf if finishing and not self._is_stuck else config.replan_period
        if now - self._planned_at >= wait:
            self._planned_at = now
            self._replan(now, pose, field)
        if route is not None and self._last_error and not self._ends_at_target(route):
            clear_for = min(clear_for, route.distance())  # nothing leads on from its end
        if self._path is route and clear_for < _STOP_SHORT:
            self._path = None

    @property
    def _is_stuck(self) -> bool:
        return self._progress.idle > _RESTART

    def _ends_at_target(self, route: ActivePath) -> bool:
        target = self.goal if self._wayfinder.is_local else self._wayfinder.waypoint
        return target is not None and self._is_near(target, route.plan.poses[-1], _GOAL_MOVED)

    def _clear_distance(self, route: ActivePath, field: CostField) -> float:
        """Metres along the route to where it is blocked; infinite if it is not."""
        blocked_at = measure(self._planner.problem(field, route.ahead[0]), route.ahead).blocked_at
        return math.inf if blocked_at is None else route.distance(blocked_at)

    def _replan(self, now: float, pose: Array, field: CostField) -> None:
        try:
            self._path = ActivePath(now, self._choose(now, pose, field))
        except InvalidGoalError:
            raise
        except PlanningError as error:
            if self._wayfinder.try_nearer(error):
                self._planned_at = -math.inf
                return
            self._last_error = error
            self._failing_since = min(self._failing_since, now)
            if now - self._failing_since >= self._config.patience:
                if not self._wayfinder.try_elsewhere(error):
                    raise
                self._failing_since = math.inf
            elif self._loops.dithering:  # each way that is tried fails in turn, and none for long
                self._wayfinder.try_elsewhere(error)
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
        route = self._path
        if route is None:
            return self._plan(pose, field)
        ahead = route.ahead
        if self._is_stuck or field.margin(ahead[0]) < min(field.margin(pose), 0.0):
            ahead = np.concatenate([[pose], ahead[min(3, len(ahead) - 1) :]])
        kept = None
        if self._ends_at_target(route):
            kept = self._planner.repair(ahead, field, route.plan.solver)
        if kept is None:
            return self._plan(ahead[0], field)
        recent = sum(now - then < _SWITCH_MEMORY for then in self._switched_at)
        gain = 1 - (1 - self._config.switch_gain) ** (3**recent)
        to_beat = (1 - gain) * kept.cost - self._config.switch_cost
        try:
            better = self._plan(ahead[0], field, to_beat, kept.poses)
        except PlanningError:
            return kept
        self._switched_at.append(now)
        return better

    def _plan(
        self, start: Array, field: CostField, to_beat: float = math.inf, kept: Array | None = None
    ) -> Plan:
        target = self._wayfinder.target(self.goal, field)
        plan = self._planner.plan(start, target, field, to_beat=to_beat, kept=kept)
        self._wayfinder.check(plan, field)
        return plan

    def _wait(self, reason: str, blocked: bool = False) -> Step:
        self._progress.pause()
        return Step(message=reason, blocked=blocked)
