"""Which nodes run in which mode, and how. The launch files and `firl up` both read this.

`ros2 launch` may run on a Python without FiRL's libraries, so none of them is imported here.
"""

import fcntl
import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from firl_ros import discovery

SIM_NAMESPACE = "/firl_sim"
SPOT_NAMESPACE = "/firl"
SHADOW = "_shadow"  # ends the name of a robot's mode that sends it nothing
RVIZ_LAYOUT = Path(__file__).with_name("firl.rviz")
COMPILING = "checking the input and compiling; the first time takes a minute or two"
# ROS's absolute names, which an isolated graph keeps inside its namespace.
PRIVATE_TOPICS = (("/tf", "tf"), ("/tf_static", "tf_static"), ("/clock", "clock"))
# Every stage works on small arrays, and spare threads would only spin.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
THIS_COMPUTER = discovery.discovery_environment() | {"GZ_IP": "127.0.0.1"}
_BAD_INPUT = 2  # a node's exit code


class NodeSpec(NamedTuple):
    """The module PACKAGE.NAME_node, which has one `StageNode` and a `main`."""

    package: str
    name: str
    follows_clock: bool = True  # false for the node that publishes it, and for the console
    remappings: tuple[tuple[str, str], ...] = ()  # beside the graph's
    required: bool = True  # false: the graph goes on if it dies, unless for bad input
    holds_lease: bool = False  # so it must outlast a kill of the launcher's process group

    @property
    def executable(self) -> str:
        """Its name under `ros2 run`."""
        return f"{self.name}_node"

    @property
    def module(self) -> str:
        """Its name under `python -m`."""
        return f"{self.package}.{self.executable}"

    def ends_graph(self, exit_code: int) -> bool:
        """Whether the other nodes must end, once this one has."""
        return self.required or exit_code == _BAD_INPUT


@dataclass(frozen=True)
class Graph:
    """An `isolated` graph has its own namespace, clock and transforms, on this computer only.

    `options` describes the launcher's arguments, which reach the nodes as `run.NAME`.
    """

    nodes: tuple[NodeSpec, ...]
    isolated: bool
    options: Mapping[str, str] = field(default_factory=dict)
    namespace: str | None = None  # of a graph that is not isolated
    sim_time: bool = False  # such a graph follows /clock
    drives: bool = False  # `cmd_vel_topic` counts; in every other graph it could reach a robot
    peers: tuple[str, ...] = ()  # the other computers that a robot's graph talks to

    def with_peers(self, text: str) -> "Graph":
        """As the launcher's argument names them. Raises InputError."""
        return replace(self, peers=discovery.parse_peers(text))

    def with_console(self, wanted: bool) -> "Graph":
        """With the node that serves the console, which no other needs or waits for."""
        return replace(self, nodes=(*self.nodes, CONSOLE)) if wanted else self

    @property
    def discovery_note(self) -> str:
        """What to tell the user at the start; it may be empty."""
        if self.isolated:
            return discovery.humble_note()
        if self.peers:
            return f"the nodes discover this computer and: {', '.join(self.peers)}"
        return f"the nodes discover only this computer; {discovery.discovery_hint()}"

    @property
    def remappings(self) -> tuple[tuple[str, str], ...]:
        """For every node."""
        return PRIVATE_TOPICS if self.isolated else ()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that every node gets."""
        variables = _ONE_THREAD | discovery.discovery_environment(self.peers)
        if self.isolated:
            return variables | {"GZ_IP": "127.0.0.1"}
        everywhere = self.peers == (discovery.SUBNET,)
        return variables | {discovery.HINT: "" if everywhere else discovery.discovery_hint()}

    def parameters(self, options: Mapping[str, object]) -> dict[str, object]:
        """What the nodes get beside the user's settings."""
        parameters = {f"run.{name}": value for name, value in options.items()}
        if not self.drives:
            parameters["cmd_vel_topic"] = "cmd_vel"
        if self.isolated or self.namespace:
            awaited = [node for node in self.nodes if node.follows_clock and node.required]
            parameters["run.wait_for"] = [node.name for node in awaited]
        return parameters

    def uses_sim_time(self, node: NodeSpec) -> bool:
        """The node's `use_sim_time`."""
        return (self.isolated or self.sim_time) and node.follows_clock


