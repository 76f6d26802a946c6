"""Previews over ROS. They are planned in the background, between the executive's updates."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from firl_core.goal import Goal
from firl_core.messages import decode_framed_goal
from firl_msgs.srv import PreviewPath
from firl_nav.executive import Executive
from firl_nav.failures import BusyError
from firl_nav.preview import Preview
from firl_planner.failures import StaleDataError
from firl_ros import topics
from firl_ros.services import serve_later
from firl_ros.stage import StageNode
from firl_ros.visualization import draw_path

_MOST_WAITING = 20
Answer = Callable[[Future[Preview]], None]


class PreviewServer:
    """Call `tick` whenever the node's background may be free."""

    def __init__(self, node: StageNode, executive: Executive) -> None:
        self._node = node
        self._executive = executive
        self._waiting: deque[tuple[Goal, Goal | None, Answer]] = deque()
        self._answer: Answer | None = None  # of the one that is being planned
        serve_later(node, PreviewPath, topics.PREVIEW_SERVICE, self._on_request, self._respond)

    def ask(self, goal: Goal, start: Goal | None, answer: Answer) -> None:
        """`answer` is given the finished future."""
        if len(self._waiting) >= _MOST_WAITING:
            raise BusyError(f"{_MOST_WAITING} other paths are waiting to be planned")
        self._waiting.append((goal, start, answer))
        if not self._executive.status.running:
            self.tick()

    def tick(self) -> None:
        """Begin the next one."""
        if self._waiting and not self._node.busy:
            goal, start, self._answer = self._waiting.popleft()
            inputs = self._executive.inputs(self._node.now())
            work = partial(self._executive.previewer().find, inputs, goal, start)
            self._node.in_background(work, self._finish)

    def reset(self) -> None:
        """The node has dropped its background work."""
        failed: Future[Preview] = Future()
        failed.set_exception(StaleDataError("the clock jumped"))
        self._finish(failed)

    def _finish(self, done: Future[Preview]) -> None:
        answer = self._answer
        self._answer = None
        if answer is not None:
            answer(done)

    def _on_request(self, request: Any, answer: Answer) -> None:
        self.ask(decode_framed_goal(request.goal, request.insist_on_z), None, answer)

    def _respond(self, done: Future[Preview], response: Any) -> None:
        preview = done.result()
        frame = self._node.config.robot.odom_frame
        response.path = draw_path(self._node.now(), frame, preview.poses, preview.heights)
        response.time = float(preview.time)
        response.distance = preview.distance
