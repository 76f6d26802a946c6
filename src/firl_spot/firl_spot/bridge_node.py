"""The bridge node: Spot through spot_ros2. It passes commands one way, and depth the other."""

import math
import sys
import time
from functools import partial
from typing import Any

from sensor_msgs.msg import CameraInfo, Image

from firl_core.sensors.depth import decode_depth
from firl_core.transforms import TransformError, TransformPendingError
from firl_ros import topics
from firl_ros.process import run_node
from firl_ros.transform_listener import TransformListener
from firl_spot.config import CAMERAS
from firl_spot.driver import Robot
from firl_spot.node_base import DriverNode
from firl_spot.ros2.robot import Ros2Robot

_IMAGE_PERIOD = 0.15  # s; the map is made five times a second, and needs no more


class BridgeNode(DriverNode):
    """The stages read spot_ros2's odometry and transforms themselves."""

    NAME = "bridge"

    def sensors(self) -> tuple[str, ...]:
        """The cameras; spot_ros2 has no terrain grid."""
        return CAMERAS

    def connect(self) -> Robot:
        """Subscribe."""
        self._robot, self._transforms = Ros2Robot(self), TransformListener(self)
        self._infos: dict[str, CameraInfo] = {}
        self._taken = dict.fromkeys(CAMERAS, -math.inf)
        self._stamps: dict[str, float] = {}
        self.subscribe(topics.odometry(self.config, topics.sensor(1)), self._take_odometry)
        for camera in CAMERAS:
            image, info = (
                topics.Topic(
                    self.config.run.topic(f"depth/{camera}/{name}"), kind, topics.sensor(1)
                )
                for name, kind in (("image", Image), ("camera_info", CameraInfo))
            )
            self.subscribe(image, partial(self._take_image, camera))
            self.subscribe(info, partial(self._infos.__setitem__, camera))
        return self._robot

    def notice(self) -> str:
        """spot_ros2 asks for all images at once, so colour that the robot lacks costs the depth."""
        if time.monotonic() - max(self._taken.values()) < self.config.spot.range_timeout:
            return ""
        return (
            "spot_ros2 sends no depth images; if the robot's cameras are greyscale, "
            "restart it with rgb_cameras: False, and otherwise check its link"
        )

    def reset(self) -> None:
        """Forget the transforms that move."""
        self._transforms.clear()

    def read_robot(self) -> None:
        """Read the posture from the transforms, and see that they are live."""
        config = self.config
        lookup = self._transforms.lookup
        odom = config.robot.odom_frame
        frames = (config.robot.body_frame, config.run.frame("gpe"))
        try:
            body, ground = (lookup(odom, frame) for frame in frames)
            self.interlock.posture.update(time.monotonic(), body[2, 3] - ground[2, 3])
            self._robot.blind = ""
            lookup(odom, frames[1], self.now() - config.spot.state_timeout)
        except TransformPendingError as error:
            self._robot.blind = f"the transforms are missing: {error}"
        except TransformError:
            pass  # all of them are newer than the time that was asked for

    def _take_odometry(self, message: Any) -> None:
        self.interlock.add_state(self.instant(), self.read_odometry(message))

    def _take_image(self, camera: str, message: Any) -> None:
        if camera not in self._infos or time.monotonic() - self._taken[camera] < _IMAGE_PERIOD:
            return
        self._taken[camera] = time.monotonic()
        cloud = decode_depth(message, self._infos[camera], self.config.inputs.depth_stride)
        if len(cloud.points) and cloud.stamp != self._stamps.get(camera):
            self._stamps[camera] = cloud.stamp
            self.pass_on(camera, cloud)


def main() -> int:
    """Run the node."""
    return run_node(BridgeNode)


if __name__ == "__main__":
    sys.exit(main())
