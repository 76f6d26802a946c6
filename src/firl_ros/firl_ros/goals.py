"""Goals from the action and from viewers' topics, as one kind of thing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future

from firl_core.outcome import Outcome
from firl_msgs.action import NavigateToPose
from firl_msgs.msg import NavigationStatus
from firl_ros import topics
from firl_ros.conversions import encode_duration
from firl_ros.stage import StageNode

Result = NavigateToPose.Result


@dataclass(eq=False)
class GoalRequest:
    """One that came by a topic has no `handle`, and nobody waits for its `outcome`."""

    pose: PoseStamped
    outcome: Future
    handle: Any = None
    task: int = 0  # the executive's number for it

    @property
    def insists(self) -> bool:
        """Whether the robot must arrive at the pose's z."""
        return self.handle is not None and bool(self.handle.request.insist_on_z)

    def report(self, here: PoseStamped, elapsed: float, time_to_go: float, distance: float) -> None:
        """Send feedback."""
        if self.handle is not None:
            feedback = NavigateToPose.Feedback(current_pose=here, distance_remaining=distance)
            feedback.navigation_time = encode_duration(elapsed)
            feedback.estimated_time_remaining = encode_duration(time_to_go)
            self.handle.publish_feedback(feedback)

    def end(
        self, outcome: Outcome, message: str, elapsed: float = 0.0, predicted: float = math.nan
    ) -> None:
        """Send the result. The times are seconds."""
        result = Result(error_code=getattr(NavigationStatus, outcome.name), error_msg=message)
        result.navigation_time = encode_duration(elapsed)
        result.predicted_time = encode_duration(predicted)
        self.outcome.set_result(result)


class GoalServer:
    """Accepts every goal, since a rejection could not say why. The node ends each one."""

    def __init__(
        self, node: StageNode, offer: Callable[[GoalRequest], None], cancel: Callable[[int], None]
    ) -> None:
        self._node = node
        self._offer = node.guarded(offer)
        self._cancel = node.guarded(cancel)
        self._goals: dict[bytes, GoalRequest] = {}
        self._server = ActionServer(
            node,
            NavigateToPose,
            topics.ACTION,
            self._execute,
            handle_accepted_callback=self._accept,
            cancel_callback=self._withdraw,
        )
        for topic in topics.GOALS:
            node.subscribe(
                topic, lambda pose: offer(GoalRequest(pose, Future(executor=node.executor)))
            )

    def _accept(self, handle: Any) -> None:
        goal = GoalRequest(handle.request.pose, Future(executor=self._node.executor), handle)
        self._goals[bytes(handle.goal_id.uuid)] = goal
        handle.execute()
        self._offer(goal)

    def _withdraw(self, handle: Any) -> CancelResponse:
        goal = self._goals.get(bytes(handle.goal_id.uuid))
        if goal is None or goal.outcome.done():
            return CancelResponse.REJECT
        self._cancel(goal.task)
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        result = await self._goals[bytes(handle.goal_id.uuid)].outcome
        del self._goals[bytes(handle.goal_id.uuid)]
        if result.error_code == Result.NONE:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result
