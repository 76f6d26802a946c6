"""Driving an armed robot through the commands of a sweep, by teleop and so through its guard."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.messages import decode_command, decode_odometry
from firl_core.robot import RobotConfig, SpeedLimits
from firl_core.state import BodyState, Command
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_planner.envelope.identify.log import MotionLog
from firl_planner.envelope.identify.schedule import sweep_commands
from firl_ros import topics
from firl_ros.config import InputConfig, RosConfig
from firl_ros.conversions import encode_command
from firl_spot.operator.box_sweep import BoxSweep
from firl_spot.operator.client import OperatorClient

_PERIOD = 0.05  # s between twists
_SILENCE = 1.0  # s without odometry
_FIRST_ODOMETRY = 10.0


class RobotSweep:
    """The log has what the guard let through. It is kept even if the sweep ends early."""

    def __init__(self, operator: OperatorClient) -> None:
        self._operator = operator
        self._rows = list[list[float]]()
        ask = operator.setting
        limits = SpeedLimits(**{n: ask(f"robot.limits.{n}") for n in SpeedLimits.model_fields})
        body = {n: ask(f"robot.{n}") for n in ("odom_frame", "body_frame", "length", "width")}
        inputs = InputConfig(**{n: ask(f"inputs.{n}") for n in ("odometry", "twist_in_world")})
        robot = RobotConfig(limits=limits, **body)
        self._config = RosConfig(robot=robot, inputs=inputs, enable_stamped_cmd_vel=True)
        self._state: BodyState | None = None
        self._sent = Command(0.0, np.zeros(3))
        self._last_received = 0.0
        teleop = topics.TELEOP
        self._twists = operator.node.create_publisher(teleop.kind, teleop.name, topics.reliable(1))
        operator.subscribe(topics.odometry(self._config, topics.sensor(20)), self._take_odometry)
        operator.subscribe(topics.cmd_vel(self._config, 20), self._take_command)

    @property
    def log(self) -> MotionLog | None:
        """What has been walked so far."""
        if len(self._rows) < 2:
            return None
        table = np.array(self._rows)
        return MotionLog(table[:, 0] - table[0, 0], table[:, 4:], table[:, 1:4])

    def run(
        self, box: Array, directions: int, seed: int, show: Callable[[float, str], None]
    ) -> None:
        """Raises FirlError if the robot is disarmed, or nears the side of the box."""
        operator = self._operator
        robot = self._config.robot
        commands = sweep_commands(limits_envelope(robot.limits), directions, seed)
        operator.wait(lambda: self._state and operator.status, _FIRST_ODOMETRY)
        sweep = BoxSweep(commands, box, self._pose(), robot)
        try:
            while (twist := sweep.twist(time.monotonic(), self._pose())) is not None:
                self._ask(twist)
                show(sweep.done, "")
                operator.wait(lambda: False, _PERIOD)
        finally:
            self._ask(np.zeros(3))

    def _pose(self) -> Array:
        if not self._operator.armed:
            raise FirlError(f"the robot is not armed ({self._operator.status or 'no driver'})")
        if self._state is None or time.monotonic() - self._last_received > _SILENCE:
            raise FirlError("the odometry has stopped")
        return self._state.pose

    def _ask(self, twist: Array) -> None:
        self._twists.publish(encode_command(Command(0.0, twist), "", stamped=False))

    def _take_command(self, message: Any) -> None:
        self._sent = decode_command(message, 0.0)

    def _take_odometry(self, message: Any) -> None:
        config = self._config
        self._last_received = time.monotonic()
        state = self._state = decode_odometry(message, config.robot, config.inputs.twist_in_world)
        newer = not self._rows or state.stamp > self._rows[-1][0]
        if newer and state.valid and state.stamp - self._sent.stamp < _SILENCE:
            self._rows.append([state.stamp, *self._sent.twist, *state.twist])
