"""A stand-in for spot_ros2 over the mock robot: its topics, frames, services and parameters.

It has that driver's defaults, and its habit of seizing the robot on any Twist.
"""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import rclpy
from geometry_msgs.msg import Pose, Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_srvs.srv import Trigger

from firl_core.messages import decode_command, rotation_matrix
from firl_core.robot import RobotConfig
from firl_core.spot import JOINT_NAMES
from firl_core.state import Transform
from firl_ros import conversions, topics
from firl_ros.process import start_ros
from firl_ros.transport import room_for_large_messages
from firl_sim.sensing.devices import FOCAL_LENGTH, PRINCIPAL_POINT
from firl_sim.spot_mock.robot import MockRobot
from firl_spot.config import CAMERAS, DriverOptions

DEFAULTS = {
    "get_lease_on_action": True,
    "use_take_lease": True,
    "start_estop": False,
    "cmd_duration": 0.125,
    "rgb_cameras": True,
}
SAFE = DEFAULTS | {"get_lease_on_action": False, "use_take_lease": False, "cmd_duration": 0.4}
_NAME = "spot_ros2"
# s; the cameras take turns
_STATE_PERIOD = 0.04
_IMAGE_PERIOD = 0.035


class FakeSpotRos2:
    """A context, in which it spins in threads of its own. Services in `failing` fail."""

    def __init__(self, robot: MockRobot, spot_name: str, parameters: dict[str, Any]) -> None:
        self.robot = robot
        self.twists = 0
        self.failing = set[str]()
        self._names = DriverOptions(spot_name=spot_name)
        self._context = rclpy.Context()
        # In Fast DDS's own 0.5 MB, images stop getting through once some readers have been killed.
        with patch.dict(os.environ, room_for_large_messages()):
            start_ros([], self._context)
            node = self.node = rclpy.create_node(_NAME, namespace=spot_name, context=self._context)
        node.declare_parameters("", list(parameters.items()))
        node.create_subscription(Twist, "cmd_vel", self._take_twist, topics.reliable(1))
        self.tilt = np.zeros(2)  # as stored from `body_pose`
        node.create_subscription(Pose, "body_pose", self._store_pose, topics.reliable(1))
        services: dict[str, Callable[[], object]] = {
            "power_on": robot.power_on,
            "stand": lambda: robot.pose_as(True, self.tilt),
            "sit": partial(robot.pose_as, False),
            "stop": robot.stop,
            "release": partial(robot.give_lease, ""),
            "claim": lambda: None,
        }
        for name, act in services.items():
            node.create_service(Trigger, name, partial(self._serve, name, act))
        self._odometry = node.create_publisher(Odometry, "odometry", topics.latched(1))
        self._joints = node.create_publisher(JointState, "joint_states", topics.latched(1))
        self._transforms, self._mounts = (
            node.create_publisher(topic.kind, topic.name, topic.qos)
            for topic in (topics.TF, topics.TF_STATIC)
        )
        self._cameras = {
            camera: [
                node.create_publisher(kind, f"depth/{camera}/{name}", topics.latched(10))
                for kind, name in ((Image, "image"), (CameraInfo, "camera_info"))
            ]
            for camera in CAMERAS
        }
        self._halted = threading.Event()
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        loops = (
            (partial(self._executor.spin_once, 0.1), 0.0),
            (self._tell_state, _STATE_PERIOD),
            (self._tell_depth, 0.0),
        )
        self._threads = [threading.Thread(target=self._repeat, args=loop) for loop in loops]

    def __enter__(self) -> "FakeSpotRos2":
        mounts = [
            self._link(m.child, m.translation, m.rotation) for m in self.robot.mounts.values()
        ]
        self._mounts.publish(conversions.encode_transforms(mounts))
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._halted.set()
        for thread in self._threads:
            thread.join()
        self.node.destroy_node()
        self._context.shutdown()

    def _repeat(self, work: Callable[[], None], period: float) -> None:
        while not self._halted.wait(period):
            work()

    def _setting(self, name: str) -> Any:
        return self.node.get_parameter(name).value

    def _claim(self) -> None:
        if self.robot.owner != _NAME and (not self.robot.owner or self._setting("use_take_lease")):
            self.robot.give_lease(_NAME)

    def _serve(self, name: str, act: Callable[[], object], request: Any, response: Any) -> Any:
        robot = self.robot
        if name == "claim":
            self._claim()
        able = robot.powered or name in ("claim", "release", "power_on")
        refused = robot.faults.link_down or (name == "power_on" and robot.faults.estopped)
        response.success = (
            robot.owner == _NAME and able and not refused and name not in self.failing
        )
        response.message = "Success" if response.success else "the robot refused"
        if response.success:
            act()
        return response

    def _store_pose(self, message: Any) -> None:
        self.tilt = conversions.decode_tilt(message)

    def _take_twist(self, message: Any) -> None:
        robot = self.robot
        self.twists = self.twists + 1
        if robot.faults.link_down:
            return
        if self._setting("get_lease_on_action"):
            self._claim()
            robot.power_on()
        if robot.owner == _NAME and robot.powered:
            robot.walk(decode_command(message, 0.0).twist, self._setting("cmd_duration"), self.tilt)

    def _link(self, child: str, position: Any, turn: Any, stamp: float = 0.0) -> Transform:
        return Transform(stamp, self._names.frame("body"), self._names.frame(child), position, turn)

    def _tell_state(self) -> None:
        body, ground = self.robot.odometry()
        faults = self.robot.faults
        frame = self._names.frame
        if faults.link_down:
            return
        if "state" not in faults.stopped:
            frames = RobotConfig(odom_frame=frame("odom"), body_frame=frame("body"))
            self._odometry.publish(conversions.encode_odometry(body, frames, twist_in_world=True))
            legs = JointState(header=conversions.header(body.stamp, ""))
            legs.name = [frame(name) for name in JOINT_NAMES]
            legs.position = self.robot.joints.tolist()
            self._joints.publish(legs)
        if "transforms" not in faults.stopped:
            position = body.position * (np.nan if "transforms" in faults.garbled else 1)
            below = rotation_matrix(body.orientation).T @ [0, 0, ground - body.position[2]]
            links = [
                Transform(body.stamp, frame("odom"), frame("body"), position, body.orientation),
                self._link("gpe", below, body.orientation * [-1, -1, -1, 1], body.stamp),
            ]
            self._transforms.publish(conversions.encode_transforms(links))

    def _tell_depth(self) -> None:
        faults = self.robot.faults
        for camera, (images, infos) in self._cameras.items():
            if self._halted.wait(_IMAGE_PERIOD) or faults.link_down or camera in faults.stopped:
                continue
            if faults.greyscale and self._setting("rgb_cameras"):
                continue
            stamp, pixels = self.robot.depth_image(camera)
            rows, columns = pixels.shape
            shared = {"height": rows, "width": columns}
            shared["header"] = conversions.header(stamp, self._names.frame(camera))
            focus = np.nan if camera in faults.garbled else FOCAL_LENGTH
            cx, cy = PRINCIPAL_POINT
            info = CameraInfo(**shared)
            info.k[:] = [focus, 0.0, cx, 0.0, focus, cy, 0.0, 0.0, 1.0]
            infos.publish(info)
            data = conversions.sequence("B", pixels.view(np.uint8))
            images.publish(Image(encoding="16UC1", step=2 * columns, data=data, **shared))
