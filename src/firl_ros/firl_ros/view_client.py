"""An operator's side of the services for views."""

import math
from typing import Any

from std_srvs.srv import Trigger

from firl_core.outcome import explain
from firl_geometry.errors import FirlError
from firl_msgs.msg import NavigationStatus
from firl_msgs.srv import GoToView, RememberView
from firl_ros import topics
from firl_ros.client import OUTCOMES, Operator
from firl_ros.services import accepted

_ANSWER = 5.0  # s


class ViewClient:
    """Whatever is refused or fails is raised, with the planner node's reason."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        node = operator.node
        self._remember = node.create_client(RememberView, topics.REMEMBER_SERVICE)
        self._go_to = node.create_client(GoToView, topics.GO_TO_SERVICE)
        self._stop = node.create_client(Trigger, topics.STOP_SERVICE)
        self._task = 0
        self._statuses: dict[int, Any] = {}  # the latest of each task
        operator.subscribe(
            topics.NAVIGATION_STATUS._replace(qos=topics.latched(1000)), self._on_status
        )
        operator.require_planner(lambda: self._statuses and self._served)

    def remember(self, name: str, replace: bool = False) -> str:
        """Save the present view, and return its file on the robot's computer."""
        request = RememberView.Request(name=name, replace=replace)
        return str(self._call(self._remember, request).message)

    def start(self, name: str) -> None:
        """Begin the return to a view."""
        self._task = self._call(self._go_to, GoToView.Request(name=name)).task

    def finish(self, timeout: float = math.inf) -> str:
        """Wait for its end, and return how near the robot stands."""
        self._operator.wait(lambda: self._ending or not self._served, timeout)
        if (ending := self._ending) is None:
            raise FirlError("the planner node has not said how the return ended")
        if ending.outcome != NavigationStatus.REACHED:
            raise FirlError(explain(OUTCOMES[ending.outcome], ending.message))
        return str(ending.message)

    def stop(self) -> None:
        """End any return."""
        self._call(self._stop, Trigger.Request())

    @property
    def _served(self) -> bool:
        return all(each.service_is_ready() for each in (self._remember, self._go_to, self._stop))

    @property
    def _ending(self) -> Any:
        status = self._statuses.get(self._task)
        return status if status and status.state == NavigationStatus.ENDED else None

    def _on_status(self, status: Any) -> None:
        self._statuses[status.task] = status

    def _call(self, client: Any, request: Any) -> Any:
        future = client.call_async(request)
        if not self._operator.wait(future.done, _ANSWER):
            if client is self._go_to:  # or the robot would set off whenever the node recovers
                self._operator.wait(self._stop.call_async(Trigger.Request()).done, 1.0)
            raise FirlError("the planner node does not answer")
        return accepted(future.result())
