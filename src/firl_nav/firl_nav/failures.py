"""The ways in which a task fails that a plan does not."""

from firl_core.outcome import Outcome
from firl_core.site import Fix, FixState
from firl_planner.failures import PlanningError, StaleDataError


class InhibitedError(PlanningError):
    """The e-stop is latched, or a real robot is not armed."""

    code = Outcome.ESTOPPED


class LostError(StaleDataError):
    """The robot does not know where it is in the site. It waits as it does for old data."""

    code = Outcome.LOST


class AmbiguousPlaceError(LostError):
    """More than one pose in the site fits what it sees."""

    code = Outcome.AMBIGUOUS


class StoreyInDoubtError(AmbiguousPlaceError):
    """The robot may walk, but the same spot of another storey could be where it is."""


def lost_error(fix: Fix) -> LostError:
    """The failure of a task, for a fix that is not good."""
    return (AmbiguousPlaceError if fix.state is FixState.AMBIGUOUS else LostError)(fix.message)


class BusyError(PlanningError):
    """Another task is under way, and this one may not replace it."""

    code = Outcome.BUSY


class NoProgressError(PlanningError):
    """The robot walks, but only over ground that it has already tried."""

    code = Outcome.NO_PROGRESS


class TimeLimitError(PlanningError):
    """The goal has taken longer than it may."""

    code = Outcome.TIMEOUT


class FeaturelessError(PlanningError):
    """What is in sight fixes no pose."""

    code = Outcome.FEATURELESS


class NoMatchError(PlanningError):
    """What is in sight is not what was remembered."""

    code = Outcome.NO_MATCH


class AmbiguousError(PlanningError):
    """More than one pose looks like the view."""

    code = Outcome.AMBIGUOUS


class OtherEncoderError(PlanningError):
    """The view's features are those of another encoder."""

    code = Outcome.OTHER_ENCODER
