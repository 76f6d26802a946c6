"""A node's settings as declared, read-only ROS parameters."""

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from firl_core.config import ConfigT
from firl_ros.config import select, settings


def declare_settings(node: Node, kind: type[ConfigT]) -> ConfigT:
    """Check what the node was given, and declare the result. Raises InputError."""
    # The public way to see a misspelt name, declaring every override, fails on an empty list.
    config = select(kind, {name: given.value for name, given in node._parameter_overrides.items()})
    declared = [
        (name, value, ParameterDescriptor(description=field.description or "", read_only=True))
        for name, value, field in settings(config)
        if value is not None  # ROS has no such value
    ]
    node.declare_parameters("", declared, ignore_override=True)
    return config
