"""Calling any std_srvs/Trigger of the graph, as a mission does."""

from concurrent.futures import Future
from typing import Any

from rclpy.node import Node, NodeNameNonExistentError
from std_srvs.srv import Trigger

from firl_geometry.errors import InputError

_TRIGGER = "std_srvs/srv/Trigger"


class TriggerClients:
    """A relative name lies in the node's namespace."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}

    def require(self, name: str) -> None:
        """Raise an InputError unless some node serves a Trigger of this name."""
        node = self._node
        resolved = node.resolve_service_name(name)
        kinds = [
            kind
            for other in node.get_node_names_and_namespaces()
            for service, types in self._served_by(*other)
            if service == resolved
            for kind in types
        ]
        if not kinds:
            raise InputError(f"no node offers the service {resolved}")
        if _TRIGGER not in kinds:
            raise InputError(f"{resolved} is a {kinds[0]}, and a mission calls only a {_TRIGGER}")
        if name not in self._clients:
            self._clients[name] = node.create_client(Trigger, name)

    def call(self, name: str) -> Future[tuple[bool, str]] | None:
        """For a name that was required: success and message, or None if it is not ready."""
        client = self._clients[name]
        if not client.service_is_ready():
            return None
        answer: Future[tuple[bool, str]] = Future()
        client.call_async(Trigger.Request()).add_done_callback(
            lambda done: answer.set_result((done.result().success, done.result().message))
        )
        return answer

    def _served_by(self, name: str, namespace: str) -> Any:
        try:
            return self._node.get_service_names_and_types_by_node(name, namespace)
        except NodeNameNonExistentError:  # it has just left
            return []
