"""Everything that `firl bench faults` makes go wrong, and how it is put right again."""

import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from firl_bench.spot.launchers import FIRL, Launcher, ros2_launch_missing
from firl_bench.spot.mock_harness import MockHarness
from firl_bench.spot.other_computer import namespaces_missing
from firl_bringup.graph import DRIVERS
from firl_core.state import Command
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_ros import topics
from firl_ros.conversions import encode_command
from firl_sim.spot_mock.faults import Faults
from firl_sim.spot_mock.remote_terminal import RemoteTerminal
from firl_sim.worlds.world import Block
from firl_spot.config import CAMERAS
from firl_spot.operator.terminal import ARM_KEY, MULTIPLEXERS

_OBSTACLE_GAP = 0.6  # m from the body, as it appears
_PERSON_FROM = 1.2  # m to the side
_PERSON_SPEED = 1.2  # m/s
_STAGES = ("terrain", "cost", "envelope", "planner", "policy", "guard")
_REPEAT = 0.05  # s
_HANDOVER = 0.6  # s


class Expected(Enum):
    """What must come of a fault."""

    STOP = auto()  # for good, short of the edge, and with the cause named
    ARRIVAL = auto()  # the robot reaches its goal all the same, and the cause is named
    EXIT = auto()  # it stops at once, the lease is returned, and no node remains
    NOTHING = auto()  # the robot takes no notice


class Fault(NamedTuple):
    """`cause` is a pattern for /diagnostics. An `urgent` fault must end motion commands at once."""

    name: str
    begin: Callable[[MockHarness, Array], object]  # it is also given the direction of the walk
    cause: str
    urgent: bool = False
    lasting: bool = False  # the graph must be started anew after it
    early: bool = False  # it needs a way that is still to be walked
    keeps_goal: bool = False
    needs_own_clock: bool = False  # the wall's cannot be tampered with
    expected: Expected = Expected.STOP
    launcher: Launcher | None = None
    prepare: Callable[[MockHarness], object] = lambda _: None  # before the walk
    missing: Callable[[], str] = lambda: ""  # why it cannot be tried on this computer


def faults_of(driver: str) -> Iterator[Fault]:
    """Every kind that this driver can meet."""
    own = DRIVERS[driver].name
    for node in (*_STAGES, own):
        cause = "driver is silent" if node == own else f"the {node} node is silent"
        for how, number in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
            urgent = node in ("policy", "guard", own)
            yield Fault(f"{node} {how}", partial(_signal, node, number), cause, urgent)
    lost = "odometry (is stale|has stopped)|transforms are missing"
    yield Fault("odometry stopped", _set(stopped={"state"}), lost, urgent=True)
    yield Fault("range data stopped", _set(stopped={*CAMERAS, "grid"}), "no range data from")
    yield Fault("one camera stopped", _set(stopped={"back"}), "no range data from .*back")
    yield Fault("transforms stopped", _set(stopped={"transforms"}), "no transform|transforms are")
    yield Fault(
        "heartbeat stopped", lambda rig, _: setattr(rig.operator, "beating", False), "heartb"
    )
    yield Fault("NaN odometry", _set(garbled={"state"}), "odometry is not finite", urgent=True)
    yield Fault("NaN transforms", _set(garbled={"transforms"}), "is not finite")
    yield Fault("NaN depth", _set(garbled=set(CAMERAS)), "no depth scale|not calibrated")
    if driver == "sdk":
        yield Fault("NaN grid", _set(garbled={"grid"}), "no range data from the terrain grid")
    yield Fault("NaN policy", partial(_garble, topics.POLICY_TWIST), "command is not finite", True)
    yield Fault("NaN teleop", partial(_garble, topics.TELEOP), "twist is not finite", True)
    yield Fault("link dropped", _set(link_down=True), lost, urgent=True)
    yield Fault("lease taken", _take_lease, "the lease", early=True)
    yield Fault("e-stop pressed", _set(estopped=True), "e-stop")
    yield Fault("obstacle", _obstruct, "obstacle", early=True, keeps_goal=True)
    yield Fault("person", _walk_in, "something that moves|someone", early=True, keeps_goal=True)
    yield Fault("pose jump", _set(jump=-0.6), "pose jumped", urgent=True, lasting=True)
    yield Fault("clock stopped", _stop_clock, "clock stopped", needs_own_clock=True)
    yield Fault("clock stepped back", _step_clock, "stepped back", needs_own_clock=True)
    yield Fault(
        "terminal hung",
        _hang_terminal,
        "heartbeat",
        early=True,
        launcher=Launcher.FIRL_UP,
        prepare=_open_console,
    )
    if driver == "sdk":
        slowed = "each camera is read"
        yield Fault(
            "link slowed", _set(bandwidth=15), slowed, early=True, expected=Expected.ARRIVAL
        )
        yield Fault("link too slow", _set(bandwidth=4), "and walking needs", early=True)
    for launcher in Launcher:
        for how, number in (("terminated", signal.SIGTERM), ("killed", signal.SIGKILL)):
            yield Fault(
                f"{launcher.value} {how}",
                partial(_signal, launcher.value, number),
                cause="",
                urgent=True,
                lasting=True,
                expected=Expected.EXIT,
                launcher=launcher,
                missing=ros2_launch_missing if launcher is Launcher.ROS2_LAUNCH else str,
            )
    yield Fault("other computer", _set(), "", expected=Expected.NOTHING, missing=namespaces_missing)


