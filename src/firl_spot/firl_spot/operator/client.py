"""The operator of a real robot: the heartbeat, arming and stopping."""

import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from std_msgs.msg import Empty
from std_srvs.srv import Trigger

from firl_geometry.errors import FirlError
from firl_ros import topics
from firl_ros.client import Operator
from firl_ros.discovery import discovery_hint
from firl_ros.stage import steady_clock
from firl_spot.ros2.robot import plain_value

_BEAT_PERIOD = 0.1  # s
_SILENCE = 1.5  # s without a permit, after which the driver is taken to be gone
_BEATS_BEFORE_ARMING = 0.4  # s
_ANSWER = 10.0  # s


class OperatorClient(Operator):
    """The heartbeat goes out only during `wait`, so it ends when the caller hangs.

    Each beat also needs a yes from `is_present`, which a console ties to its operator's terminal.
    """

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self.beating = False
        self.is_present: Callable[[], bool] = lambda: True
        self._permit: tuple[float, DiagnosticStatus] | None = None
        self._beats = self.node.create_publisher(Empty, topics.OPERATOR.name, topics.reliable(1))
        self._services = {
            name: self.node.create_client(Trigger, name)
            for name in (topics.ARM_SERVICE, topics.DISARM_SERVICE)
        }
        self.subscribe(
            topics.PERMIT, lambda said: setattr(self, "_permit", (time.monotonic(), said))
        )
        self.node.create_timer(_BEAT_PERIOD, self._beat, clock=steady_clock())

    @property
    def status(self) -> str:
        """What the driver says of itself, for people; empty if it is not heard."""
        return str(self._said().message)

    @property
    def phase(self) -> str:
        """disarmed, arming, armed or shadow; empty if the driver is not heard."""
        return self._value("phase")

    @property
    def notice(self) -> str:
        """What keeps range data from coming in full, if anything does."""
        return self._value("link")

    @property
    def armed(self) -> bool:
        """Whether the robot obeys the guard."""
        return self.phase == "armed"

    def arm(self, timeout: float = 3.0, unless: Callable[[], bool] = lambda: False) -> str:
        """Start the heartbeat, and ask. Returns why not, or nothing once the arming has begun."""
        self.beating = True
        if self.wait(unless, _BEATS_BEFORE_ARMING):
            return "the arming was called off"
        return self._call(topics.ARM_SERVICE, timeout)

    def stop(self, timeout: float = 1.0) -> str:
        """The heartbeat ends too, which stops the robot even if the request is lost."""
        self.beating = False
        return self._call(topics.DISARM_SERVICE, timeout)

    def setting(self, name: str) -> Any:
        """One of the settings that the guard runs with."""
        client = self.node.create_client(GetParameters, "guard/get_parameters")
        try:
            if self.wait(client.service_is_ready, _ANSWER):
                future = client.call_async(GetParameters.Request(names=[name]))
                if self.wait(future.done, _ANSWER):
                    return plain_value(future.result().values[0])
        finally:
            self.node.destroy_client(client)
        raise FirlError("the guard does not answer")

    def _said(self) -> DiagnosticStatus:
        if self._permit is None or time.monotonic() - self._permit[0] > _SILENCE:
            return DiagnosticStatus()
        return self._permit[1]

    def _value(self, key: str) -> str:
        return next((str(pair.value) for pair in self._said().values if pair.key == key), "")

    def _beat(self) -> None:
        if self.beating and self.is_present():
            self._beats.publish(Empty())

    def _call(self, service: str, timeout: float) -> str:
        client = self._services[service]
        if not client.service_is_ready():
            return f"no driver is heard; start one in this ROS domain; {discovery_hint()}"
        future: Any = client.call_async(Trigger.Request())
        if not self.wait(future.done, timeout):
            self.beating = False
            return "the driver does not answer"
        return "" if future.result().success else str(future.result().message)
