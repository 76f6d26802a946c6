"""Tasks one after another, with loops, and with a rule for each failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from firl_core.outcome import Outcome, explain
from firl_geometry.errors import FirlError
from firl_nav.behavior import Behavior
from firl_nav.behaviors.return_to_view import ReturnToView
from firl_nav.behaviors.through_poses import ThroughPoses
from firl_nav.behaviors.wait import Wait
from firl_nav.executive import Executive, outcome_of
from firl_nav.missions.status import MissionState, Progress, StepRecord
from firl_nav.status import Status

_AFTER_FAILURE = 2.0  # s of standing
# These are no fault of a step, and a person decides what follows.
_INTERRUPTIONS = (
    Outcome.CANCELLED,
    Outcome.PREEMPTED,
    Outcome.ESTOPPED,
    Outcome.STALE_DATA,
    Outcome.LOST,
    Outcome.AMBIGUOUS,
    Outcome.INTERNAL,
)


@dataclass(frozen=True)
class Leg:
    """One step. `begin` makes its behaviour, given how many of a route's poses are passed."""

    label: str
    begin: Callable[[int], Behavior]
    retries: int = 0
    skip: bool = False  # once the retries are spent; otherwise the sequence fails


class TaskSequence:
    """Building one starts it, or raises. Call `tick` straight after each update of the executive.

    While it runs, the executive always has a task of it. So whatever ends that task from outside
    pauses the sequence, which then never moves the robot again. `loops` is None for ever.
    """

    def __init__(
        self,
        now: float,
        executive: Executive,
        legs: Sequence[Leg],
        loops: int | None,
        progress: Progress,
        on_record: Callable[[StepRecord], None],
    ) -> None:
        self._executive = executive
        self._legs = legs
        self._loops = loops
        self._on_record = on_record
        self.progress = progress
        self.state = MissionState.RUNNING
        self.outcome: Outcome | None = None  # of the task that ended it
        self.message = ""
        self._attempt = 1
        self._skipped_in_a_row = 0
        self._behavior: Behavior | None = None  # None between steps
        self._ending: Status | None = None
        self._task = executive.submit(now, Wait(0.0), self._hear)

    @property
    def running(self) -> bool:
        """Whether it has neither ended nor paused."""
        return self.state is MissionState.RUNNING

    def tick(self, now: float) -> None:
        """If its task has ended, note how, and begin the next."""
        if isinstance(self._behavior, ThroughPoses):
            self._change(passed=self._behavior.passed)
        if not self.running or (ending := self._ending) is None:
            return
        self._ending = None
        assert ending.outcome is not None
        self._conclude(now, ending.outcome, ending.message, ending.elapsed)

    def stop(self, now: float, state: MissionState, message: str) -> None:
        """Stop the robot."""
        self.tick(now)
        if self.running:
            self._executive.cancel(now, self._task)
            if self._behavior is not None and self._ending is not None:
                self._record(now, Outcome.CANCELLED, message, self._ending.elapsed)
            self._end(state, Outcome.CANCELLED, message)

    def _hear(self, status: Status) -> None:
        if status.outcome is not None:
            self._ending = status

    def _conclude(self, now: float, outcome: Outcome, message: str, duration: float) -> None:
        behavior = self._behavior
        if behavior is not None:
            self._record(now, outcome, message, duration)
        twin_view = outcome is Outcome.AMBIGUOUS and isinstance(behavior, ReturnToView)
        site = self._executive.site
        placed = site is None or (site.fix.good and not site.doubt)
        if outcome in _INTERRUPTIONS and not (twin_view and placed):
            self._end(MissionState.PAUSED, outcome, explain(outcome, message))
        elif behavior is None:
            self._begin_step(now)
        elif outcome is Outcome.REACHED:
            self._skipped_in_a_row = 0
            self._go_on(now, 0.0)
        else:
            self._fail(now, outcome, message)

    def _fail(self, now: float, outcome: Outcome, message: str) -> None:
        leg = self._leg
        cause = f"step {self.progress.step} ({leg.label}): {explain(outcome, message)}"
        if self._attempt <= leg.retries:
            self._attempt += 1
            self._stand(now, _AFTER_FAILURE)
        elif not leg.skip:
            self._end(MissionState.FAILED, outcome, cause)
        else:
            self._skipped_in_a_row += 1
            self._change(skipped=self.progress.skipped + 1)
            if self._skipped_in_a_row < len(self._legs):
                self._go_on(now, _AFTER_FAILURE)
            else:
                self._end(MissionState.FAILED, outcome, f"every step has failed, lastly {cause}")

    def _go_on(self, now: float, delay: float) -> None:
        progress = self.progress
        self._attempt = 1
        if progress.step < len(self._legs):
            self._change(step=progress.step + 1, passed=0)
        elif progress.loop != self._loops:
            self._change(loop=progress.loop + 1, step=1, passed=0)
        else:
            skipped = f"{progress.skipped} of its steps failed, and were skipped"
            self._end(MissionState.FINISHED, Outcome.REACHED, skipped * bool(progress.skipped))
            return
        if delay:
            self._stand(now, delay)
        else:
            self._begin_step(now)

    def _begin_step(self, now: float) -> None:
        self._behavior = Wait(0.0)  # stands for one that is refused before it is made
        try:
            self._behavior = self._leg.begin(self.progress.passed)
            self._task = self._executive.submit(now, self._behavior, self._hear)
        except FirlError as error:
            self._conclude(now, outcome_of(error), str(error), 0.0)
        except Exception as error:  # or it would seem to run, with no task
            self._conclude(now, Outcome.INTERNAL, repr(error), 0.0)
            raise

    def _stand(self, now: float, duration: float) -> None:
        self._behavior = None
        try:
            self._task = self._executive.submit(now, Wait(duration), self._hear)
        except FirlError as error:
            self._end(MissionState.PAUSED, outcome_of(error), str(error))

    def _record(self, now: float, outcome: Outcome, message: str, duration: float) -> None:
        place = self.progress.loop, self.progress.step, self._attempt, self._leg.label
        self._on_record(StepRecord(*place, now, duration, outcome, message))

    def _end(self, state: MissionState, outcome: Outcome, message: str) -> None:
        self.state = state
        self.outcome = outcome
        self.message = message
        self._behavior = None

    def _change(self, **values: int) -> None:
        self.progress = self.progress.model_copy(update=values)

    @property
    def _leg(self) -> Leg:
        return self._legs[self.progress.step - 1]
