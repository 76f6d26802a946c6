"""Nav2's servers whose answer never changes. A client would wait for ever for a missing one."""

from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any

import nav2_msgs.action
import nav2_msgs.srv
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from nav2_msgs.srv import LoadMap
from rclpy.action import ActionServer, GoalResponse
from rclpy.context import Context
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger

_LONGEST_WAIT = 0.5  # s; a wait does not always end when it is woken
_ACTIVE = GetState.Response(current_state=State(id=State.PRIMARY_STATE_ACTIVE, label="active"))
_ANSWERS = {
    "amcl/get_state": (GetState, _ACTIVE),
    "bt_navigator/get_state": (GetState, _ACTIVE),
    "lifecycle_manager_navigation/is_active": (Trigger, Trigger.Response(success=True)),
    "lifecycle_manager_localization/is_active": (Trigger, Trigger.Response(success=True)),
    "map_server/load_map": (
        LoadMap,
        LoadMap.Response(result=LoadMap.Response.RESULT_UNDEFINED_FAILURE),
    ),
}
# By the names of their types, since Humble lacks some.
_ANSWERED_EMPTY = {
    "global_costmap/clear_entirely_global_costmap": "ClearEntireCostmap",
    "local_costmap/clear_entirely_local_costmap": "ClearEntireCostmap",
    "local_costmap/clear_costmap_except_region": "ClearCostmapExceptRegion",
    "local_costmap/clear_costmap_around_robot": "ClearCostmapAroundRobot",
    "local_costmap/clear_costmap_around_pose": "ClearCostmapAroundPose",
    "global_costmap/get_costmap": "GetCostmap",
    "local_costmap/get_costmap": "GetCostmap",
}
_REJECTED = {
    "assisted_teleop": "AssistedTeleop",
    "backup": "BackUp",
    "compute_path_through_poses": "ComputePathThroughPoses",
    "dock_robot": "DockRobot",
    "drive_on_heading": "DriveOnHeading",
    "follow_gps_waypoints": "FollowGPSWaypoints",
    "follow_path": "FollowPath",
    "smooth_path": "SmoothPath",
    "spin": "Spin",
    "undock_robot": "UndockRobot",
}


class FixedAnswers:
    """A node and a thread of their own, since each idle server slows every turn of an executor."""

    def __init__(self, context: Context, namespace: str) -> None:
        node = self._node = Node(
            "firl_nav2",
            context=context,
            namespace=namespace,
            use_global_arguments=False,
            start_parameter_services=False,
        )
        for name, (kind, answer) in _ANSWERS.items():
            node.create_service(kind, name, partial(_fixed, answer))
        for name, type_name in _ANSWERED_EMPTY.items():
            if kind := getattr(nav2_msgs.srv, type_name, None):
                node.create_service(kind, name, partial(_fixed, kind.Response()))
        self._actions = [
            ActionServer(node, kind, name, _never, goal_callback=partial(self._reject, name))
            for name, type_name in _REJECTED.items()
            if (kind := getattr(nav2_msgs.action, type_name, None))
        ]
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(node)
        self._closing = False
        self._thread = Thread(target=self._spin, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """End the thread, and leave the graph."""
        self._closing = True
        self._executor.wake()
        self._thread.join()
        for action in self._actions:
            action.destroy()
        self._node.destroy_node()

    def _spin(self) -> None:
        with suppress(ExternalShutdownException):
            while not self._closing and self._node.context.ok():
                self._executor.spin_once(timeout_sec=_LONGEST_WAIT)

    def _reject(self, name: str, request: Any) -> GoalResponse:
        self._node.get_logger().warning(f"rejected a goal of {name}, which FiRL does not do")
        return GoalResponse.REJECT


def _fixed(answer: Any, request: Any, response: Any) -> Any:
    return answer


def _never(handle: Any) -> None:
    """No goal is accepted, so none is executed."""
