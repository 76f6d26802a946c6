"""The recovery for a robot that has come to its goal, but could be on a storey that looks alike."""

from collections.abc import Callable
from dataclasses import replace

from firl_core.goal import Goal
from firl_core.site import Place
from firl_nav.behavior import Inputs, Runner, Step
from firl_nav.failures import StoreyInDoubtError
from firl_planner.failures import PlanningError, StaleDataError
from firl_site.active_site import ActiveSite

_MOST_LOOKS = 4
_LOOKING = "the robot is going to look which storey it is on"


class TellStorey:
    """Runs a behaviour. If its arrival is withheld, the robot walks to where the storeys differ.

    It turns back once it can tell, or has nowhere left to look, and the behaviour is asked again.
    A return to a view, which has no goal, is not interrupted so. `go_to` makes the walk to a pose.
    """

    def __init__(
        self, runner: Runner, site: ActiveSite | None, go_to: Callable[[Goal], Runner]
    ) -> None:
        self.behavior = runner.behavior
        self._runner = runner
        self._site = site
        self._go_to = go_to
        self._came_from: Place | None = None
        self._lookouts: list[Place] = []
        self._walk: Runner | None = None
        self._returning = False

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, or one on the way to a lookout or back."""
        if self._walk is not None:
            return self._walk_on(inputs, self._walk)
        try:
            return self._runner.update(inputs)
        except StoreyInDoubtError:
            assert self._site and inputs.state
            if self._came_from is None and self.behavior.goal is not None:
                self._came_from = self._site.believed_place(inputs.state)
                if self._go_and_look(inputs):
                    return Step(message=_LOOKING)
            self._site.ask_operator()
            raise

    def _walk_on(self, inputs: Inputs, walk: Runner) -> Step:
        try:
            step = walk.update(replace(inputs, doubt=""))
        except PlanningError as error:
            if self._returning or isinstance(error, StaleDataError):
                raise
            step = Step(done=True)
        if self._returning:
            if not step.done:
                return step
            self._walk = None
            self.behavior.retry()
            return self.update(inputs)
        if inputs.doubt and (not step.done or self._go_and_look(inputs)):
            return replace(step, done=False, message=step.message or _LOOKING)
        assert self._came_from
        self._returning = True
        self._set_off(inputs, self._came_from)
        return self.update(inputs)

    def _go_and_look(self, inputs: Inputs) -> bool:
        assert self._site and inputs.state
        if len(self._lookouts) == _MOST_LOOKS:
            return False
        if lookout := self._site.lookout(inputs.state, self._lookouts):
            self._lookouts.append(lookout)
            self._set_off(inputs, lookout)
        return lookout is not None

    def _set_off(self, inputs: Inputs, place: Place) -> None:
        self._walk = self._go_to(place.goal)
        self._walk.behavior.validate(inputs)
