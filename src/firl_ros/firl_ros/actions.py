"""An action server whose goals are ended by the node, whenever it comes to that."""

from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future

from firl_ros.stage import StageNode


class ActionGoal:
    """`request` is the action's goal. Whoever takes it sets `cancel`, and calls `end` once."""

    def __init__(self, node: StageNode, handle: Any) -> None:
        self.request = handle.request
        self.report: Callable[[Any], None] = handle.publish_feedback
        self.cancel: Callable[[], None] | None = None
        self.ending = Future(executor=node.executor)

    def end(self, result: Any, succeeded: bool) -> None:
        """Send the result. A goal that has not succeeded is aborted, or cancelled on request."""
        self.ending.set_result((result, succeeded))


class DeferredActionServer:
    """Accepts every goal, since a rejection could not say why, and hands it to `offer`."""

    def __init__(
        self, node: StageNode, kind: Any, name: str, offer: Callable[[ActionGoal], None]
    ) -> None:
        self._node = node
        self._offer = node.guarded(offer)
        self._goals: dict[bytes, ActionGoal] = {}
        self._server = ActionServer(
            node,
            kind,
            name,
            self._execute,
            handle_accepted_callback=self._accept,
            cancel_callback=self._withdraw,
        )

    def _accept(self, handle: Any) -> None:
        goal = self._goals[bytes(handle.goal_id.uuid)] = ActionGoal(self._node, handle)
        handle.execute()
        self._offer(goal)

    def _withdraw(self, handle: Any) -> CancelResponse:
        goal = self._goals.get(bytes(handle.goal_id.uuid))
        if goal is None or goal.ending.done() or goal.cancel is None:
            return CancelResponse.REJECT
        self._node.guarded(goal.cancel)()
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        result, succeeded = await self._goals[bytes(handle.goal_id.uuid)].ending
        del self._goals[bytes(handle.goal_id.uuid)]
        if succeeded:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result
