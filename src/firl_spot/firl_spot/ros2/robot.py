"""Commanding Spot through spot_ros2, which is sent nothing at all until an operator arms it."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters
from std_srvs.srv import Trigger

from firl_core.state import Command
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_ros import topics
from firl_ros.conversions import encode_command, encode_tilt
from firl_spot.node_base import PERIOD, DriverNode
from firl_spot.ros2 import parameter_rules

_OVERRUN = 0.1  # s; the default `robot.lag` has that much to spare
_PARAMETERS = "spot_ros2/get_parameters"
# s for the motion; spot_ros2 answers as soon as the robot has taken the command.
_STANDING = 10.0
_SITTING = 4.0
# Each service, and the seconds for which its answer is awaited.
_TRIGGERS = {
    "claim": 10.0,
    "power_on": 30.0,
    "stand": 15.0,
    "stop": 2.0,
    "sit": 4.0,
    "release": 1.0,
}


class Ros2Robot:
    """A `Robot`. Its owner sets `blind` to what is wrong with the robot's transforms."""

    def __init__(self, node: DriverNode) -> None:
        self._node = node
        name = node.config.run.topic
        self._twists = node.publisher(topics.Topic(name("cmd_vel"), Twist, topics.reliable(1)))
        self._poses = node.publisher(topics.BODY_POSE._replace(name=name("body_pose")))
        self._clients = {
            service: node.create_client(Trigger, name(service)) for service in _TRIGGERS
        }
        self._parameters = node.create_client(GetParameters, name(_PARAMETERS))
        self._duration = math.inf
        self._claimed = False
        self.blind = "no transforms have arrived"

    def problem(self, phase: str) -> str:
        """See `Robot`."""
        if not self._twists.get_subscription_count():
            topic = self._twists.topic_name
            return f"nothing takes a Twist on {topic}; start spot_ros2, or check spot_name"
        return self.blind or (self._node.notice() if phase == "disarmed" else "")

    def arming_steps(self) -> list[Callable[[], None]]:
        """The parameters are read anew each time, since the driver may have been restarted."""
        return [self._require_safe, self._claim, partial(self._trigger, "power_on"), self._stand]

    def walk(self, twist: Array, lifetime: float) -> None:
        """It lives for spot_ros2's `cmd_duration`, so one that is too old for that is dropped."""
        if lifetime + _OVERRUN >= self._duration or not twist.any():
            self._twists.publish(encode_command(Command(0.0, twist), "", stamped=False))

    def tilt(self, tilt: Array) -> None:
        """spot_ros2 only stores a `body_pose`, and sends it with each later command, walks too."""
        self._poses.publish(encode_tilt(tilt))
        if self._node.interlock.posture.standing:  # or this would raise one that was told to sit
            self._start("stand")

    def stop(self) -> None:
        """Silence stops the robot even where the Twist and the service both fail."""
        self.walk(np.zeros(3), 0.0)
        self._start("stop")

    def sit(self) -> None:
        """See `Robot`."""
        self._trigger("sit")
        posture = self._node.interlock.posture
        if not self._wait(lambda: posture.sitting, _SITTING):
            raise FirlError("spot_ros2 took the command, but the body has not come down")

    def release(self) -> None:
        """See `Robot`."""
        if self._claimed:
            self._trigger("release")

    def _require_safe(self) -> None:
        request = GetParameters.Request(names=list(parameter_rules.PARAMETERS))
        values = map(plain_value, self._call(self._parameters, request, 5.0).values)
        given = dict(zip(parameter_rules.PARAMETERS, values))
        if objection := parameter_rules.objection(given, self._node.config.guard.command_lifetime):
            raise FirlError(objection)
        self._duration = given["cmd_duration"]

    def _claim(self) -> None:
        self._trigger("claim")
        self._claimed = True

    def _start(self, service: str) -> None:
        future = self._clients[service].call_async(Trigger.Request())
        future.add_done_callback(self._node.guarded(lambda done: _require(done.result(), service)))

    def _trigger(self, service: str) -> None:
        answer = self._call(self._clients[service], Trigger.Request(), _TRIGGERS[service])
        _require(answer, service)

    def _stand(self) -> None:
        self._trigger("stand")
        posture = self._node.interlock.posture
        if not self._wait(lambda: posture.standing, _STANDING):
            raise FirlError("spot_ros2 took the command to stand, but the robot has not risen")

    def _call(self, client: Any, request: Any, timeout: float) -> Any:
        future = client.call_async(request)
        if not self._wait(future.done, timeout):
            client.remove_pending_request(future)
            raise FirlError(f"{client.srv_name} does not answer; is spot_ros2 running?")
        return future.result()

    def _wait(self, done: Callable[[], bool], timeout: float) -> bool:
        """Arming has a thread of its own. The exit runs on the one that takes the messages."""
        on_main = threading.current_thread() is threading.main_thread()
        pause = self._node.pause if on_main else partial(time.sleep, PERIOD)
        deadline = time.monotonic() + timeout
        while not done() and time.monotonic() < deadline:
            pause()
        return done()


def _require(answer: Any, service: str) -> None:
    if not answer.success:
        raise FirlError(f"spot_ros2's {service} failed: {answer.message}")


def plain_value(parameter: Any) -> Any:
    """What a ParameterValue holds; None unless it is a truth value, a float or text."""
    kinds = {
        ParameterType.PARAMETER_BOOL: parameter.bool_value,
        ParameterType.PARAMETER_DOUBLE: parameter.double_value,
        ParameterType.PARAMETER_STRING: parameter.string_value,
    }
    return kinds.get(parameter.type)
