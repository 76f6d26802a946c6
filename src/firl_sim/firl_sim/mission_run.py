"""A mission on the simulated robot. Each arrival is judged on the true pose."""

from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from firl_core.outcome import Outcome
from firl_core.state import Transform
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_nav.behaviors.call_service import Reply
from firl_nav.missions.status import MissionState, StepRecord
from firl_nav.views.store import View
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import TIME_LIMIT, MissionSummary, StepSummary, Summary, timed_out
from firl_sim.sim_run import LOOK_STEPS, SETTLE_STEPS, SimRun
from firl_sim.worlds.world import World

_SCAN_FRAME = "scan"


class _NoServices:
    """A mission for a real robot can be rehearsed without its payloads."""

    def require(self, name: str) -> None:
        pass

    def call(self, name: str) -> Future[Reply]:
        answer: Future[Reply] = Future()
        answer.set_result((True, "not called: this simulation has no services"))
        return answer


class MissionRun(SimRun):
    """Building one checks the mission, whose YAML is `text`, from the file `source`.

    On a scan its poses are in the scan's coordinates. `on_step` is told as each step ends.
    """

    def __init__(
        self, config: FirlConfig, world: str | World, seed: int, text: str, source: str
    ) -> None:
        super().__init__(config, world, seed)
        missions = self.stack.missions
        if self._origin.any() and not self.stack.site:
            frames = _SCAN_FRAME, config.robot.odom_frame
            link = Transform(0.0, *frames, self._origin, np.array([0.0, 0.0, 0.0, 1.0]))
            self.stack.add_transform(link, static=True)
            missions.default_frame = _SCAN_FRAME
        missions.services = _NoServices()
        missions.on_record = self._judge_step
        self.on_step: Callable[[StepRecord], None] = lambda _: None
        self._text = text
        self._source = source
        self._mission, self._legs = missions.check(text, source)
        self._steps: list[StepSummary] = []
        self._missed = ""  # the first step that was said to be done, and was not
        self._task = 0

    def run(
        self, watch: Callable[[SimRun], None] = lambda _: None, time_limit: float = TIME_LIMIT
    ) -> Summary:
        """See `SimRun.run`. Nobody can resume a mission that pauses, so that has failed."""
        simulator = self.simulator
        missions = self.stack.missions
        for _ in range(LOOK_STEPS):
            self.step()
        self._began = self._ended = self._reading()
        try:
            missions.start(simulator.time, self._text, self._source)
        except FirlError as error:
            return self._summary("refused", str(error))
        simulator.start_movers()
        deadline = round(simulator.time + time_limit, 9)
        while missions.running and not simulator.fell and simulator.time < deadline:
            self.step()
            self._log_goal()
            self._ended = self._reading()
            watch(self)
        status = missions.status
        if missions.running:
            missions.pause(simulator.time, "the run has ended")
        for _ in range(SETTLE_STEPS):
            self.step()
        if status.state is MissionState.RUNNING:
            return self._summary(*timed_out(time_limit))
        if status.state is not MissionState.FINISHED:
            return self._summary(str(status.outcome or status.state.value), status.message)
        return self._summary("missed" * bool(self._missed), self._missed)

    def step(self) -> None:
        """With the battery's charge."""
        now = self.simulator.time
        self.stack.missions.set_battery(now, self.config.sim.charge_at(now))
        super().step()

    def _aim_at_first(self, world: World, goal: Array | View | None) -> None:
        self.view = None
        self.goal = np.array(world.start)
        self.goal_z = None

    def _log_goal(self) -> None:
        """The bag gets no goal, since a replay would not know its storey or the poses before."""
        status = self.stack.status
        if self.recording and status.goal is not None and status.task != self._task:
            self._task = status.task
            self.recording.run_log.add_goal(self.simulator.time, status.goal)

    def _judge_step(self, record: StepRecord) -> None:
        error = None
        if self._aim_as(record) and record.outcome is Outcome.REACHED:
            judged = super()._summary("", "")
            error = judged.final_error_m
            if judged.outcome == "missed":
                self._missed = self._missed or f"step {record.step}: {judged.message}"
        self._steps.append(StepSummary.of(record, error))
        if self.recording:
            obstruction = self.stack.status.obstruction
            self.recording.run_log.end_goal(str(record.outcome), record.message, obstruction)
            self.recording.run_log.add_step(record)
        self.on_step(record)

    def _aim_as(self, record: StepRecord) -> bool:
        """Make the step's target the run's goal; false if it has none."""
        step = self._mission.steps[record.step - 1] if record.step else None
        targets = step.targets if step else [self._mission.home]
        if step and step.dock:
            self.view = self.stack.executive.views.load(step.dock)
            self.goal = np.array(self.view.pose)
            self.goal_z = None
        elif targets and targets[-1]:
            place = self._legs.place(targets[-1])
            self.view = None
            self.goal = place.pose - self._origin * [1, 1, 0]
            self.goal_z = None if place.z is None else place.z - self._origin[2]
        return bool(targets or (step and step.dock))

    def _summary(self, code: str, message: str) -> Summary:
        summary = super()._summary(code, message)
        if not code and summary.outcome == "missed":  # its last target was skipped
            summary = summary.model_copy(
                update={"reached": True, "outcome": "reached", "message": ""}
            )
        status = self.stack.missions.status
        return MissionSummary(
            **summary.model_dump() | {"predicted_time_s": None},
            mission=self._mission.name,
            skipped=status.progress.skipped,
            steps=tuple(self._steps),
        )
