"""Topics that wake no node. In rclpy a waking costs several times what reading a message does."""

from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from firl_core.sensors.clouds import seconds
from firl_ros.topics import Topic


class Gate(ReentrantCallbackGroup):
    """The executor waits for this group's messages only while it is open."""

    is_open = False

    def can_execute(self, entity: Any) -> bool:
        """See `CallbackGroup.can_execute`."""
        return self.is_open


_NEVER = Gate()


def polled_subscription(node: Node, topic: Topic, raw: bool = False) -> Any:
    """One whose messages wait for `take_all`, as many as its depth."""
    return node.create_subscription(
        topic.kind, topic.name, lambda _: None, topic.qos, callback_group=_NEVER, raw=raw
    )


def take_all(subscription: Any) -> list[Any]:
    """The messages that have come since the last call."""
    take = partial(subscription.handle.take_message, subscription.msg_type, subscription.raw)
    return [message for message, _ in iter(take, None)]


def newest_stamp(message: Any) -> float:
    """Of a message with a header, or of a TFMessage's links."""
    parts = getattr(message, "transforms", [message])
    return max((seconds(part.header.stamp) for part in parts), default=0.0)
