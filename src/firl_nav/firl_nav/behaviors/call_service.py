"""Standing while another program does something, such as taking a picture."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Protocol

from firl_core.outcome import Outcome
from firl_geometry.errors import InputError
from firl_nav.behavior import Behavior, Inputs, Step
from firl_planner.failures import PlanningError

Reply = tuple[bool, str]  # success and message, as of std_srvs/Trigger


class CallFailedError(PlanningError):
    """The service did not answer, or said no."""

    code = Outcome.CALL_FAILED


class Services(Protocol):
    """The services that a mission may call."""

    def require(self, name: str) -> None:
        """Raise an InputError unless a service of this name is offered."""

    def call(self, name: str) -> Future[Reply] | None:
        """Send the request; None if the service cannot take it yet."""


class Functions:
    """Services that are functions of this process."""

    def __init__(self, functions: Mapping[str, Callable[[], Reply]]) -> None:
        self._functions = functions

    def require(self, name: str) -> None:
        """See `Services`."""
        if name not in self._functions:
            raise InputError(f"no service {name!r} is offered")

    def call(self, name: str) -> Future[Reply]:
        """See `Services`."""
        answer: Future[Reply] = Future()
        answer.set_result(self._functions[name]())
        return answer


class CallService(Behavior):
    """The request is sent once, and its answer awaited for `timeout` seconds."""

    NAME = "call"
    NOUN = "a mission"

    def __init__(self, services: Services, name: str, timeout: float) -> None:
        self._services = services
        self._name = name
        self._timeout = timeout
        self._deadline = math.inf
        self._answer: Future[Reply] | None = None

    def update(self, inputs: Inputs) -> Step:
        """See `Behavior.update`."""
        self._deadline = min(self._deadline, inputs.now + self._timeout)
        answer = self._answer = self._answer or self._services.call(self._name)
        if answer is not None and answer.done():
            success, message = answer.result()
            if not success:
                raise CallFailedError(f"{self._name} failed: {message or 'it gave no reason'}")
            return Step(message=message, done=True)
        if inputs.now > self._deadline:
            raise CallFailedError(f"{self._name} did not answer in {self._timeout:g} s")
        return Step(message=f"{self._name} has not answered yet")
