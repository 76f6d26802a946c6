"""An operator's side of the graph: send goals, and watch how they go."""

import time
from collections.abc import Callable
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor

from firl_core.outcome import Outcome
from firl_msgs.action import NavigateToPose
from firl_msgs.msg import NavigationStatus
from firl_ros import topics
from firl_ros.process import start_ros

# By their numbers in the action's result and in the status.
OUTCOMES = {
    getattr(NavigationStatus, outcome.name): outcome
    for outcome in Outcome
    if outcome is not Outcome.INVALID_START
}


class Errand:
    """One goal. `feedback` and `result` are the action's messages, and None until they come."""

    def __init__(self, client: ActionClient, pose: PoseStamped, insist_on_z: bool = False) -> None:
        self.handle: Any = None
        self.feedback: Any = None
        self.result: Any = None
        self.status = 0  # an action_msgs/GoalStatus, once there is a result
        goal = NavigateToPose.Goal(pose=pose, insist_on_z=insist_on_z)
        sent = client.send_goal_async(goal, self._on_message)
        sent.add_done_callback(self._accepted)

    @property
    def code(self) -> str:
        """Of the result; empty if the robot arrived."""
        outcome = OUTCOMES[self.result.error_code]
        return "" if outcome is Outcome.REACHED else str(outcome)

    def _on_message(self, message: Any) -> None:
        self.feedback = message.feedback

    def _accepted(self, future: Any) -> None:
        self.handle = future.result()
        self.handle.get_result_async().add_done_callback(self._ended)

    def _ended(self, future: Any) -> None:
        self.result, self.status = future.result().result, future.result().status


class Operator:
    """A node with a context of its own, on wall time. Messages are taken only during `wait`."""

    def __init__(self, namespace: str) -> None:
        self._context = rclpy.Context()
        start_ros([], self._context)
        self.node = rclpy.create_node("operator", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._action = ActionClient(self.node, NavigateToPose, topics.ACTION)
        self.health: dict[str, DiagnosticStatus] = {}  # the latest of each node in the namespace
        self.truth: Any = None  # the simulator's latest SimStatus
        self.subscribe(topics.DIAGNOSTICS, self._note_health)
        self.subscribe(topics.SIM_STATUS, lambda message: setattr(self, "truth", message))

    @property
    def connected(self) -> bool:
        """Whether the planner takes goals."""
        return bool(self._action.server_is_ready())

    def subscribe(self, topic: topics.Topic, callback: Callable[[Any], None]) -> None:
        """Subscribe."""
        self.node.create_subscription(topic.kind, topic.name, callback, topic.qos)

    def send(self, pose: PoseStamped, insist_on_z: bool = False) -> Errand:
        """Send a goal by the action."""
        return Errand(self._action, pose, insist_on_z)

    def wait(self, condition: Callable[[], object], timeout: float) -> bool:
        """Take messages until the condition holds. False if it does not within `timeout` s."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=min(timeout, 0.1))
        return True

    def close(self) -> None:
        """Leave the graph."""
        self._action.destroy()
        self.node.destroy_node()
        self._context.shutdown()

    def _note_health(self, message: Any) -> None:
        for status in message.status:
            namespace, _, name = status.name.rpartition("/")
            if namespace == self.node.get_namespace().rstrip("/"):
                self.health[name] = status
