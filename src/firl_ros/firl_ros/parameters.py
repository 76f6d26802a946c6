"""A node's settings as ROS parameters. All are read-only but those that may change in a walk."""

import time
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, ParameterEvent, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.time import Time

from firl_core.config import ConfigT
from firl_core.robot import ADJUSTABLE, adjusted
from firl_geometry.errors import InputError
from firl_ros import topics
from firl_ros.config import select, settings


def declare_settings(node: Node, kind: type[ConfigT]) -> ConfigT:
    """Check what the node was given, and declare the result. Raises InputError."""
    # The public way to see a misspelt name, declaring every override, fails on an empty list.
    config = select(kind, {name: given.value for name, given in node._parameter_overrides.items()})
    declared = [
        (name, value, _descriptor(name, field.description or ""))
        for name, value, field in settings(config)
        if value is not None  # ROS has no such value
    ]
    node.declare_parameters("", declared, ignore_override=True)
    return config


def _descriptor(name: str, description: str) -> ParameterDescriptor:
    """Dynamic typing lets `ros2 param set` take 1 for 1.0."""
    free = name in ADJUSTABLE
    return ParameterDescriptor(description=description, read_only=not free, dynamic_typing=free)


class AdjustableParameters:
    """A value that is set on any node becomes that of all: the latest change wins.

    Every node latches the changes that it knows, so one that restarts hears them from any other.
    `node.config` is replaced by each change, and then `on_change` is called.
    """

    def __init__(self, node: Any, on_change: Callable[[], None]) -> None:
        self._node = node
        self._on_change = on_change
        self._changes: dict[str, ParameterEvent] = {}
        self._heard: ParameterEvent | None = None  # while another node's change is taken over
        self._publisher = node.publisher(topics.SETTINGS_CHANGES)
        node.subscribe(topics.SETTINGS_CHANGES._replace(qos=topics.latched(50)), self._on_heard)
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        values = {each.name: each.value for each in parameters if each.name in ADJUSTABLE}
        try:
            self._node.config = adjusted(self._node.config, **values)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._on_change()
        for name in values:
            self._changes[name] = self._heard or self._change_of(name)
        for change in self._changes.values():
            self._publisher.publish(change)
        return SetParametersResult(successful=True)

    def _change_of(self, name: str) -> ParameterEvent:
        """It is later than the last one, even if another computer's clock is ahead."""
        value = getattr(self._node.config, name)
        self._node.get_logger().info(f"{name} is now {value:g}")
        stamp = Time(nanoseconds=max(time.time_ns(), _order(self._changes.get(name)) + 1))
        return ParameterEvent(
            stamp=stamp.to_msg(),
            node=self._node.get_fully_qualified_name(),
            changed_parameters=[Parameter(name, value=value).to_parameter_msg()],
        )

    def _on_heard(self, change: ParameterEvent) -> None:
        for parameter in map(Parameter.from_parameter_msg, change.changed_parameters):
            name = parameter.name
            if name in ADJUSTABLE and _order(change) > _order(self._changes.get(name)):
                self._heard = change
                try:
                    self._node.set_parameters([parameter])
                finally:
                    self._heard = None


def _order(change: ParameterEvent | None) -> int:
    return 0 if change is None else int(Time.from_msg(change.stamp).nanoseconds)
