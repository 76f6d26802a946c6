"""Poses as Nav2's clients send them and expect them: in the frame `map`."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path

from firl_core.goal import Goal
from firl_core.messages import decode_pose
from firl_core.site import SITE_FRAME
from firl_core.transforms import TransformBuffer, TransformError
from firl_geometry.arrays import Array
from firl_nav.executive import Executive
from firl_ros.stage import StageNode
from firl_ros.visualization import draw_path


class MapFrame:
    """Where nothing gives a frame `map`, answers are in the odometry frame."""

    def __init__(self, node: StageNode, executive: Executive, transforms: TransformBuffer) -> None:
        self._node = node
        self._executive = executive
        self._transforms = transforms
        self._robot = node.config.robot

    def goal(self, message: PoseStamped) -> Goal:
        """Nav2 takes a quaternion of any length, and scripts rely on that."""
        position, orientation = decode_pose(message.pose)
        frame = message.header.frame_id
        if frame.lstrip("/") == SITE_FRAME and self._is_odom:
            frame = self._robot.odom_frame
        return Goal(frame, position, orientation / (math.hypot(*orientation) or 1.0))

    def path(self, poses: Array, heights: Array) -> Path:
        """From (n, 3) poses in the odometry frame, each on ground at its height."""
        try:
            frame = SITE_FRAME
            map_from_odom = self._transforms.lookup(SITE_FRAME, self._robot.odom_frame)
        except TransformError:
            frame = SITE_FRAME if self._is_odom else self._robot.odom_frame
            map_from_odom = np.eye(4)
        points = np.column_stack([poses[:, :2], heights, np.ones(len(poses))]) @ map_from_odom.T
        yaws = poses[:, 2] + math.atan2(map_from_odom[1, 0], map_from_odom[0, 0])
        return draw_path(
            self._node.now(), frame, np.column_stack([points[:, :2], yaws]), points[:, 2]
        )

    def here(self) -> Any:
        """The robot's PoseStamped, on the ground; None while that is not known."""
        state = self._executive.state
        site = self._executive.site
        if state is None or not state.valid or (site is not None and not site.fix.good):
            return None
        return self.path(state.pose[None], state.position[2:] - self._robot.body_height).poses[0]

    @property
    def _is_odom(self) -> bool:
        has_map = self._executive.site is not None or SITE_FRAME in self._transforms.frames
        return bool(self._node.config.nav2.odom_is_map) and not has_map
