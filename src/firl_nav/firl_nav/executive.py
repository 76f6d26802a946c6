"""The executive: it owns what the robot is doing, and gives the policy and the guard one path."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from firl_core.goal import Goal
from firl_core.limits import limits_envelope
from firl_core.outcome import Outcome
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer, TransformError, TransformPendingError
from firl_geometry.errors import FirlError
from firl_nav.behavior import Behavior, Inputs, Runner, Step
from firl_nav.behaviors.go_to_pose import GoToPose
from firl_nav.behaviors.through_poses import ThroughPoses
from firl_nav.encounter import compile_play_out
from firl_nav.face_flight import FaceFlight
from firl_nav.failures import BusyError, InhibitedError, lost_error
from firl_nav.give_way import GiveWay
from firl_nav.leave_flight import LeaveFlight
from firl_nav.look_around import LookAround
from firl_nav.preview import Previewer
from firl_nav.status import Status
from firl_nav.step_aside import StepAside
from firl_nav.task import Listener, Task
from firl_nav.tell_storey import TellStorey
from firl_nav.views.config import ViewsConfig
from firl_nav.views.manager import ViewManager
from firl_planner.config import PlannerConfig
from firl_planner.failures import InvalidGoalError, PlanningError, StaleDataError
from firl_planner.planner import Planner
from firl_planner.warm_up import warm_up
from firl_policy.safety.guard import GuardConfig
from firl_site.active_site import ActiveSite
from firl_site.memory import SiteMemory
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.zones import with_zones

PERIOD = 0.1  # s between ticks
_FRAME_WAIT = 1.0  # s for which a goal's frame may still turn up
_Arrival = TypeVar("_Arrival", PlannerConfig, ViewsConfig)


class Executive:
    """Runs one task at a time. Give it each input as it arrives, and `tick` it every `PERIOD`.

    `status` is the running task's, or else the last one's. `observer` is told of every change of
    it. Call the executive from one thread; only the work from `begin_update` may run in another.
    On a `site`, behaviours get the field with its zones, and no task runs while the robot is lost.
    """

    def __init__(
        self,
        planner: PlannerConfig,
        views: ViewsConfig,
        guard: GuardConfig,
        shared: SharedConfig,
        transforms: TransformBuffer,
        observer: Listener | None = None,
        site: ActiveSite | None = None,
    ) -> None:
        self._config = _attainable(planner, guard.arrive_within)
        self._max_tilt = guard.max_tilt
        self._separation = guard.separation(shared.robot)
        self.shared = shared  # replaced when `risk_alpha` is adjusted
        self._robot = shared.robot
        self._transforms = transforms
        self._observer = observer
        self._planner = Planner(planner, shared)
        warm_up()
        compile_play_out(limits_envelope(shared.robot.limits), self._separation)
        views = _attainable(views, guard.arrive_within)
        self.views = ViewManager(views, self._config, shared, site)
        self.site = site
        self.memory = site.memory if site else SiteMemory(shared.robot)
        self._zoned: tuple[CostField, object, CostField] | None = None
        self.status = Status()
        self.state: BodyState | None = None
        self.field: CostField | None = None
        self._numbers = itertools.count(1)
        self._inhibit_reason = ""
        self._running: Task | None = None
        self._pending: Task | None = None  # waits for its frame, and has replaced nothing yet
        self._updating: Task | None = None

    def add_state(self, state: BodyState) -> None:
        """Take odometry."""
        self.state = state
        self.views.odometer.add_state(state)

    def inputs(self, now: float) -> Inputs:
        """What a behaviour would be given now."""
        fix = self.site.fix if self.site else None
        doubt = self.site.doubt if self.site else ""
        return Inputs(now, self.state, self._zoned_field(), self._transforms, fix, doubt=doubt)

    def localise(self, now: float) -> None:
        """Bring the site's fix up to date. Each tick does so."""
        if self.site is not None:
            state = self.state if self.state and self.state.valid else None
            self.site.update(now, state, self.memory.ground(state, self.field) if state else 0.0)

    def go_to_pose(self, goal: Goal) -> Behavior:
        """The behaviour that walks to a goal, for `submit`."""
        return GoToPose(goal, self._planner, self.memory, self._config, self._robot)

    def go_through(self, goals: Sequence[Goal], passed: int = 0) -> ThroughPoses:
        """The behaviour that passes through poses, less the first `passed`, to the last."""
        return ThroughPoses(goals, self.go_to_pose, self._robot, passed)

    def previewer(self) -> Previewer:
        """Finds paths that are not walked. Use it only while no update is under way."""
        return Previewer(self._planner, self.memory, self._config, self._robot)

    def submit(self, now: float, behavior: Behavior, listener: Listener | None = None) -> int:
        """Begin a task in the place of the present one, and return its number.

        A task that is refused raises a PlanningError or an InputError, and replaces nothing.
        """
        if self._inhibit_reason:
            raise InhibitedError(self._inhibit_reason)
        if self.site is not None and not self.site.is_placed:
            raise lost_error(self.site.fix)
        if not behavior.PREEMPTS and (other := self._running or self._pending):
            raise BusyError(f"{other.behavior.NOUN} is under way; stop it first")
        ready = self._validate(now, behavior, may_wait=True)
        facing = FaceFlight(self._recovering(behavior), self.memory, self._look_from)
        telling = TellStorey(facing, self.site, self._look_from)
        runner = LeaveFlight(telling, self._robot.odom_frame, self._leave_flight_to)
        yielding = GiveWay(runner, lambda: self.shared, self._separation)
        task = Task(next(self._numbers), now, yielding, listener)
        self._preempt(now, self._pending, task)
        self._pending = task
        if ready:
            self._start(now, task)
        return task.status.task

    def cancel(self, now: float, number: int | None = None) -> None:
        """End the task of this number, if it has not ended; or with none, every task."""
        for task in filter(None, (self._running, self._pending)):
            if number in (None, task.status.task):
                self._end(now, task, Outcome.CANCELLED, "it was cancelled")

    def set_inhibit(self, now: float, reason: str) -> None:
        """Take the guard's reason why the robot may not walk. Any reason ends and refuses tasks."""
        self._inhibit_reason = reason
        if reason:
            self._end_all(now, Outcome.ESTOPPED, reason)

    def reset(self, now: float) -> None:
        """The clock has jumped. A task does not outlive the map that it was planned on."""
        self.state = None
        self.field = None
        if self.site is not None:
            self.site.reset()
        self.memory = self.site.memory if self.site else SiteMemory(self._robot)
        self.views.odometer.reset()
        self._end_all(now, Outcome.STALE_DATA, "the clock jumped")

    def tick(self, now: float) -> None:
        """Update the running task in this thread."""
        if work := self.begin_update(now):
            self.finish_update(now, work)

    def begin_update(self, now: float) -> Callable[[], Step] | None:
        """The slow part of a tick, if any is due. Finish one before the next is begun."""
        self.localise(now)
        self._remember(now)
        self._retry_pending(now)
        task = self._running
        if task is None or now - task.updated_at < task.behavior.PERIOD - PERIOD / 2:
            return None
        task.updated_at = now
        self._updating = task
        return partial(task.update, self.inputs(now))

    def finish_update(self, now: float, result: Callable[[], Step]) -> None:
        """`result` returns or raises what that work did. A task ended meanwhile stays so."""
        task = self._updating
        self._updating = None
        if task is None or task is not self._running:
            return
        try:
            step = result()
        except PlanningError as error:
            self._running = None
            self._publish(task.end(now, error.code, str(error), obstruction=error.obstruction))
        except Exception as error:
            self._end(now, task, Outcome.INTERNAL, repr(error))
            raise
        else:
            self._running = None if step.done else task
            self._publish(task.advance(now, step))

    def _remember(self, now: float) -> None:
        """With or without a task. No update is under way, so nothing reads the memory meanwhile."""
        with suppress(StaleDataError):
            fix = self.site.fix if self.site else None
            unzoned = Inputs(now, self.state, self.field, self._transforms, fix)
            self.memory.observe(*unzoned.require_fresh(self._config))

    def _zoned_field(self) -> CostField | None:
        field = self.field
        memory = self.memory
        if field is None or self.state is None or not memory.given_zones:
            return field
        if not (self._zoned and self._zoned[0] is field and self._zoned[1] is memory.zones):
            ground = memory.ground(self.state, field)
            zoned = with_zones(field, memory.zones.table, memory.offset, ground)
            self._zoned = field, memory.zones, zoned
        return self._zoned[2]

    def _recovering(self, behavior: Behavior) -> Runner:
        looking = LookAround(behavior, self._config, self._robot, self._max_tilt)
        return StepAside(looking, self._config, self._robot)

    def _look_from(self, goal: Goal) -> Runner:
        return self._recovering(self.go_to_pose(goal))

    def _leave_flight_to(self, goal: Goal) -> Behavior:
        """The task's own time may have run out."""
        config = self._config.model_copy(update={"time_limit": math.inf})
        return GoToPose(goal, self._planner, self.memory, config, self._robot)

    def _validate(self, now: float, behavior: Behavior, may_wait: bool) -> bool:
        """False if the behaviour's frame is not known yet."""
        try:
            behavior.validate(self.inputs(now))
        except TransformError as error:
            if may_wait and isinstance(error, TransformPendingError):
                return False
            raise InvalidGoalError(str(error)) from None
        return True

    def _retry_pending(self, now: float) -> None:
        if (task := self._pending) is None:
            return
        try:
            if self._validate(now, task.behavior, now - task.submitted_at <= _FRAME_WAIT):
                self._start(now, task)
        except FirlError as error:
            self._end(now, task, outcome_of(error), str(error))

    def _start(self, now: float, task: Task) -> None:
        """The old path stands until the new task's first update, so the robot keeps its stride."""
        path = self.status.path
        self._preempt(now, self._running, task)
        self._pending = None
        self._running = task
        self._publish(task.change(now, path=path))

    def _preempt(self, now: float, old: Task | None, new: Task) -> None:
        if old is not None:
            self._end(now, old, Outcome.PREEMPTED, f"{new.behavior.NOUN} has replaced it")

    def _end_all(self, now: float, outcome: Outcome, message: str) -> None:
        for task in filter(None, (self._running, self._pending)):
            self._end(now, task, outcome, message)

    def _end(self, now: float, task: Task, outcome: Outcome, message: str) -> None:
        if task is self._pending:
            self._pending = None
            task.end(now, outcome, message)
        else:
            self._running = None
            self._publish(task.end(now, outcome, message))

    def _publish(self, status: Status) -> None:
        self.status = status
        if self._observer is not None:
            self._observer(status)


def outcome_of(refusal: FirlError) -> Outcome:
    """The outcome of a task that `submit` has refused."""
    return refusal.code if isinstance(refusal, PlanningError) else Outcome.INVALID_GOAL


def _attainable(config: _Arrival, finest: tuple[float, float]) -> _Arrival:
    """A robot with a dead band cannot take the small steps that a fine arrival needs."""
    distance = max(config.goal_distance, finest[0])
    angle = max(config.goal_angle, finest[1])
    return config.model_copy(update={"goal_distance": distance, "goal_angle": angle})
