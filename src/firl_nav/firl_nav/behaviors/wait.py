"""Standing still for a time."""

import math

from firl_nav.behavior import Behavior, Inputs, Step


class Wait(Behavior):
    """It is a task like any other, so a goal, a cancel or the e-stop ends it."""

    NAME = "wait"
    NOUN = "a mission"

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._until = math.inf

    def validate(self, inputs: Inputs) -> None:
        """The time counts from now."""
        self._until = inputs.now + self._duration

    def update(self, inputs: Inputs) -> Step:
        """See `Behavior.update`."""
        if inputs.now >= self._until:
            return Step(done=True)
        return Step(message=f"the robot stands for {self._duration:g} s")
