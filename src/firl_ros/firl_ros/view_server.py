"""The services for views. The node says what each does."""

from collections.abc import Callable
from typing import Any

from std_srvs.srv import Trigger

from firl_msgs.srv import GoToView, RememberView
from firl_ros import topics
from firl_ros.services import serve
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
        serve(node, RememberView, topics.REMEMBER_SERVICE, self._on_remember)
        serve(node, GoToView, topics.GO_TO_SERVICE, self._on_go_to)
        serve(node, Trigger, topics.STOP_SERVICE, self._on_stop)

    def _on_remember(self, request: Any, response: Any) -> None:
        response.message = str(self._remember(request.name, request.replace))

    def _on_go_to(self, request: Any, response: Any) -> None:
        self._task = response.task = self._go_to(request.name)

    def _on_stop(self, request: Any, response: Any) -> None:
        self._cancel(self._task)
