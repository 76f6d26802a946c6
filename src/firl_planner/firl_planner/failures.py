"""Each way in which planning or navigation fails has its own type and code."""

from firl_geometry.errors import FirlError, InputError


class PlanningError(FirlError):
    """`code` names the failure in the action's result and in `firl plan --json`."""

    code: str


class InvalidGoalError(PlanningError, InputError):
    """The goal is not finite, or is too far away."""

    code = "invalid_goal"


class InvalidStartError(PlanningError, InputError):
    """The start is outside a stored map."""

    code = "invalid_start"


class GoalBlockedError(PlanningError):
    """The body cannot stand at the goal."""

    code = "goal_blocked"


class StartBlockedError(PlanningError):
    """The body stands too deep in a forbidden place to be led out of it."""

    code = "start_blocked"

    @classmethod
    def at(cls, reason: str) -> "StartBlockedError":
        """The error for one of the terrain's reasons."""
        return cls(f"the start is blocked: {reason}")


class NoPathError(PlanningError):
    """Nothing joins the start to the goal."""

    code = "no_path"


class StalledError(PlanningError):
    """The robot has a path, but gets no nearer to the goal."""

    code = "stalled"


class StaleDataError(PlanningError):
    """Odometry or the map never came, or stopped coming."""

    code = "stale_data"
