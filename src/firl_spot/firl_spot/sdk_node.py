"""The sdk node: Spot through its own SDK. Commands in; odometry, transforms and range data out."""

import math
import sys
import time
from contextlib import closing

from sensor_msgs.msg import BatteryState, JointState

from firl_core.state import BodyState, Joints, Transform
from firl_ros import topics
from firl_ros.conversions import encode_odometry, encode_transforms, header
from firl_ros.process import run_node
from firl_spot.config import read_credentials, require_address, require_sdk
from firl_spot.driver import Robot
from firl_spot.node_base import DriverNode, Settings

_BATTERY_PERIOD = 1.0  # s


class SdkNode(DriverNode):
    """The SDK is imported late, so that its absence is told in one line."""

    NAME = "sdk"

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Check all that can be checked without the robot."""
        DriverNode.warm_up(config)
        require_address(config.run)
        read_credentials()
        require_sdk()

    def sensors(self) -> tuple[str, ...]:
        """The grid, and the cameras."""
        from firl_spot.sdk.sensor_reader import SENSORS

        return SENSORS

    def connect(self) -> Robot:
        """Log in, and synchronise the clocks."""
        from firl_spot.sdk.robot import SdkRobot
        from firl_spot.sdk.sensor_reader import SensorReader
        from firl_spot.sdk.session import Session

        config = self.config
        self._session = Session(config.run).open()
        self._sensor_reader = SensorReader(
            self._session, config.spot, config.inputs.depth_stride, self.report_error
        )
        self._robot = SdkRobot(
            self._session, self._sensor_reader, config.spot, stairs="stairs" in config.run.enable
        )
        self._odometry = self.publisher(topics.odometry(config, topics.reliable(5)))
        self._transforms, self._mounts = self.publisher(topics.TF), self.publisher(topics.TF_STATIC)
        self._joints = self.publisher(topics.JOINT_STATES._replace(qos=topics.reliable(5)))
        self._batteries = self.publisher(topics.BATTERY)
        self._mounted = -1
        swing = self._robot.swing
        self.subscribe(topics.SWING, lambda message: swing.renew(time.monotonic(), message.data))
        self.add_timer(_BATTERY_PERIOD, self._tell_battery, steady=True)
        return self._robot

    def read_robot(self) -> None:
        """Publish whatever has come."""
        self._robot.tend()
        for state, height, joints in self._sensor_reader.states(time.monotonic()):
            self.interlock.add_state(self.instant(), state)
            self.interlock.posture.update(time.monotonic(), height)
            self._publish(state, joints)
        clouds = self._sensor_reader.clouds(time.monotonic())
        if len(mounts := self._sensor_reader.mounts) != self._mounted:
            self._mounts.publish(encode_transforms(list(mounts.values())))
            self._mounted = len(mounts)
        for sensor, cloud in clouds:
            self.pass_on(sensor, cloud)

    def notice(self) -> str:
        """What the link costs."""
        return self._sensor_reader.link.notice

    def details(self) -> dict[str, object]:
        """The battery, the faults and the clocks."""
        from firl_spot.sdk import robot_faults

        if (report := self._sensor_reader.report) is None:
            return {}
        return {
            "battery_percent": round(robot_faults.charge(report)),
            "motors": "on" if robot_faults.is_powered(report) else "off",
            "faults": ", ".join(robot_faults.fault_names(report)) or "none",
            "skew_s": round(self._session.skew, 3),
            "readings_per_s": round(self._sensor_reader.link.sensor_rate, 1),
            "failed_calls": self._sensor_reader.failures,
        }

    def close(self) -> None:
        """Leave the robot, and hang up."""
        with closing(self._session):
            super().close()

    def _publish(self, state: BodyState, joints: Joints) -> None:
        robot = self.config.robot
        legs = JointState(header=header(joints.stamp, ""), name=list(joints.names))
        legs.position = joints.angles.tolist()
        self._joints.publish(legs)
        self._odometry.publish(encode_odometry(state, robot, twist_in_world=False))
        if state.valid:
            frames = robot.odom_frame, robot.body_frame
            pose = Transform(state.stamp, *frames, state.position, state.orientation)
            self._transforms.publish(encode_transforms([pose]))

    def _tell_battery(self) -> None:
        if (report := self._sensor_reader.report) is None:
            return
        for battery in report.battery_states:
            message = BatteryState(header=header(self.now(), ""), present=True)
            message.percentage = battery.charge_percentage.value / 100
            message.voltage = battery.voltage.value
            message.current = battery.current.value
            message.charge = message.capacity = message.design_capacity = math.nan
            self._batteries.publish(message)


def main() -> int:
    """Run the node."""
    return run_node(SdkNode)


if __name__ == "__main__":
    sys.exit(main())
