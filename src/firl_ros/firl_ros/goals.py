"""Goals from the action and from viewers' topics, as one kind of thing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import PoseStamped

from firl_core.outcome import Outcome
from firl_msgs.action import NavigateToPose
from firl_msgs.msg import NavigationStatus
from firl_ros import topics
from firl_ros.actions import ActionGoal, DeferredActionServer
from firl_ros.conversions import encode_duration
from firl_ros.stage import StageNode


def navigation_feedback(
    kind: Any, here: PoseStamped, elapsed: float, time_to_go: float, distance: float
) -> Any:
    """The feedback of an action `kind`, FiRL's or Nav2's. The times are seconds."""
    return kind.Feedback(
        current_pose=here,
        navigation_time=encode_duration(elapsed),
        estimated_time_remaining=encode_duration(time_to_go),
        distance_remaining=float(distance),
    )


@dataclass(eq=False)
class GoalRequest:
    """One that came by a topic has no `action`, and nobody waits for its end.

    `insists` says that the robot must arrive at the pose's z. A `place` replaces the pose.
    """

    pose: PoseStamped
    insists: bool = False
    place: str = ""
    action: ActionGoal | None = None
    task: int = 0  # the executive's number for it

    def report(
        self, here: PoseStamped, elapsed: float, time_to_go: float, distance: float, chance: float
    ) -> None:
        """Send feedback. `chance` is that of a failure on the rest of the route."""
        if self.action is not None:
            feedback = navigation_feedback(NavigateToPose, here, elapsed, time_to_go, distance)
            feedback.failure_chance = chance
            self.action.report(feedback)

    def end(
        self,
        outcome: Outcome,
        message: str,
        elapsed: float = 0.0,
        predicted: float = math.nan,
        chance: float = math.nan,
    ) -> None:
        """Send the result. The times are seconds, and `chance` is the whole route's."""
        if self.action is not None:
            result = NavigateToPose.Result(
                error_code=getattr(NavigationStatus, outcome.name),
                error_msg=message,
                navigation_time=encode_duration(elapsed),
                predicted_time=encode_duration(predicted),
                failure_chance=chance,
            )
            self.action.end(result, outcome is Outcome.REACHED)


class GoalServer:
    """Hands every goal to `offer`, which ends it in time. `cancel` is given a goal's `task`."""

    def __init__(
        self, node: StageNode, offer: Callable[[GoalRequest], None], cancel: Callable[[int], None]
    ) -> None:
        self._offer = offer
        self._cancel = cancel
        self._server = DeferredActionServer(node, NavigateToPose, topics.ACTION, self._on_action)
        for topic in topics.GOALS:
            node.subscribe(topic, lambda pose: offer(GoalRequest(pose)))

    def _on_action(self, action: ActionGoal) -> None:
        sent = action.request
        request = GoalRequest(sent.pose, sent.insist_on_z, sent.place, action)
        action.cancel = lambda: self._cancel(request.task)
        self._offer(request)
