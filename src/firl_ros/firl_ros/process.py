"""A node's life as a process. Exit codes: 0 told to stop, 1 it failed, 2 bad parameters."""

import gc
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from firl_geometry.errors import FirlError, InputError
from firl_ros.lifeline import end_with_launcher
from firl_ros.stage import StageNode
from firl_ros.transport import transport_environment

# Ctrl-C, `kill`, Ctrl-\, and a terminal that closes.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP)


def run_node(kind: type[StageNode]) -> int:
    """Spin until a signal to stop comes, or the launcher ends."""
    os.environ.update(transport_environment(kind.SENDS_MAPS))
    signals: list[int] = []
    _on_stop(partial(_interrupt_once, signals))
    try:
        with suppress(KeyboardInterrupt):
            end_with_launcher()
            start_ros(sys.argv)
            _spin(kind(), signals)
    except FirlError as error:
        print(f"{kind.NAME}: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    finally:
        _on_stop(signal.SIG_IGN)
        rclpy.try_shutdown()
    return 0


def start_ros(arguments: list[str], context: rclpy.Context | None = None) -> None:
    """Signals stay Python's: rclpy's handlers would end the context before a last message."""
    try:
        rclpy.init(args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS did not start: {' '.join(str(error).split())}") from None


def _on_stop(handler: Any) -> None:
    for number in _STOP_SIGNALS:
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # as by nohup
            signal.signal(number, handler)


def _interrupt_once(signals: list[int], received: int, _: object) -> None:
    signals.append(received)  # since an interrupt that strikes a destructor is dropped
    _on_stop(signal.SIG_IGN)
    raise KeyboardInterrupt


def _spin(node: StageNode, signals: list[int]) -> None:
    _on_stop(lambda received, _: signals.append(received))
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
