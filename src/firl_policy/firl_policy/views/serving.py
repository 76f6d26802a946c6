"""The policy node's services for views, and the path that it then publishes for the guard."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from diagnostic_msgs.msg import KeyValue
from std_srvs.srv import Trigger

from firl_core.path import TimedPath
from firl_core.state import BodyState
from firl_geometry.errors import FirlError
from firl_msgs.srv import GoToView, RememberView
from firl_planner.navigator import Progress
from firl_policy.views.homing import PERIOD, Homing
from firl_policy.views.memory import Memory
from firl_ros import topics
from firl_ros.conversions import encode_path
from firl_ros.stage import StageNode
from firl_terrain.cost_field import CostField

Inputs = Callable[[], tuple[BodyState | None, CostField | None]]


class ViewServer:
    """Plans run in the background. A return that is ended meanwhile loses its path at once.

    `follow` is told of each path before the guard is.
    """

    def __init__(
        self, node: StageNode, inputs: Inputs, follow: Callable[[TimedPath | None], None]
    ) -> None:
        self._node, self._inputs, self._follow = node, inputs, follow
        self.memory = Memory(node.config.views, node.config)
        self._homing: Homing | None = None
        self._bar, self._has_goal = "", False
        self.doubt = ""  # why a return stands still
        self._paths = node.publisher(topics.VIEW_PATH)
        self._statuses = node.publisher(topics.VIEW_STATUS)
        self._statuses.publish(KeyValue(key="idle"))
        node.listen(topics.GUARD_STATUS, self._take_guard_status)
        node.listen(topics.ACTIVE_GOAL, lambda _: self._yield_to_goal())  # it may have no path yet
        for kind, name, serve in (
            (RememberView, topics.REMEMBER_SERVICE, self._remember),
            (GoToView, topics.GO_TO_SERVICE, self._go_to),
            (Trigger, topics.STOP_SERVICE, self._stop),
        ):
            node.create_service(kind, name, _answering(serve))
        if node.config.views.enabled:
            node.every(PERIOD, self._update)

    def hear_planner(self, has_path: bool) -> None:
        """A goal goes before a view."""
        self._has_goal = has_path
        if has_path:
            self._yield_to_goal()

    def end(self, code: str, message: str) -> None:
        """End the return, if there is one."""
        if self._homing is not None:
            self._homing, self.doubt = None, ""
            self._publish(None)
            self._announce(code, message)

    def _yield_to_goal(self) -> None:
        self.end("preempted", "a goal has replaced the return")

    def _remember(self, request: Any) -> str:
        view = self.memory.look(self._node.now(), *self._inputs())
        return str(self.memory.store.save(request.name, view, request.replace))

    def _go_to(self, request: Any) -> str:
        homing = self.memory.return_to(self._node.now(), self.memory.load(request.name))
        if self._bar or self._has_goal or self._homing:
            under_way = "a goal" if self._has_goal else "another return"
            raise FirlError(self._bar or f"{under_way} is under way; stop it first")
        self._homing = homing
        self._announce("going", request.name)
        return ""

    def _stop(self, _: Any) -> str:
        self.end("cancelled", "the return was stopped")
        return ""

    def _take_guard_status(self, message: Any) -> None:
        self._bar = message.reason if message.estop else ""
        if self._bar:
            self.end("estopped", self._bar)

    def _update(self) -> None:
        node, homing = self._node, self._homing
        if homing is None:
            self._publish(None)
        elif not node.busy:
            update = partial(homing.update, node.now(), *self._inputs())
            node.in_background(update, partial(self._take_progress, homing))

    def _take_progress(self, homing: Homing, done: Future[Progress]) -> None:
        if homing is not self._homing:
            return
        if error := done.exception():
            self.end("internal", repr(error))
        progress = done.result()
        if progress.running:
            self.doubt = progress.message
            self._publish(progress.path)
        else:
            self.end(progress.code or "reached", progress.message)

    def _publish(self, path: TimedPath | None) -> None:
        self._follow(path)
        self._paths.publish(encode_path(self._node.now(), self._node.config.robot.odom_frame, path))

    def _announce(self, key: str, text: str) -> None:
        self._statuses.publish(KeyValue(key=key, value=text))
        self._node.get_logger().info(f"view: {key}: {text}")


def _answering(serve: Callable[[Any], str]) -> Callable[[Any, Any], Any]:
    def answer(request: Any, response: Any) -> Any:
        try:
            response.success, response.message = True, serve(request)
        except (FirlError, OSError) as error:
            response.success, response.message = False, str(error)
        except Exception as error:  # the robot is safer with this node alive than dead
            response.success, response.message = False, f"internal error: {error!r}"
        return response

    return answer
