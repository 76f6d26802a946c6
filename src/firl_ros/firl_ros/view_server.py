"""The services for views. The node says what each does."""

from collections.abc import Callable
from typing import Any

from std_srvs.srv import Trigger

from firl_geometry.errors import FirlError
from firl_msgs.srv import GoToView, RememberView
from firl_ros import topics
from firl_ros.stage import StageNode


class ViewServer:
    """Whatever a callback raises becomes the reason for a refusal.

    `remember(name, replace)` returns the view's file, and `go_to(name)` the number of its task,
    which is what `cancel` is given.
    """

    def __init__(
        self,
        node: StageNode,
        remember: Callable[[str, bool], object],
        go_to: Callable[[str], int],
        cancel: Callable[[int], None],
    ) -> None:
        self._remember = remember
        self._go_to = go_to
        self._cancel = cancel
        self._task = 0
        node.create_service(RememberView, topics.REMEMBER_SERVICE, _answering(self._on_remember))
        node.create_service(GoToView, topics.GO_TO_SERVICE, _answering(self._on_go_to))
        node.create_service(Trigger, topics.STOP_SERVICE, _answering(self._on_stop))

    def _on_remember(self, request: Any, response: Any) -> None:
        response.message = str(self._remember(request.name, request.replace))

    def _on_go_to(self, request: Any, response: Any) -> None:
        self._task = response.task = self._go_to(request.name)

    def _on_stop(self, request: Any, response: Any) -> None:
        self._cancel(self._task)


def _answering(serve: Callable[[Any, Any], None]) -> Callable[[Any, Any], Any]:
    def answer(request: Any, response: Any) -> Any:
        try:
            serve(request, response)
            response.success = True
        except (FirlError, OSError) as error:
            response.message = str(error)
        except Exception as error:  # the robot is safer with this node alive than dead
            response.message = f"internal error: {error!r}"
        return response

    return answer
