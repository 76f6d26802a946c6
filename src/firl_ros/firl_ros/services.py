"""Services whose answer has `success` and `message`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from firl_geometry.errors import FirlError, InputError


@contextmanager
def _answering(response: Any) -> Iterator[None]:
    """Whatever the block raises becomes the reason for a refusal."""
    try:
        yield
        response.success = True
    except (FirlError, OSError) as error:
        response.message = str(error)
        if hasattr(response, "bad_input"):
            response.bad_input = isinstance(error, InputError)
    except Exception as error:  # the robot is safer with this node alive than dead
        response.message = f"internal error: {error!r}"


def serve(node: Node, kind: Any, name: str, handle: Callable[[Any, Any], None]) -> None:
    """Offer a service. `handle` is given the request and the response, and raises to refuse."""

    def answer(request: Any, response: Any) -> Any:
        with _answering(response):
            handle(request, response)
        return response

    node.create_service(kind, name, answer)


def serve_later(
    node: Node,
    kind: Any,
    name: str,
    begin: Callable[[Any, Callable[[Any], None]], None],
    finish: Callable[[Any, Any], None],
) -> None:
    """Offer a service whose answer takes time, during which the node's other callbacks run.

    `begin` is given the request, and a function to call with the outcome. `finish` is then given
    that outcome and the response. Either raises to refuse.
    """

    async def answer(request: Any, response: Any) -> Any:
        with _answering(response):
            outcome = Future(executor=node.executor)
            begin(request, outcome.set_result)
            finish(await outcome, response)
        return response

    node.create_service(kind, name, answer, callback_group=ReentrantCallbackGroup())


def accepted(response: Any) -> Any:
    """The response, or its refusal as an error."""
    if not response.success:
        raise (InputError if getattr(response, "bad_input", False) else FirlError)(response.message)
    return response
