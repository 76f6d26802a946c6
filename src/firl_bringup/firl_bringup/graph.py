"""Which nodes run in which mode, and how. The launch files and `firl up` both read this.

`ros2 launch` may run on a Python without FiRL's libraries, so only the standard one is used here.
"""

import fcntl
import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SIM_NAMESPACE = "/firl_sim"
RVIZ_LAYOUT = Path(__file__).with_name("firl.rviz")
COMPILING = "checking the input and compiling; the first time takes a minute or two"
# ROS's absolute names, which an isolated graph keeps inside its namespace.
PRIVATE_TOPICS = (("/tf", "tf"), ("/tf_static", "tf_static"), ("/clock", "clock"))
# Every stage works on small arrays, and spare threads would only spin.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_THIS_COMPUTER = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_STATIC_PEERS": "",
    "ROS_DISCOVERY_SERVER": "",
    "GZ_IP": "127.0.0.1",
}


class NodeSpec(NamedTuple):
    """The module PACKAGE.NAME_node, which has one `StageNode` and a `main`."""

    package: str
    name: str
    follows_clock: bool = True  # false for the node that publishes it

    @property
    def executable(self) -> str:
        """Its name under `ros2 run`."""
        return f"{self.name}_node"

    @property
    def module(self) -> str:
        """Its name under `python -m`."""
        return f"{self.package}.{self.executable}"


@dataclass(frozen=True)
class Graph:
    """An `isolated` graph has its own namespace, clock and transforms, on this computer only.

    `options` describes the launcher's arguments, which reach the nodes as `run.NAME`.
    """

    nodes: tuple[NodeSpec, ...]
    isolated: bool
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def remappings(self) -> tuple[tuple[str, str], ...]:
        """For every node."""
        return PRIVATE_TOPICS if self.isolated else ()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that every node gets."""
        humble = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
        return _ONE_THREAD | (_THIS_COMPUTER | humble if self.isolated else {})

    def parameters(self, options: Mapping[str, object]) -> dict[str, object]:
        """What the nodes get beside the user's settings."""
        parameters = {f"run.{name}": value for name, value in options.items()}
        if self.isolated:
            parameters["run.wait_for"] = [node.name for node in self.nodes if node.follows_clock]
        return parameters

    def uses_sim_time(self, node: NodeSpec) -> bool:
        """The node's `use_sim_time`."""
        return self.isolated and node.follows_clock


STAGES = (
    NodeSpec("firl_terrain", "terrain"),
    NodeSpec("firl_terrain", "cost"),
    NodeSpec("firl_planner", "envelope"),
    NodeSpec("firl_planner", "planner"),
    NodeSpec("firl_policy", "policy"),
    NodeSpec("firl_policy", "guard"),
)
SIM_OPTIONS = {
    "world": "built in, YAML, a scan (with sim.start) or MAP.npz; default: course",
    "seed": "of the sensors' noise and the start; default: 0",
    "gui": "true opens the simulator's window",
    "speed": "most simulated seconds per second; default: 1",
}
SIMULATORS = {
    "mujoco": Graph((*STAGES, NodeSpec("firl_sim", "mujoco", False)), True, SIM_OPTIONS),
}
MODES = {**SIMULATORS}


@contextmanager
def claim_namespace() -> Iterator[str]:
    """/firl_sim, or /firl_sim_2 and so on while another graph in this ROS domain holds that."""
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    for number in itertools.count(1):
        lock = Path(tempfile.gettempdir(), f"firl-domain{domain}-{number}.lock")
        # Without O_CREAT, which the temporary folder refuses for another user's file.
        descriptor = os.open(lock, os.O_RDONLY | (0 if lock.exists() else os.O_CREAT), 0o444)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
        else:
            break
    try:
        yield SIM_NAMESPACE + (f"_{number}" if number > 1 else "")
    finally:
        os.close(descriptor)