def clear_faults(rig: MockHarness) -> None:
    """Undo every kind of fault, but arm nothing."""
    robot = rig.robot
    operator = rig.operator
    vars(robot.faults).update(vars(Faults()))
    rig.clock = time.time
    operator.beating = True
    rig.until_cleared.close()
    if robot.owner == "tablet":
        robot.give_lease("")
    while rig.timers:
        operator.node.destroy_timer(rig.timers.pop())
    robot.boxes = robot.world.boxes
    for name, child in list(rig.children.items()):
        if child.poll() is None:
            child.send_signal(signal.SIGCONT)
        else:
            del operator.health[name]
            rig.launch(name)
    rig.until(lambda: operator.health.keys() >= rig.names, "the restarted node")


def _set(**changes: object) -> Callable[[MockHarness, Array], None]:
    return lambda rig, _: vars(rig.robot.faults).update(changes)


def _signal(node: str, number: int, rig: MockHarness, _: Array) -> None:
    rig.children[node].send_signal(number)


def _take_lease(rig: MockHarness, _: Array) -> None:
    rig.robot.give_lease("tablet")


def _open_console(rig: MockHarness) -> None:
    """Hand the heartbeat over to `firl spot console`, on a terminal that no multiplexer holds."""
    terminal = rig.terminal = rig.until_cleared.enter_context(RemoteTerminal())
    shell = {name: value for name, value in os.environ.items() if name not in MULTIPLEXERS}
    end = terminal.device
    console = subprocess.Popen(
        [*FIRL, "spot", "console"], env=shell | {"TERM": "xterm"}, stdin=end, stdout=end, stderr=end
    )
    rig.until_cleared.enter_context(console)
    rig.until_cleared.callback(console.kill)
    rig.until(lambda: re.search("robot: (dis)?armed", terminal.text), "the console")
    rig.arm()
    terminal.type(ARM_KEY)
    rig.let_pass(_HANDOVER)
    rig.operator.beating = False
    rig.let_pass(rig.config.spot.heartbeat_timeout + _HANDOVER)
    if not rig.operator.armed:
        raise FirlError(f"the console does not keep the robot armed: {rig.operator.status}")


def _hang_terminal(rig: MockHarness, _: Array) -> None:
    rig.operator.beating = False  # after a false stop, the rig has armed the robot itself
    rig.terminal.hung = True


def _garble(topic: topics.Topic, rig: MockHarness, way: Array) -> None:
    node = rig.operator.node
    stamped = topic is topics.POLICY_TWIST
    if stamped:
        _signal("policy", signal.SIGSTOP, rig, way)

    def publish() -> None:
        command = Command(time.time(), np.full(3, math.nan))
        rig.publish(topic, encode_command(command, "", stamped))

    rig.timers.append(node.create_timer(_REPEAT, publish))


def _obstruct(rig: MockHarness, way: Array) -> None:
    x, y = _in_the_way(rig, way)
    wall = Block(at=(x, y), heading=math.atan2(way[1], way[0]), length=0.2, width=2, top=0.6)
    rig.robot.boxes = np.vstack([rig.robot.boxes, *wall.boxes(0.0)])


def _walk_in(rig: MockHarness, way: Array) -> None:
    """Someone comes from the side, and stops where `_obstruct` puts its wall."""
    end = _in_the_way(rig, way)
    aside = np.array([-way[1], way[0]])
    heading = math.atan2(way[1], way[0])
    began = time.time()

    def move() -> None:
        x, y = end + aside * max(_PERSON_FROM - _PERSON_SPEED * (time.time() - began), 0.0)
        person = Block(at=(x, y), heading=heading, length=0.5, width=0.3, top=1.7)
        rig.robot.boxes = np.vstack([rig.robot.world.boxes, *person.boxes(0.0)])

    rig.timers.append(rig.operator.node.create_timer(_REPEAT, move))


def _in_the_way(rig: MockHarness, way: Array) -> Array:
    body = rig.config.robot
    reach = np.abs(way[:2]) @ [body.length / 2, body.width / 2] + _OBSTACLE_GAP
    return np.asarray(rig.pose[:2] + reach * way[:2])


def _stop_clock(rig: MockHarness, _: Array) -> None:
    stopped = time.time()
    rig.clock = lambda: stopped


def _step_clock(rig: MockHarness, _: Array) -> None:
    rig.clock = lambda: time.time() - 5
