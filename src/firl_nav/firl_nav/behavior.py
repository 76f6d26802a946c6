"""What the executive gives a behaviour, and what it gets back."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

from firl_core.path import TimedPath
from firl_core.site import Fix
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_nav.failures import LostError, StoreyInDoubtError, lost_error
from firl_planner.config import PlannerConfig
from firl_planner.failures import StaleDataError
from firl_terrain.cost.cost_field import CostField

# The localiser is this unsure after about 16 m with no wall in sight. Odometry wanders by up to
# 0.13 m in those, and any more would use up the 0.15 m of an arrival.
_SURE_WITHIN = 0.17  # m


@dataclass(frozen=True)
class Inputs:
    """The time, and the newest data. Either may be missing or old. Only a site has a `fix`."""

    now: float
    state: BodyState | None
    field: CostField | None
    transforms: TransformBuffer
    fix: Fix | None = None
    yielding: bool = False  # someone holds the robot up, so it is neither stalled nor blocked
    doubt: str = ""  # of the storey, for which no arrival on a site may be claimed

    def require_fresh(self, config: PlannerConfig) -> tuple[BodyState, CostField]:
        """The odometry and the field, or a StaleDataError that says what is wrong with them."""
        state = self.state
        field = self.field
        if state is None or field is None:
            raise StaleDataError(f"no {'odometry' if state is None else 'map'} has arrived")
        if not state.valid:
            raise StaleDataError("the odometry is not a finite pose and velocity")
        for name, age, limit in (
            ("odometry", self.now - state.stamp, config.max_state_age),
            ("map", self.now - field.stamp, config.max_field_age),
        ):
            if not abs(age) <= limit:
                side = "old" if age > 0 else "ahead of the clock"
                raise StaleDataError(f"the {name} is {abs(age):.1f} s {side}")
        if self.fix is not None and not self.fix.good:
            raise lost_error(self.fix)
        return state, field

    def require_sure(self) -> None:
        """A LostError if the robot may walk on a site, but not say where it has come to."""
        if self.doubt:
            raise StoreyInDoubtError(self.doubt)
        if self.fix is not None and self.fix.uncertainty > _SURE_WITHIN:
            raise LostError(
                f"the robot may be lost: it has seen too little of the site, and is sure of its "
                f"place only within {self.fix.uncertainty:.2f} m"
            )


@dataclass(frozen=True)
class Step:
    """The result of one update: follow `path`, stand for the reason in `message`, or be `done`.

    `blocked` says that the robot finds no way on, so that looking round may help. `tilt` is a
    (roll, pitch) for the standing body.
    """

    path: TimedPath | None = None
    message: str = ""
    done: bool = False
    blocked: bool = False
    tilt: Array | None = None
    time_to_go: float = math.nan
    distance_to_go: float = math.nan
    hazard_to_go: float = math.nan  # the failures to expect on the rest of the route
    hazard_passed: float = 0.0  # and on what was walked since the last update
    solver: str = ""


class Behavior(ABC):
    """One task's logic and state. It fails by raising a PlanningError, whose code is the outcome.

    Cancelling, pre-empting and the e-stop are the executive's: it just stops calling `update`.
    """

    NAME: ClassVar[str]
    NOUN: ClassVar[str]  # as in "a goal is under way"
    PERIOD: ClassVar[float] = 0.1  # s between updates
    PREEMPTS: ClassVar[bool] = True  # false: it is refused while another task runs

    target = ""  # where it goes, for people
    goal: Array | None = None  # (x, y, yaw) in the odometry frame, if it has one
    goal_height: float | None = None  # of the ground there, if that was given
    insists = False  # on that height

    def validate(self, inputs: Inputs) -> None:  # noqa: B027 (most have nothing to check)
        """Raise to refuse the task, before it replaces any other. This must be quick.

        After a TransformPendingError it is asked again, for up to a second.
        """

    def retry(self) -> None:  # noqa: B027 (most keep no count of failures)
        """The robot has seen more. Try again at the next update, with all patience restored."""

    @abstractmethod
    def update(self, inputs: Inputs) -> Step:
        """Decide what the robot follows now. On a robot this runs in a thread of its own."""


class Runner(Protocol):
    """A behaviour inside its recoveries."""

    behavior: Behavior

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, or a recovery's."""


def is_standing(config: PlannerConfig, state: BodyState) -> bool:
    """Whether the robot is slow enough to have arrived."""
    slow = math.hypot(*state.twist[:2]) <= config.rest_speed
    return bool(slow and abs(state.twist[2]) <= config.rest_turn)
