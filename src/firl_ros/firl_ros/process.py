"""A node's life as a process. Exit codes: 0 told to stop, 1 it failed, 2 bad parameters."""

import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from firl_geometry.errors import FirlError, InputError
from firl_ros.stage import StageNode

_LARGE_MESSAGES = Path(__file__).with_name("large_messages.xml")


def run_node(kind: type[StageNode]) -> int:
    """Spin until SIGINT or SIGTERM."""
    if kind.SENDS_MAPS:
        os.environ.update(room_for_large_messages())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            start_ros(sys.argv)
            _spin(kind())
    except FirlError as error:
        print(f"{kind.NAME}: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()
    return 0


def room_for_large_messages() -> dict[str, str]:
    """The environment for a node that sends maps or images, unless the user has a DDS profile."""
    names = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
    return {} if os.environ.keys() & names else {names[0]: str(_LARGE_MESSAGES)}


def start_ros(arguments: list[str], context: rclpy.Context | None = None) -> None:
    """Signals stay Python's: rclpy's handlers would end the context before a last message."""
    try:
        rclpy.init(args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS did not start: {' '.join(str(error).split())}") from None


def _spin(node: StageNode) -> None:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    gc.freeze()  # or each full collection would walk through all of numba, and stall the node
    node.get_logger().info("ready")
    while not signals and node.ended is None:
        executor.spin_once()  # the diagnostics' timer ends every wait
    node.close()
    node.drop_background()
    node.destroy_node()
    if node.ended is not None:
        raise node.ended
