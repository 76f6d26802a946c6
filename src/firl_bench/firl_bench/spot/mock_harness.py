"""The whole graph of a real robot, as separate processes, on the mock and with its operator."""

import os
import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

from numpy.typing import ArrayLike
from rosgraph_msgs.msg import Clock

from firl_bench.spot.launchers import Launcher
from firl_bringup.graph import ROBOTS, SHADOW, SPOT_NAMESPACE, THIS_COMPUTER, Graph
from firl_bringup.processes import Processes, prepare_parameters
from firl_bringup.profiles.spot import spot_config
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_ros import topics
from firl_ros.client import Errand
from firl_ros.conversions import encode_pose, encode_time
from firl_sim.spot_mock.fake_spot_ros2_node import SAFE, FakeSpotRos2
from firl_sim.spot_mock.remote_terminal import RemoteTerminal
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.spot_mock.server import MockServer
from firl_spot.config import CREDENTIALS
from firl_spot.operator.client import OperatorClient

# Apart from any real robot's nodes on this computer, and from a run with the other driver.
BENCH_DOMAINS = {"sdk": "101", "spot_ros2": "100"}
PATIENCE = 120.0  # s
_QUIET_FORKS = {"GRPC_ENABLE_FORK_SUPPORT": "0"}  # no child of ours uses its parent's gRPC
_NAMESPACE = "/firl_rig"
_DISCOVERY = 3.0  # s
_SPOT_NAME = "firl_mock"
_CLOCK_PERIOD = 0.02  # s
_LOOK = 0.6  # s after arming, for the guard's next report


class _OnOwnClock(Graph):
    def uses_sim_time(self, node: Any) -> bool:
        return True


