"""An operator's side of the graph: send goals, and watch how they go."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor

from firl_core.interrupt import uninterrupted
from firl_core.outcome import Outcome, explain
from firl_geometry.errors import FirlError, InputError
from firl_msgs.action import NavigateToPose
from firl_msgs.msg import NavigationStatus
from firl_ros import topics
from firl_ros.discovery import discovery_hint
from firl_ros.process import start_ros
from firl_ros.transport import own_transport

_DISCOVERY = 10.0  # s
_ANSWER = 3.0  # s
_SURVEY = 3.0  # s in which every running FiRL is found
# By their numbers in the action's result and in the status.
OUTCOMES = {
    getattr(NavigationStatus, outcome.name): outcome
    for outcome in Outcome
    if outcome is not Outcome.INVALID_START
}


class Errand:
    """One goal. `feedback` and `result` are the action's messages, and None until they come."""

    def __init__(
        self, client: ActionClient, pose: PoseStamped, insist_on_z: bool = False, place: str = ""
    ) -> None:
        self.handle: Any = None
        self.feedback: Any = None
        self.result: Any = None
        self.status = 0  # an action_msgs/GoalStatus, once there is a result
        goal = NavigateToPose.Goal(pose=pose, insist_on_z=insist_on_z, place=place)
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
        with own_transport():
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

    def send_to_place(self, name: str) -> Errand:
        """Send the robot to a place of its site."""
        return Errand(self._action, PoseStamped(), place=name)

    def see_through(self, errand: Errand, is_alive: Callable[[], object]) -> None:
        """Wait for a goal's end, and raise unless the robot has arrived. Ctrl-C cancels it."""
        try:
            self.wait(lambda: errand.result or not is_alive(), math.inf)
        finally:
            if errand.result is None and self.wait(lambda: errand.handle, _ANSWER):
                errand.handle.cancel_goal_async()
                self.wait(lambda: errand.result, _ANSWER)
        if errand.result is None:
            raise FirlError("the robot's nodes have gone")
        if errand.code:
            kind = InputError if errand.code == Outcome.INVALID_GOAL else FirlError
            raise kind(explain(errand.code, errand.result.error_msg))

    def require_planner(self, is_found: Callable[[], object]) -> None:
        """Wait until what a client needs of the planner node is discovered."""
        if not self.wait(is_found, _DISCOVERY):
            where = f"in the namespace {self.node.get_namespace()}"
            raise FirlError(f"no planner node is running {where}; {discovery_hint()}")

    def wait(self, condition: Callable[[], object], timeout: float) -> bool:
        """Take messages until the condition holds. False if it does not within `timeout` s."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                return False
            with uninterrupted():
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


def only_namespace() -> str:
    """That of the one FiRL that is running."""
    with closing(Operator("/")) as operator:

        def found() -> list[str]:
            nodes = operator.node.get_node_names_and_namespaces()
            return sorted({namespace for name, namespace in nodes if name == "planner"})

        operator.wait(lambda: len(found()) > 1, _SURVEY)
        if not operator.wait(found, _DISCOVERY):
            raise FirlError(f"no planner node is running; {discovery_hint()}")
        if len(namespaces := found()) > 1:
            raise InputError(f"FiRL runs in {' and '.join(namespaces)}; choose with --namespace")
        return namespaces[0]
