"""The robot's one mission: starting, pausing and resuming it, and minding the battery."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from firl_core.outcome import Outcome
from firl_core.robot import RobotConfig
from firl_core.site import SITE_FRAME
from firl_geometry import se2
from firl_geometry.errors import FirlError, InputError
from firl_nav.behaviors.call_service import Functions, Services
from firl_nav.executive import Executive
from firl_nav.failures import BusyError
from firl_nav.missions.definition import Mission, parse_mission
from firl_nav.missions.journal import Entry, Journal
from firl_nav.missions.legs import MissionLegs
from firl_nav.missions.sequence import TaskSequence
from firl_nav.missions.status import MissionState, MissionStatus, Progress, StepRecord
from firl_planner.config import PlannerConfig

MAX_RECORDS = 1000
_BATTERY_SILENCE = 30.0  # s, after which the charge is not known
_FULLEST = 105.0  # %; some gauges read a little over
_UNHEARD = "the battery's charge is not reported"
_SAVE_EVERY = 0.5  # m or rad of the robot's motion
_SAME_POSE = 1.2  # m and rad: that, and the way to a stop after a crash


class Missions:
    """Call `tick` straight after each update of the executive. A refusal raises a FirlError.

    The unfinished mission is kept in `journal`, and comes back paused. `odometry_persists` says
    that the odometry frame is the same after a restart. `records` has the latest steps' endings.
    """

    def __init__(
        self,
        executive: Executive,
        planner: PlannerConfig,
        robot: RobotConfig,
        journal: Path | None = None,
        odometry_persists: bool = False,
    ) -> None:
        self._executive = executive
        self._planner = planner
        self._robot = robot
        self._journal = Journal(journal)
        self._odometry_persists = odometry_persists
        self.default_frame = SITE_FRAME if executive.site else robot.odom_frame
        self.services: Services = Functions({})
        self.on_record: Callable[[StepRecord], None] = lambda _: None
        self.records: deque[StepRecord] = deque(maxlen=MAX_RECORDS)
        self.status = MissionStatus()
        self.problem = ""  # with the journal
        self._battery = -math.inf, math.nan  # when it was heard, and per cent
        self._entry: Entry | None = None  # of the mission that is running or paused
        self._mission: Mission
        self._legs: MissionLegs
        self._sequence: TaskSequence | None = None
        self._going_home = ""  # why, while the sequence is the way home
        self._restored = False
        self._restore()

    @property
    def running(self) -> bool:
        """Whether the mission may move the robot."""
        return self.status.state is MissionState.RUNNING

    def set_battery(self, now: float, per_cent: float) -> None:
        """Take the battery's charge. One that cannot be true counts as none."""
        if 0 <= per_cent <= _FULLEST:
            self._battery = now, per_cent

    def check(self, text: str, source: str, from_step: int = 1) -> tuple[Mission, MissionLegs]:
        """Read a mission's YAML, and check it against the site, the views and the services."""
        mission = parse_mission(text, source)
        mission.require_step(from_step, source)
        surroundings = self._executive, self._robot, self.services, self._planner.max_distance
        return mission, MissionLegs(mission, source, *surroundings, self.default_frame)

    def start(self, now: float, text: str, source: str = "mission", from_step: int = 1) -> int:
        """Check a mission, and begin it in the place of any goal or paused mission."""
        self.tick(now)
        if self.running:
            raise BusyError(f"the mission {self.status.name!r} is under way; pause or cancel it")
        mission, legs = self.check(text, source, from_step)
        if reason := self._battery_problem(now, mission):
            raise FirlError(f"{reason}, so the mission cannot start")
        entry = Entry(source=source, text=text, site=self._site, progress=Progress(step=from_step))
        self._begin(now, entry, mission, legs)
        return self.status.run

    def pause(self, now: float, reason: str = "an operator asked for it") -> None:
        """Stop the robot, and keep the step."""
        self._require_unfinished(now)
        if self._sequence is not None:
            self._sequence.stop(now, MissionState.PAUSED, reason)
        self.tick(now)

    def resume(self, now: float) -> None:
        """Check the paused mission again, and do its step anew. With a low battery, go home."""
        entry = self._require_unfinished(now)
        if self.running:
            return
        if entry.site != self._site:
            raise FirlError(f"the mission was begun {_on(entry.site)}, not {_on(self._site)}")
        if self._restored and entry.pose is not None and not self._odometry_persists:
            self._require_same_odometry(now, entry.pose, entry.progress.step)
        mission, legs = self.check(entry.text, entry.source, entry.progress.step)
        if self._battery_problem(now, mission) and not self._hears_battery(now):
            raise FirlError(f"{_UNHEARD}, so the mission cannot go on")
        self._begin(now, entry, mission, legs)

    def cancel(self, now: float) -> None:
        """Stop the robot, and forget the mission."""
        self.pause(now, "it was cancelled")
        self._show(MissionState.CANCELLED, "", Outcome.CANCELLED)
        self._entry = None
        self._save()

    def tick(self, now: float) -> None:
        """Go on to the next step if one has ended, or home if the battery is low."""
        if (sequence := self._sequence) is not None:
            sequence.tick(now)
            if self._going_home:
                self._follow_way_home(sequence)
            else:
                self._follow_steps(now, sequence)
        self._note_pose()
        self._save()

    def _begin(self, now: float, entry: Entry, mission: Mission, legs: MissionLegs) -> None:
        steps = legs.steps, mission.loops, entry.progress
        self._sequence = TaskSequence(now, self._executive, *steps, self._record)
        self._entry = entry
        self._mission = mission
        self._legs = legs
        self._going_home = ""
        self._restored = False
        self.status = _described(self.status.run + 1, mission)
        self.tick(now)

    def _follow_steps(self, now: float, sequence: TaskSequence) -> None:
        assert self._entry is not None
        reason = self._battery_problem(now, self._mission) * sequence.running
        if reason:
            sequence.stop(now, MissionState.PAUSED, reason)
        self._entry = self._entry.model_copy(update={"progress": sequence.progress})
        self._show(sequence.state, sequence.message, sequence.outcome)
        if not sequence.running:
            self._sequence = None
            self._entry = self._entry if sequence.state is MissionState.PAUSED else None
        if reason and self._legs.home is not None:
            way = [self._legs.home], 1, Progress()
            self._sequence = TaskSequence(now, self._executive, *way, self._record)
            self._going_home = reason
            self._follow_way_home(self._sequence)

    def _follow_way_home(self, sequence: TaskSequence) -> None:
        if sequence.running:
            self._show(MissionState.RUNNING, f"{self._going_home}: going home")
            return
        self._sequence = None
        home = sequence.state is MissionState.FINISHED
        ending = "is home" if home else f"is not home: {sequence.message}"
        self._show(MissionState.PAUSED, f"{self._going_home}, and the robot {ending}")

    def _battery_problem(self, now: float, mission: Mission) -> str:
        charge = self._battery[1]
        if mission.low_battery is None:
            return ""
        if not self._hears_battery(now):
            return _UNHEARD
        return f"the battery is at {charge:.0f} %" * (charge <= mission.low_battery)

    def _hears_battery(self, now: float) -> bool:
        return abs(now - self._battery[0]) <= _BATTERY_SILENCE

    def _record(self, record: StepRecord) -> None:
        if self._going_home:
            record = replace(record, loop=self.status.progress.loop, step=0)
        self.records.append(record)
        self.on_record(record)

    def _show(self, state: MissionState, message: str, outcome: Outcome | None = None) -> None:
        progress = self.status.progress if self._entry is None else self._entry.progress
        self.status = replace(
            self.status, state=state, message=message, progress=progress, outcome=outcome
        )

    def _require_unfinished(self, now: float) -> Entry:
        self.tick(now)
        if self._entry is None:
            raise FirlError("no mission is running or paused")
        return self._entry

    @property
    def _site(self) -> str:
        site = self._executive.site
        return "" if site is None else str(site.folder.resolve())

    def _note_pose(self) -> None:
        entry = self._entry
        state = self._executive.state
        if entry is None or self._restored or self._legs.frame != self._robot.odom_frame:
            return
        if state is None or not state.valid:
            pose = entry.pose or (0.0, 0.0, 0.0)
        elif entry.pose is None or _apart(entry.pose, state.pose) > _SAVE_EVERY:
            pose = tuple(state.pose.tolist())
        else:
            return
        self._entry = entry.model_copy(update={"pose": pose})

    def _require_same_odometry(self, now: float, saved: ArrayLike, step: int) -> None:
        """Odometry that has started anew reads zero, so a pose near that proves nothing."""
        pose = self._executive.inputs(now).require_fresh(self._planner)[0].pose
        if _apart(saved, pose) > _SAME_POSE or _apart(saved, (0, 0, 0)) < 2 * _SAME_POSE:
            raise FirlError(
                f"the mission's poses lie in the frame '{self._robot.odom_frame}', which may have "
                f"started anew; if it has not, run the mission with --from-step {step}"
            )

    def _restore(self) -> None:
        try:
            if (entry := self._journal.read()) is not None:
                mission = parse_mission(entry.text, entry.source)
                mission.require_step(entry.progress.step, entry.source)
                self.status = _described(1, mission)
                self._entry = entry
                self._restored = True
                self._show(MissionState.PAUSED, "FiRL was restarted")
        except (InputError, OSError) as error:
            self._journal = Journal(
                self._journal.path
            )  # which leaves the file until the next start
            self.status = MissionStatus(message=f"the last mission cannot be resumed: {error}")

    def _save(self) -> None:
        try:
            if self._journal.keep(self._entry):
                self.problem = ""
        except (InputError, OSError) as error:
            self.problem = f"the mission's progress is not being saved: {error}"


def _described(run: int, mission: Mission) -> MissionStatus:
    steps = tuple(map(str, mission.steps))
    return MissionStatus(run, name=mission.name, steps=steps, loops=mission.loops)


def _apart(a: ArrayLike, b: ArrayLike) -> float:
    x, y, yaw = se2.between(a, b)
    return max(math.hypot(x, y), abs(float(yaw)))


def _on(site: str) -> str:
    return f"on the site {site}" if site else "without a site"