class MockHarness(ExitStack):
    """A context. With `own_clock` the nodes follow `clock`, which is the wall's until replaced.

    With a `launcher`, that is the only one of the `children`, and `shell` adds to its variables.
    """

    terminal: RemoteTerminal  # a console's, once a fault has opened one

    def __init__(
        self,
        driver: str,
        robot: MockRobot,
        folder: Path,
        settings: Iterable[str] = (),
        options: Mapping[str, object] | None = None,
        own_clock: bool = False,
        launcher: Launcher | None = None,
    ) -> None:
        super().__init__()
        self.driver = driver
        self.robot = robot
        self.launcher = launcher
        self.shell: dict[str, str] = {}
        self._folder = folder
        self._settings = list(settings)
        self._options = dict(options or {})
        self._mode = driver + SHADOW * bool(self._options.get("shadow"))
        self.names = {node.name for node in ROBOTS[self._mode].nodes}
        self._kind = _OnOwnClock if own_clock else Graph
        self.clock: Callable[[], float] = time.time
        self.password = secrets.token_hex(8)
        self.own_clock = own_clock
        self.children = dict[str, Any]()
        self.errand: Errand | None = None  # the latest
        self.until_cleared = self.enter_context(ExitStack())  # what a fault has set up
        self.timers: list[Any] = []
        self._publishers: dict[str, Any] = {}

    def __enter__(self) -> "MockHarness":
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    @property
    def pose(self) -> Array:
        """The true one."""
        return self.robot.simulator.state.pose

    def until(self, condition: Callable[[], object], what: str) -> None:
        """Take messages until it holds. Raises FirlError, with what the nodes say, if never."""
        deadline = time.monotonic() + PATIENCE
        while not self.operator.wait(condition, 0.5):
            ended = [name for name, child in self.children.items() if child.poll() is not None]
            if ended or time.monotonic() > deadline:
                raise FirlError(f"waited in vain for {what}; ended: {ended}; {self.diagnostics()}")

    def let_pass(self, seconds: float) -> None:
        """Take messages for a while."""
        self.operator.wait(lambda: False, seconds)

    def diagnostics(self) -> str:
        """Every node's latest line."""
        return "; ".join(f"{name}: {said.message}" for name, said in self.operator.health.items())

    def arm(self) -> None:
        """Ask until the robot is armed, and has looked round."""
        operator = self.operator
        deadline = time.monotonic() + PATIENCE
        while not operator.armed:
            if time.monotonic() > deadline:
                raise FirlError(f"the robot could not be armed: {operator.status}")
            if not operator.arm():
                self.let_pass(0.3)
                self.until(lambda: operator.phase != "arming", "the arming")
                self.let_pass(_LOOK)
        self.until(
            lambda: not operator.armed or "stopped" not in operator.health["guard"].message, "a map"
        )

    def go(self, goal: ArrayLike) -> Errand:
        """Send a goal in the world's frame."""
        pose = encode_pose(0.0, self.config.robot.odom_frame, self.robot.to_odometry(goal))
        self.errand = self.operator.send(pose)
        return self.errand

    def publish(self, topic: topics.Topic, message: Any) -> None:
        """As one more publisher of a topic."""
        if topic.name not in self._publishers:
            publisher = self.operator.node.create_publisher(
                topic.kind, topic.name, topics.reliable(1)
            )
            self._publishers[topic.name] = publisher
        self._publishers[topic.name].publish(message)

    def walk_to(self, goal: ArrayLike) -> str:
        """Returns what went wrong, or nothing."""
        errand = self.go(goal)
        self.until(lambda: errand.result, "the goal's end")
        return errand.code and f"{errand.code}: {errand.result.error_msg}"

    def launch(self, *names: str) -> None:
        """Start nodes, or start them again."""
        nodes = tuple(node for node in ROBOTS[self._mode].nodes if node.name in names)
        graph = self._kind(nodes, isolated=False)
        self.processes = Processes(graph, _NAMESPACE, self._parameters, self._folder)
        self.children |= self.enter_context(self.processes).children

    def _start(self) -> None:
        login = dict(zip(CREDENTIALS, ("rig", self.password)))
        self.enter_context(patch.dict(os.environ, THIS_COMPUTER | _QUIET_FORKS | login))
        self.enter_context(self.robot)
        if self.driver == "sdk":
            self.server = self.enter_context(MockServer(self.robot, "rig", self.password))
            self._options |= self.server.address.model_dump(exclude_unset=True)
        else:
            self.stand_in = self.enter_context(FakeSpotRos2(self.robot, _SPOT_NAME, SAFE))
            self._options["spot_name"] = _SPOT_NAME
        options = {name: value for name, value in self._options.items() if name != "peers"}
        self.config = spot_config(self._mode, options, None, self._settings)
        self.operator = self.enter_context(
            closing(OperatorClient(SPOT_NAMESPACE if self.launcher else _NAMESPACE))
        )
        if self.own_clock:
            self._keep_time()
        if self.launcher is None:
            self._parameters = prepare_parameters(self._mode, self.config, options)
            self.launch(*self.names)
        else:
            self._run_launcher(self.launcher)
        self.until(lambda: self.operator.health.keys() >= self.names, "the nodes")
        self.until(
            lambda: self.operator.connected and self.operator.status, "the planner and driver"
        )

    def _run_launcher(self, launcher: Launcher) -> None:
        """It uses a real robot's namespace, so nothing else may be there."""
        if self.operator.wait(lambda: self.operator.status, _DISCOVERY):
            raise FirlError("another robot's nodes are running in the benchmark's ROS domain")
        options = self._options | {"driver": self.driver, "out": self._folder / "run"}
        command = launcher.command(options, self._settings)
        shell = os.environ | self.shell | {"ROS_LOG_DIR": str(self._folder)}
        with (self._folder / "launcher.log").open("wb") as log:
            child = subprocess.Popen(command, env=shell, stdout=log, stderr=log)
        self.children[launcher.value] = self.enter_context(child)
        self.callback(child.terminate)  # a background job ignores SIGINT

    def _keep_time(self) -> None:
        halted = threading.Event()

        def tell() -> None:
            while not halted.wait(_CLOCK_PERIOD):
                self.publish(topics.CLOCK, Clock(clock=encode_time(self.clock())))

        thread = threading.Thread(target=tell)
        thread.start()
        self.callback(thread.join)
        self.callback(halted.set)
