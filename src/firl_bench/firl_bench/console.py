"""`firl bench console`: what the console costs beside the real nodes, and how fast its stop is."""

import argparse
import io
import json
import os
import re
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from std_srvs.srv import SetBool
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect
from websockets.typing import Origin

from firl_bringup.graph import MODES, claim_namespace
from firl_bringup.processes import Processes, cpu_seconds, prepare_parameters
from firl_core.io.site_file import SITE_FILE
from firl_core.sensors.clouds import seconds
from firl_core.site import SITE_FRAME
from firl_core.state import Transform
from firl_geometry.errors import FirlError, InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_ros import topics
from firl_ros.client import Errand, Operator
from firl_ros.conversions import encode_pose, encode_transforms
from firl_site.building.from_nav2 import Grid, survey_grid
from firl_site.survey import Survey
from firl_tools.options.seeds import mean_and_spread
from firl_tools.tables import markdown

_PATIENCE = 600.0  # s
_ENDS = ((5.0, 0.0, 3.14), (0.0, 0.0, 0.0))  # of the robot's walk
_CATCHING_UP = 2.0  # s in which a console that was frozen reads what it has missed
_ROOM = 100  # cells of 0.1 m
_COLUMNS = (
    "Console",
    "Share of a core, %",
    "Mbit/s in the worst second",
    "× real time",
    "The guard answers in, ms: median",
    "95%",
)
_Phase = tuple[float, ...]  # a figure for each of those


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--seconds", type=float, default=10, help="of each phase; default: 10")
    parser.add_argument("--rounds", type=int, default=3, help="of the three phases; default: 3")
    parser.add_argument("--side", type=int, default=100, help="of the site, m; 0: no site")
    parser.add_argument("--stops", type=int, default=10, help="default: 10")


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. The simulated Spot walks to and fro all the time."""
    counts = args.stops, args.rounds
    if not (
        2 <= args.seconds <= 3600 and 0 <= args.side <= 300 and all(0 < n <= 1000 for n in counts)
    ):
        raise InputError("--seconds must be 2 to 3600, --side 0 to 300, and the others 1 to 1000")
    phases: dict[str, list[_Phase]] = {"no browser": [], "one browser": [], "frozen": []}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="firl-bench-")))
        rig = _Rig(stack, folder, _configure(folder / "site", args.side))
        stack.callback(rig.console.send_signal, signal.SIGCONT)
        for _ in range(args.rounds):
            rig.console.send_signal(signal.SIGSTOP)
            phases["frozen"].append(rig.measure(args.seconds))
            rig.console.send_signal(signal.SIGCONT)
            rig.measure(_CATCHING_UP)
            phases["no browser"].append(rig.measure(args.seconds))
            with closing(_Browser(rig.link)) as browser:
                phases["one browser"].append(rig.measure(args.seconds, browser))
        with closing(_Browser(rig.link)) as browser:
            delays = [rig.time_a_stop(browser) for _ in range(args.stops)]
    rows = [
        [name, *(mean_and_spread(figures, 2) for figures in zip(*rounds))]
        for name, rounds in phases.items()
    ]
    print(markdown(_COLUMNS, rows))
    middle, worst = 1000 * np.percentile(delays, [50, 100])
    print(f"\nFrom a stop to a zero on cmd_vel: {middle:.0f} ms as a median, {worst:.0f} at most")
    return 0


def _configure(site: Path, side: int) -> FirlConfig:
    """The site is rooms of 10 m with doors. The robot walks in the middle one."""
    if not side:
        return load_config()
    rows, columns = np.indices((10 * side, 10 * side)) % _ROOM
    walls = ((rows < 2) & (columns > 15)) | ((columns < 2) & (rows > 15))
    corner = -10.0 * (side // 20) - np.array([2.5, 5.0])
    grid = Grid(100 * walls.astype(np.int8), 0.1, np.array([*corner, 0.0, 0.0]))
    config = load_config(None, [f"site.folder={site}", "site.localiser=external"])
    Survey.of(*survey_grid(grid), config.cost, config).save(site)
    (site / SITE_FILE).touch()
    return config


class _Browser:
    """It takes every frame as a page does, and notes the time and size of each message."""

    def __init__(self, link: str) -> None:
        self._stack = ExitStack()
        origin = Origin(link.rsplit("/", 2)[0])
        address = f"ws{link.removeprefix('http')}socket"
        self._socket: ClientConnection = self._stack.enter_context(
            connect(address, origin=origin, proxy=None)
        )
        self.received: list[tuple[float, int]] = []
        threading.Thread(target=self._read, daemon=True).start()

    def stop(self) -> None:
        self._socket.send(json.dumps({"do": "stop", "id": 0, "seen": 0}))

    def close(self) -> None:
        self._stack.close()

    def _read(self) -> None:
        with suppress(ConnectionClosed):
            for message in self._socket:
                self.received.append((time.monotonic(), len(message)))
                if isinstance(message, str) and "stamp" in json.loads(message):
                    self._socket.send("seen")


class _Rig:
    """The graph of `firl up mujoco`, and an operator who keeps the robot walking."""

    def __init__(self, stack: ExitStack, folder: Path, config: FirlConfig) -> None:
        graph = MODES["mujoco"].with_console(True)
        os.environ.update(graph.environment)
        parameters = prepare_parameters("mujoco", config, {"world": "flat"})
        namespace = stack.enter_context(claim_namespace())
        self._frame = config.robot.odom_frame
        self._errand: Errand | None = None
        self._laps = 0
        self._speed = 0.0
        self._guard: Any = None
        with redirect_stdout(io.StringIO()) as said:
            self._processes = stack.enter_context(Processes(graph, namespace, parameters, folder))
            self._operator = operator = stack.enter_context(closing(Operator(namespace)))
            self._estop = operator.node.create_client(SetBool, topics.ESTOP_SERVICE)
            self._transforms = operator.node.create_publisher(topics.TF.kind, "tf", topics.TF.qos)
            operator.subscribe(topics.GUARD_STATUS, partial(setattr, self, "_guard"))
            operator.subscribe(topics.cmd_vel(config), self._note_twist)
            self._until(lambda: "http" in said.getvalue() and self._speed > 0.3)
        self.link = re.findall(r"http\S+", said.getvalue())[0]
        self.console = self._processes.children["console"]

    def measure(self, duration: float, browser: _Browser | None = None) -> _Phase:
        began = time.monotonic()
        cpu = cpu_seconds(self.console.pid)
        simulated = self._time
        answers = []
        while (asked := time.monotonic()) - began < duration:
            self._release()
            answers.append(1000 * (time.monotonic() - asked))
            self._until(lambda: time.monotonic() - asked > 0.23)
        wall = time.monotonic() - began
        share = 100 * (cpu_seconds(self.console.pid) - cpu) / wall
        rate = 0.0
        if browser is not None:
            times, sizes = np.array(browser.received).T
            rate = 8e-6 * np.bincount((times - times[0]).astype(int), sizes).max()
        return share, rate, (self._time - simulated) / wall, *np.percentile(answers, [50, 95])

    def time_a_stop(self, browser: _Browser) -> float:
        """Seconds from the browser's message to the guard's zero."""
        self._until(lambda: self._speed > 0.1)
        pressed = time.monotonic()
        browser.stop()
        self._until(lambda: self._speed == 0)
        delay = time.monotonic() - pressed
        self._until(lambda: self._guard.estop)  # or the release could overtake the stop
        self._release()
        return delay

    @property
    def _time(self) -> float:
        return seconds(self._operator.truth.header.stamp)

    def _release(self) -> None:
        self._until(self._estop.call_async(SetBool.Request(data=False)).done)

    def _note_twist(self, twist: Any) -> None:
        self._speed = abs(twist.linear.x) + abs(twist.linear.y) + abs(twist.angular.z)

    def _until(self, condition: Callable[[], object]) -> None:
        operator = self._operator
        deadline = time.monotonic() + _PATIENCE
        while True:
            self._processes.require_alive()
            if operator.truth is not None and operator.connected:
                self._keep_walking()
            if operator.wait(condition, 0.1):
                return
            if time.monotonic() > deadline:
                raise FirlError(f"nothing happened for {_PATIENCE:g} s")

    def _keep_walking(self) -> None:
        """This is the site's localiser too."""
        level = np.array([0.0, 0.0, 0.0, 1.0])
        link = Transform(self._time, SITE_FRAME, self._frame, np.zeros(3), level)
        self._transforms.publish(encode_transforms([link]))
        if self._errand is None or self._errand.result is not None:
            self._laps += self._errand is not None and not self._errand.code
            goal = encode_pose(0.0, self._frame, _ENDS[self._laps % 2])
            self._errand = self._operator.send(goal)
