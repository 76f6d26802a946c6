"""An operator's side of the services for missions and places."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from std_srvs.srv import Trigger

from firl_geometry.errors import FirlError
from firl_msgs.msg import MissionStatus
from firl_msgs.srv import AddPlace, RunMission
from firl_ros import topics
from firl_ros.client import Operator
from firl_ros.services import accepted

_ANSWER = 10.0  # s
_LAST_STEPS = 0.3  # s for which steps may follow the status that they led to


class MissionClient:
    """Whatever is refused is raised, with the planner node's reason. `status` is the latest."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        services = {
            topics.MISSION_RUN_SERVICE: RunMission,
            topics.MISSION_PAUSE_SERVICE: Trigger,
            topics.MISSION_RESUME_SERVICE: Trigger,
            topics.MISSION_CANCEL_SERVICE: Trigger,
            topics.ADD_PLACE_SERVICE: AddPlace,
        }
        self._clients = {
            name: operator.node.create_client(kind, name) for name, kind in services.items()
        }
        self.status: Any = None
        self._steps: deque[Any] = deque()
        self._statuses: deque[Any] = deque()
        self._since = 0  # the first run that `follow` tells of
        operator.subscribe(topics.MISSION_STATUS._replace(qos=topics.latched(100)), self._on_status)
        operator.subscribe(topics.MISSION_STEPS, lambda step: self._steps.append(step))
        operator.require_planner(lambda: self.status and self._served)

    def check(self, text: str, name: str) -> None:
        """Have a mission checked, and not run."""
        request = RunMission.Request(text=text, name=name, check_only=True)
        self._call(topics.MISSION_RUN_SERVICE, request)

    def start(self, text: str, name: str, from_step: int = 1) -> None:
        """Begin a mission. `text` is its YAML, and `name` its file's."""
        request = RunMission.Request(text=text, name=name, from_step=from_step)
        self._since = self._call(topics.MISSION_RUN_SERVICE, request).run

    def resume(self) -> None:
        """Go on with the paused mission."""
        self._since = self.status.run + (self.status.state != MissionStatus.RUNNING)
        self._call(topics.MISSION_RESUME_SERVICE, Trigger.Request())

    def pause(self) -> None:
        """Stop the robot, and keep the step."""
        self._call(topics.MISSION_PAUSE_SERVICE, Trigger.Request())

    def cancel(self) -> None:
        """Stop the robot, and forget the mission."""
        self._call(topics.MISSION_CANCEL_SERVICE, Trigger.Request())

    def add_place(self, name: str, replace: bool = False) -> str:
        """Save where the robot stands, and return that in words."""
        request = AddPlace.Request(name=name, replace=replace)
        return str(self._call(topics.ADD_PLACE_SERVICE, request).message)

    def follow(self, on_step: Callable[[Any], None]) -> Any:
        """Tell each step of what was started or resumed, and return the status that ends that."""
        wait = self._operator.wait
        ending = None
        while ending is None:
            wait(lambda: self._steps or self._statuses or not self._served, math.inf)
            if not self._served:
                raise FirlError("the planner node has gone")
            ending = self._take_ending()
            if ending is not None:
                wait(lambda: False, _LAST_STEPS)
            while self._steps:
                if (step := self._steps.popleft()).run == self._since:
                    on_step(step)
        return ending

    def _take_ending(self) -> Any:
        while self._statuses:
            status = self._statuses.popleft()
            if status.run >= self._since and status.state != MissionStatus.RUNNING:
                return status
        return None

    @property
    def _served(self) -> bool:
        return all(client.service_is_ready() for client in self._clients.values())

    def _on_status(self, status: Any) -> None:
        self.status = status
        self._statuses.append(status)

    def _call(self, name: str, request: Any) -> Any:
        future = self._clients[name].call_async(request)
        if not self._operator.wait(future.done, _ANSWER):
            # or the robot would set off whenever the node recovers
            pausing = self._clients[topics.MISSION_PAUSE_SERVICE].call_async(Trigger.Request())
            self._operator.wait(pausing.done, 1.0)
            raise FirlError("the planner node does not answer")
        return accepted(future.result())
