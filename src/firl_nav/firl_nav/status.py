"""The one account of what the robot is doing."""

import math
from dataclasses import dataclass
from enum import Enum

from firl_core.outcome import Outcome, explain
from firl_core.path import TimedPath
from firl_geometry.arrays import Array
from firl_planner.obstruction import Obstruction


class State(Enum):
    """firl_msgs/NavigationStatus has a constant of each name."""

    IDLE = "idle"
    WAITING = "waiting"
    ACTIVE = "active"
    ENDED = "ended"


@dataclass(frozen=True, eq=False)
class Status:
    """How a task stands. Tasks count from 1, and 0 means that none has been given.

    `path` is None whenever the robot must not move, and is the same object until it is replanned.
    `tilt` is a (roll, pitch) for the standing body, while it looks at the ground by its feet.
    `goal` is (x, y, yaw) in the odometry frame, if the behaviour has one. `message` is for people:
    what the task waits for, or how it ended. Times include acceleration and lag; they, the
    distance and the chances are NaN until there is a plan.
    """

    task: int = 0
    behavior: str = ""
    target: str = ""
    goal: Array | None = None
    goal_height: float | None = None
    insists: bool = False  # on that height
    path: TimedPath | None = None
    tilt: Array | None = None
    outcome: Outcome | None = None
    message: str = ""
    elapsed: float = 0.0
    time_to_go: float = math.nan
    distance_to_go: float = math.nan
    predicted_time: float = math.nan  # of `elapsed` at the end, by the first plan
    failure_chance: float = math.nan  # predicted, of the rest of the route
    whole_failure_chance: float = math.nan  # the same, with the part that has been walked
    fraction_done: float = 0.0
    solver: str = ""
    obstruction: Obstruction | None = None  # what made the task fail, if the map shows it

    @property
    def running(self) -> bool:
        """Whether there is a task that has not ended."""
        return self.task > 0 and self.outcome is None

    @property
    def planned(self) -> bool:
        """Whether the task has had a plan. Until then `path` is that of the task it replaced."""
        return not math.isnan(self.predicted_time)

    @property
    def state(self) -> State:
        """Where the task is in its life."""
        if not self.running:
            return State.ENDED if self.task else State.IDLE
        return State.WAITING if self.path is None else State.ACTIVE

    def line(self) -> str:
        """For a person."""
        if self.outcome is Outcome.REACHED:
            return "reached the goal"
        if self.outcome is not None:
            return explain(self.outcome, self.message)
        if self.state is State.WAITING:
            return f"waiting: {self.message}"
        return "following a path" if self.running else "idle"
