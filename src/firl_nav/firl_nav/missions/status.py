"""How a mission stands, and how each of its steps has ended."""

from dataclasses import dataclass, field
from enum import Enum

from pydantic import NonNegativeInt, PositiveInt

from firl_core.config import Config
from firl_core.outcome import Outcome, explain


class MissionState(Enum):
    """firl_msgs/MissionStatus has a constant of each name."""

    IDLE = "idle"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Progress(Config):
    """The loop and the step that are next or under way, both from 1.

    `passed` counts the poses of that step that lie behind, and `skipped` the steps that failed.
    """

    loop: PositiveInt = 1
    step: PositiveInt = 1
    passed: NonNegativeInt = 0
    skipped: NonNegativeInt = 0


@dataclass(frozen=True)
class MissionStatus:
    """`run` counts each start and each resumption. `loops` is None for ever.

    `steps` says what each does. `outcome` is that of the task that ended or paused the mission.
    """

    run: int = 0
    state: MissionState = MissionState.IDLE
    name: str = ""
    message: str = ""
    steps: tuple[str, ...] = ()
    loops: int | None = 1
    progress: Progress = field(default_factory=Progress)
    outcome: Outcome | None = None

    def line(self) -> str:
        """For a person."""
        progress = self.progress
        text = f"the mission {self.name!r} "
        if self.state is MissionState.IDLE:
            text = "there is no mission"
        elif self.state in (MissionState.RUNNING, MissionState.PAUSED):
            text += f"is {self.state.value} at step {progress.step} of {len(self.steps)}"
            text += f" ({self.steps[progress.step - 1]})"
            text += f", in loop {progress.loop}" * (self.loops != 1)
        else:
            text += "is cancelled" if self.state is MissionState.CANCELLED else self.state.value
        return text + f": {self.message}" * bool(self.message)


@dataclass(frozen=True)
class StepRecord:
    """One try at a step, which was over at the time `ended`. Step 0 is the way home."""

    loop: int
    step: int
    attempt: int
    label: str
    ended: float
    duration: float
    outcome: Outcome
    message: str

    def line(self) -> str:
        """For a person."""
        loop = f"loop {self.loop}, " * (self.loop > 1)
        attempt = f", try {self.attempt}" * (self.attempt > 1)
        number = f"step {self.step}" if self.step else "home"
        result = explain(self.outcome, self.message)
        if self.outcome is Outcome.REACHED:
            result = f"done in {self.duration:.1f} s" + f" ({self.message})" * bool(self.message)
        return f"{loop}{number}{attempt}: {self.label}: {result}"