STAGES = (
    NodeSpec("firl_terrain", "terrain"),
    NodeSpec("firl_terrain", "cost"),
    NodeSpec("firl_planner", "envelope"),
    NodeSpec("firl_planner", "planner"),
    NodeSpec("firl_policy", "policy"),
    NodeSpec("firl_policy", "guard"),
    NodeSpec("firl_pipeline", "recorder"),
)
CONSOLE = NodeSpec("firl_console", "console", follows_clock=False, required=False)
# These are the settings `sim.NAME`, and not options of the run.
ROBOT_OPTIONS = {
    "robot": "a built-in robot's name, or its file; default: spot",
    "robot_files": "the folder with that robot's model and weights",
}
SIM_OPTIONS = {
    **ROBOT_OPTIONS,
    "world": "built in, YAML, a scan (with sim.start) or MAP.npz; default: course",
    "seed": "of the sensors' noise and the start; default: 0",
    "gui": "true opens the simulator's window",
    "speed": "most simulated seconds per second; default: 1",
}
REPLAY_OPTIONS = {
    "bag": "a folder, or a .mcap, .db3 or ROS 1 .bag file",
    "loop": "true starts again at the end",
    "speed": "most recorded seconds per second; default: 1",
    "goal": "'X Y YAW'; default: the bag's goals, and any from a viewer",
    "odometry": "the topic, where the bag has several",
    "sensors": "the topics, `all` or `none`, where it has several",
    "commands": "the topic, where it has several",
    "twist": "the frame of the odometry's twist: body, world or pose; default: what fits",
}
# In a replay the guard's twists go nowhere, and those who learn from commands hear the recorded.
_SHADOWS = tuple(
    node._replace(
        remappings=(
            ("cmd_vel", "guard/twist" if node.name == "guard" else "recorded/twist"),
            ("body_pose", "guard/body_pose"),
        )
    )
    for node in STAGES
)
SIMULATORS = {
    name: Graph((*STAGES, NodeSpec("firl_sim", name, False)), True, SIM_OPTIONS)
    for name in ("mujoco", "gazebo")
}
SPOT_OPTIONS = {
    "hostname": "the robot's name or address; the sdk driver requires it",
    "port": "of the robot's API; default: 443",
    "certificate": "a CA to trust in place of Boston Dynamics', such as the mock's",
    "spot_name": "spot_ros2's namespace; default: none",
    "tf_prefix": "spot_ros2's, or / for none; default: its spot_name and a slash",
    "enable": "any of stairs,gaps,narrow; each is refused until it is named here",
    "shadow": "map and plan, but take no lease and send the robot nothing",
}
DRIVERS = {
    "sdk": NodeSpec("firl_spot", "sdk", holds_lease=True),
    "spot_ros2": NodeSpec("firl_spot", "bridge", holds_lease=True),
}


def _on_robot(stages: tuple[NodeSpec, ...]) -> tuple[NodeSpec, ...]:
    """Trouble with the recording must not stop a robot on the stairs."""
    return tuple(node._replace(required=node.name != "recorder") for node in stages)


ROBOTS = {
    driver + suffix: Graph((*_on_robot(stages), node), False, SPOT_OPTIONS, SPOT_NAMESPACE)
    for driver, node in DRIVERS.items()
    for suffix, stages in (("", STAGES), (SHADOW, _SHADOWS))
}
OTHER_ROBOTS = {
    mode: Graph(_on_robot(STAGES), False, {}, SPOT_NAMESPACE, sim_time, drives=True)
    for mode, sim_time in (("robot", False), ("robot_sim_time", True))
}
MODES = {
    **ROBOTS,
    **OTHER_ROBOTS,
    **SIMULATORS,
    "replay": Graph((*_SHADOWS, NodeSpec("firl_ros", "player", False)), True, REPLAY_OPTIONS),
}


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
