"""What a run, live or replayed, keeps for its report. It stays bounded however long that is."""

import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from firl_bags.stream import mean_twist
from firl_core.outcome import Outcome
from firl_core.path import TimedPath
from firl_core.robot import RobotConfig
from firl_core.site import Fix, Zone, to_site
from firl_core.state import BodyState, Command
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_nav.missions.status import StepRecord
from firl_pipeline.run.atlas import Atlas
from firl_pipeline.run.mover_trails import MoverTrails
from firl_pipeline.run.stitched_map import StitchedMap
from firl_pipeline.run.stop import (
    MISHAPS,
    LoggedGoal,
    Mishaps,
    Stop,
    TrueGround,
    worst_mishap,
    zone_outlines,
)
from firl_pipeline.run.trace import PAUSE, TraceBuilder
from firl_pipeline.stack import Stack
from firl_planner.obstruction import Obstruction
from firl_policy.safety.guard import GuardOutput
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.ground_rules import VIEW_REACH, GroundView, RuleMap, classify

MAX_EVENTS = 1000
MAX_GOALS = 300
MAX_STEPS = 5000
MAX_REPLANS = 200
UNKNOWN = np.full(3, math.nan)
_RATE_PERIOD = 0.48  # s over which motion is priced: a whole stride, so that its sway is not
_PASTE_PERIOD = 2.0
_SAME_EVENT = 1.0  # s; a reason that returns within this continues its event
_STALE = 0.5  # s, after which the twist is no longer known
_COMMAND_LIFETIME = 0.5
_OWN_STOREY = 1.5  # m above and below the robot's ground
_PLANNED_REACH = 12.0  # m from the robot, within which the planner may have been blocked


@dataclass
class Event:
    """The guard slowing or stopping. `subject` says whose commands: "FiRL" or "recorded"."""

    subject: str
    mode: str
    reason: str
    start: float
    end: float
    place: Array


def in_force(command: Command | None, now: float) -> Array:
    """The twist that the robot was following: none, once its last command had expired."""
    if command is None or not 0 <= now - command.stamp < _COMMAND_LIFETIME:
        return np.zeros(3)
    return command.twist if np.isfinite(command.twist).all() else np.zeros(3)


