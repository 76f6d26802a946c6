"""`firl bench nodes`: what the nodes cost over ROS, and how soon a goal moves the robot."""

import argparse
import math
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped

from firl_bringup.graph import MODES, STAGES, claim_namespace
from firl_bringup.processes import Processes, cpu_seconds, memory_mb, prepare_parameters
from firl_core.sensors.clouds import seconds
from firl_geometry.errors import FirlError, InputError
from firl_pipeline.config import load_config
from firl_ros import topics
from firl_ros.client import Errand, Operator
from firl_ros.conversions import encode_pose
from firl_sim.worlds.world import load_world
from firl_tools.tables import markdown

_PATIENCE = 600.0  # s
_REST = 1.0  # simulated s of standing before a goal


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--world", default="course", help="default: course")
    parser.add_argument("--seconds", type=float, default=120, help="most of walking; default: 120")
    parser.add_argument("--goals", type=int, default=10, help="that are timed; default: 10")


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. The simulator is not counted."""
    if not (1 <= args.seconds <= 3600 and 1 <= args.goals <= 1000):
        raise InputError("--seconds must be 1 to 3600, and --goals 1 to 1000")
    with ExitStack() as stack:
        rig = _Rig(stack, args.world)
        walked, costs = rig.walk(args.seconds)
        delays = [rig.time_a_goal() for _ in range(args.goals)]
    costs["all"] = np.sum(list(costs.values()), axis=0)
    rows = [[name, f"{cpu / walked:.3f}", f"{memory:.0f}"] for name, (cpu, memory) in costs.items()]
    print(markdown(["Node", "CPU s for each simulated s", "Memory at the end (PSS), MB"], rows))
    middle, worst = np.percentile(delays, [50, 100])
    print(f"\nThe robot walked for {walked:.1f} s")
    print(f"From a goal to motion on cmd_vel: {middle:.3f} s as a median, {worst:.3f} at most")
    return 0


class _Rig:
    """The graph of `firl up mujoco`, and an operator who sends the robot to and fro."""

    def __init__(self, stack: ExitStack, world: str) -> None:
        graph = MODES["mujoco"]
        config = load_config()
        os.environ.update(graph.environment)
        loaded = load_world(world)
        self._goal = encode_pose(0.0, config.robot.odom_frame, loaded.goal)
        self._start = encode_pose(0.0, config.robot.odom_frame, loaded.start)
        self._moved = False
        parameters = prepare_parameters("mujoco", config, {"world": world})
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="firl-bench-")))
        namespace = stack.enter_context(claim_namespace())
        self._processes = stack.enter_context(Processes(graph, namespace, parameters, folder))
        self._operator = operator = stack.enter_context(closing(Operator(namespace)))
        operator.subscribe(topics.cmd_vel(config), self._note_twist)
        self._until(lambda: operator.connected and operator.truth is not None)

    def time_a_goal(self) -> float:
        """Wall seconds from a goal back at the start to the first twist that moves the robot.

        Call it after `walk`: before its first step of all, the robot looks at its feet.
        """
        self._rest()
        sent = time.monotonic()
        errand = self._send(self._start)
        delay = time.monotonic() - sent
        self._cancel(errand)
        return delay

    def walk(self, longest: float) -> tuple[float, dict[str, Any]]:
        """The simulated seconds; and of each node, its CPU seconds in those and its memory."""
        self._rest()
        errand = self._send(self._goal)
        began = self._time
        pids = {node.name: self._processes.children[node.name].pid for node in STAGES}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        self._until(lambda: errand.result or self._time - began >= longest)
        self._require_no_failure(errand)
        costs = {
            name: (cpu_seconds(pid) - before[name], memory_mb(pid)) for name, pid in pids.items()
        }
        walked = self._time - began
        self._cancel(errand)
        return walked, costs

    @property
    def _time(self) -> float:
        return seconds(self._operator.truth.header.stamp)

    def _rest(self) -> None:
        until = self._time + _REST
        self._until(lambda: self._time >= until)

    def _send(self, goal: PoseStamped) -> Errand:
        self._moved = False
        errand = self._operator.send(goal)
        self._until(lambda: self._moved or errand.result)
        self._require_no_failure(errand)
        return errand

    def _cancel(self, errand: Errand) -> None:
        self._until(lambda: errand.handle)
        errand.handle.cancel_goal_async()
        self._until(lambda: errand.result)

    def _require_no_failure(self, errand: Errand) -> None:
        if errand.result is not None and errand.code:
            raise FirlError(f"the walk failed: {errand.result.error_msg}")

    def _note_twist(self, twist: Any) -> None:
        self._moved |= math.hypot(twist.linear.x, twist.linear.y, twist.angular.z) > 0

    def _until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not self._operator.wait(condition, 0.5):
            self._processes.require_alive()
            if time.monotonic() > deadline:
                raise FirlError(f"nothing happened for {_PATIENCE:g} s")
