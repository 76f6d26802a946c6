"""Each way in which planning or navigation fails has its own type and code."""

from firl_core.outcome import Outcome
from firl_geometry.errors import FirlError, InputError
from firl_planner.obstruction import Obstruction


class PlanningError(FirlError):
    """`code` names the failure in the action's result and in `firl plan --json`.

    `obstruction` is what blocks the way, the start or the goal, if the map shows it.
    """

    code: Outcome

    def __init__(self, message: object, obstruction: Obstruction | None = None) -> None:
        super().__init__(message)
        self.obstruction = obstruction

    def reworded(self, message: str) -> "PlanningError":
        """The same failure, from a caller that knows more about it."""
        return type(self)(message, self.obstruction)


class InvalidGoalError(PlanningError, InputError):
    """The goal is not finite, or is too far away."""

    code = Outcome.INVALID_GOAL


class InvalidStartError(PlanningError, InputError):
    """The start is outside a stored map."""

    code = Outcome.INVALID_START


class GoalBlockedError(PlanningError):
    """The body cannot stand at the goal."""

    code = Outcome.GOAL_BLOCKED


class StartBlockedError(PlanningError):
    """The body stands too deep in a forbidden place to be led out of it."""

    code = Outcome.START_BLOCKED

    @classmethod
    def at(cls, reason: str, obstruction: Obstruction | None = None) -> "StartBlockedError":
        """The error for one of the terrain's reasons."""
        return cls(f"the start is blocked: {reason}", obstruction)


class NoPathError(PlanningError):
    """Nothing joins the start to the goal."""

    code = Outcome.NO_PATH


class StalledError(PlanningError):
    """The robot has a path, but gets no nearer to the goal."""

    code = Outcome.STALLED


class StaleDataError(PlanningError):
    """Odometry or the map never came, or stopped coming."""

    code = Outcome.STALE_DATA