class RunLog:
    """Its times are seconds since the first call, and run on across jumps of the clock.

    Keep `state`, `field`, `terrain` and `envelope` up to date, and call `add_row` at each tick.
    Where `field` is only the local one, keep `view` up to date too.
    """

    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot
        self.view: GroundView | None = None
        self.fix: Fix | None = None  # on a site, with its zones
        self.zones: tuple[Zone, ...] = ()
        self.stop: Stop | None = None  # the first mishap, or else the last goal that failed
        self.true_ground: TrueGround | None = None  # round that stop
        self._atlas = Atlas()
        self._last_goal: LoggedGoal | None = None
        self._mishap = ""  # the outcome of the worst so far
        self.state: BodyState | None = None
        self.field: CostField | None = None
        self.terrain: TerrainMap | None = None
        self.envelope: Envelope | None = None
        self.rows = TraceBuilder()
        self.movers = MoverTrails()
        self._stitched_map = StitchedMap()
        self.events: list[Event] = []
        self.goals: list[LoggedGoal] = []
        self.steps: deque[StepRecord] = deque(maxlen=MAX_STEPS)  # the latest, of missions
        self.replans: deque[TimedPath] = deque(maxlen=MAX_REPLANS)
        self.event_counts: Counter[tuple[str, str]] = Counter()  # by subject and mode
        self.goal: LoggedGoal | None = None  # the one that is running
        self._open: dict[tuple[str, str, str], Event] = {}
        self._origin: float | None = None
        self._latest = -PAUSE
        self._pasted = -math.inf
        self._planned = math.nan
        self._valid: BodyState | None = None  # the latest state that was
        self._costed: BodyState | None = None
        self._rates = math.nan, math.nan

    def restart(self) -> None:
        """The clock has jumped."""
        self.stitched_map()
        self.end_goal("cancelled", "the clock jumped")
        self.view = None
        self._origin = self._valid = self._costed = self.state = self.field = self.terrain = None

    def stitched_map(self) -> StitchedMap:
        """All the ground that has been mapped."""
        if self.terrain is not None:
            self._stitched_map.paste(self.terrain)
        return self._stitched_map

    def atlas(self) -> Atlas:
        """The rules of all that ground, by storey."""
        if (view := self._present_view(VIEW_REACH)) is not None:
            self._atlas.paste(classify(view, self._robot), view.feet)
        return self._atlas

    def follow(self, stack: Stack, guard_output: GuardOutput) -> None:
        """Take what an embedded stack knows after a tick."""
        self.state = stack.state
        self.field = stack.field
        self.terrain = stack.terrain_map
        self.envelope = stack.envelope
        if stack.site is not None:
            self.fix = stack.site.fix
            self.zones = stack.site.annotations.zones
        self.add_guard_output("FiRL", guard_output)
        status = stack.status
        if status.planned:
            self.add_plan(status.path, stack.field)
        if status.outcome is None:
            self.add_remark(status.message)
        else:
            self.end_goal(str(status.outcome), status.message, status.obstruction)

    def add_row(self, now: float, sent: Array, own: Array = UNKNOWN) -> None:
        """The twist that the robot is `sent`, and in a replay FiRL's `own`."""
        time = self._elapsed(now)
        if self.state is not None and self.state.valid:
            self._valid = self.state
        if (state := self._valid) is not None:
            self._plan_cost_of(state)
            twist = state.twist if abs(now - state.stamp) < _STALE else UNKNOWN
            posture = state.position[2], state.tilt
            self.rows.add([time, *state.pose, *twist, *sent, *own, *self._rates, *posture])
        self.movers.add(self.field.movers if self.field else ())
        if time - self._pasted >= _PASTE_PERIOD:
            self._pasted = time
            self.atlas()
            self.stitched_map()

    def add_guard_output(self, subject: str, guard_output: GuardOutput) -> None:
        """Begin or prolong an event, unless the guard lets the command pass."""
        if guard_output.mode not in ("slowed", "stopped"):
            return
        time = self._elapsed(guard_output.stamp)
        key = (subject, guard_output.mode, guard_output.reason)
        if key not in self._open or time - self._open[key].end > _SAME_EVENT:
            place = UNKNOWN[:2] if self.state is None else self.state.position[:2]
            self._open[key] = Event(*key, time, time, place)
            self.event_counts[key[:2]] += 1
            if len(self.events) < MAX_EVENTS:
                self.events.append(self._open[key])
        self._open[key].end = time

    def add_goal(self, now: float, pose: Array) -> None:
        """A goal replaces the one before."""
        self.end_goal("preempted", "")
        self.goal = LoggedGoal(self._elapsed(now), pose)
        self._last_goal = self.goal
        self._planned = math.nan
        if len(self.goals) < MAX_GOALS:
            self.goals.append(self.goal)

    def add_plan(self, path: TimedPath | None, field: CostField | None) -> None:
        """Keep a goal's first path with its cost, and the latest of those that followed."""
        goal = self.goal
        if goal is None or path is None or path.stamp == self._planned:
            return
        self._planned = path.stamp
        goal.path = path
        if goal.plan is not None:
            self.replans.append(path)
            return
        goal.plan = path
        if field is not None and len(path.poses) > 1:
            costs = field.balanced_rate(path.poses[:-1], se2.twists(path.poses))
            goal.plan_cost = float(costs.sum())

    def add_step(self, record: StepRecord) -> None:
        """Take a mission's step that has just ended."""
        self.steps.append(replace(record, ended=self._elapsed(record.ended)))

    def add_remark(self, message: str) -> None:
        """Take what the executive says of the running goal; empty while it just walks."""
        if self.goal is not None:
            self.goal.remark = message

    def add_obstruction(self, obstruction: Obstruction | None) -> None:
        """Say what blocked the last goal. Over ROS this may come before its end, or after."""
        if self._last_goal is not None and obstruction is not None:
            self._last_goal.obstruction = obstruction

    def end_goal(self, outcome: str, message: str, obstruction: Obstruction | None = None) -> None:
        """Say how the running goal, if there is one, has ended."""
        if self.goal is not None:
            self.add_obstruction(obstruction)
            if outcome not in (Outcome.REACHED, Outcome.PREEMPTED):
                self._add_stop(outcome, message)
            if not self.goal.outcome:
                self.goal.outcome = outcome
                self.goal.message = message
            self.goal = None

    def add_mishaps(self, known: Mishaps) -> None:
        """Take what a simulator knows. A mishap is the outcome of the goal in which it came."""
        if mishap := worst_mishap(known):
            self._add_stop(*mishap)
            if mishap[0] != self._mishap and self._last_goal is not None:
                self._last_goal.outcome, self._last_goal.message = mishap
            self._mishap = mishap[0]

    def add_true_ground(self, look: Callable[[], TrueGround]) -> None:
        """`look` is called only if the last stop has no true ground yet."""
        if self.stop is not None and self.true_ground is None:
            self.true_ground = look()

    def _add_stop(self, outcome: str, message: str) -> None:
        if (state := self._valid) is None or (self.stop and self.stop.outcome in MISHAPS):
            return
        maps: tuple[RuleMap, ...] = ()
        if (view := self._present_view(_PLANNED_REACH)) is not None:
            remembered = self._atlas.plan(view.feet[2] - _OWN_STOREY, view.feet[2] + _OWN_STOREY)
            maps = remembered, classify(view, self._robot)
        fix = self.fix
        ground = float(state.position[2]) - self._robot.body_height
        zones = zone_outlines(self.zones, fix, ground) if fix else ()
        in_site = to_site(fix.offset, state.position[:2]) if fix and fix.good else None
        movers = self.field.movers if self.field else ()
        self.stop = Stop(
            self._latest, outcome, message, state, self.goal, maps, zones, in_site, movers
        )
        self.true_ground = None

    def _present_view(self, reach: float) -> GroundView | None:
        if self.view is not None or self.field is None or self._valid is None:
            return self.view
        return GroundView.of(
            self.field, self._valid.position - [0, 0, self._robot.body_height], reach
        )

    def _elapsed(self, now: float) -> float:
        if self._origin is None:
            self._origin = now - self._latest - PAUSE
        self._latest = max(self._latest, now - self._origin)
        return self._latest

    def _plan_cost_of(self, state: BodyState) -> None:
        earlier = self._costed
        field = self.field
        if earlier is not None and state.stamp - earlier.stamp < _RATE_PERIOD - 1e-4:
            return
        self._costed = state
        self._rates = (math.nan, math.nan)
        if earlier is None or field is None:
            return
        cost = field.balanced_rate(state.pose, mean_twist(earlier, state))
        risk = math.nan
        column, row = np.rint((state.position[:2] - field.origin) / field.resolution).astype(int)
        if np.isfinite(field.height_at(state.position[:2])):
            risk = float(field.layer("risk")[row, column])
        self._rates = float(cost), risk
