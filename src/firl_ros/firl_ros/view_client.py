"""An operator's side of the services for views."""

import math
from typing import Any

from std_srvs.srv import Trigger

from firl_geometry.errors import FirlError
from firl_msgs.srv import GoToView, RememberView
from firl_ros import topics
from firl_ros.client import Operator

_DISCOVERY, _ANSWER = 10.0, 5.0  # s


class ViewClient:
    """Whatever is refused or fails is raised, with the policy node's reason."""

    def __init__(self, operator: Operator) -> None:
        self._operator, node = operator, operator.node
        self._remember = node.create_client(RememberView, topics.REMEMBER_SERVICE)
        self._go_to = node.create_client(GoToView, topics.GO_TO_SERVICE)
        self._stop = node.create_client(Trigger, topics.STOP_SERVICE)
        self._said: list[Any] = []
        operator.listen(topics.VIEW_STATUS._replace(qos=topics.latched(10)), self._said.append)
        if not operator.wait(lambda: self._said and self._served, _DISCOVERY):
            raise FirlError(f"no policy node is running in the namespace {node.get_namespace()}")

    def remember(self, name: str, replace: bool = False) -> str:
        """Save the present view, and return its file on the robot's computer."""
        return self._call(self._remember, RememberView.Request(name=name, replace=replace))

    def start(self, name: str) -> None:
        """Begin the return to a view."""
        self._said.clear()
        self._call(self._go_to, GoToView.Request(name=name))

    def finish(self, timeout: float = math.inf) -> str:
        """Wait for its end, and return how near the robot stands."""
        self._operator.wait(lambda: self._ending or not self._served, timeout)
        if (ending := self._ending) is None:
            raise FirlError("the policy node has not said how the return ended")
        if ending.key != "reached":
            raise FirlError(f"{ending.key}: {ending.value}")
        return str(ending.value)

    def stop(self) -> None:
        """End any return."""
        self._call(self._stop, Trigger.Request())

    @property
    def _served(self) -> bool:
        return all(each.service_is_ready() for each in (self._remember, self._go_to, self._stop))

    @property
    def _ending(self) -> Any:
        keys = [status.key for status in self._said[:-1]]
        return self._said[keys.index("going") + 1] if "going" in keys else None

    def _call(self, client: Any, request: Any) -> str:
        future = client.call_async(request)
        if not self._operator.wait(future.done, _ANSWER):
            if client is self._go_to:  # or the robot would set off whenever the node recovers
                self._operator.wait(self._stop.call_async(Trigger.Request()).done, 1.0)
            raise FirlError("the policy node does not answer")
        if not future.result().success:
            raise FirlError(future.result().message)
        return str(future.result().message)
