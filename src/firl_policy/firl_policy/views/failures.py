"""The ways in which a view fails that a goal does not."""

from firl_planner.failures import PlanningError


class FeaturelessError(PlanningError):
    """What is in sight fixes no pose."""

    code = "featureless"


class NoMatchError(PlanningError):
    """What is in sight is not what was remembered."""

    code = "no_match"


class AmbiguousError(PlanningError):
    """More than one pose looks like the view."""

    code = "ambiguous"


class OtherEncoderError(PlanningError):
    """The view's features are those of another encoder."""

    code = "other_encoder"
