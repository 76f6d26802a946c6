"""spot.launch.py against the mock. It needs `ros2 launch`, and the workspace built by colcon."""

import math
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="ROS 2's launch is not installed")
pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
from ament_index_python import get_packages_with_prefixes

from firl_bringup.graph import SPOT_NAMESPACE
from firl_bringup.processes import family
from firl_ros import topics
from firl_ros.conversions import encode_pose
from firl_sim.spot_mock.fake_spot_ros2_node import SAFE, FakeSpotRos2
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.spot_mock.server import MockServer
from firl_sim.worlds.world import load_world
from firl_spot.config import CREDENTIALS
from firl_spot.operator.client import OperatorClient

if "firl_spot" not in get_packages_with_prefixes() or not shutil.which("ros2"):
    pytest.skip("the workspace is not built with colcon and sourced", allow_module_level=True)
pytestmark = pytest.mark.realtime
DEADLINE = 300
LAUNCH = ["ros2", "launch", "firl_bringup", "spot.launch.py", "console:=false"]
LOGIN = ("someone", "a-password-for-the-mock")
PATIENT = " ".join(
    [f"spot.{name}_timeout=10" for name in ("heartbeat", "state", "range", "node")]
    + [f"guard.{name}_timeout=2" for name in ("odometry", "command", "map")]
)


@pytest.fixture
def robot(ros_domain, monkeypatch, tmp_path):
    for name, value in (*zip(CREDENTIALS, LOGIN), ("ROS_LOG_DIR", str(tmp_path / "log"))):
        monkeypatch.setenv(name, value)
    with MockRobot(load_world("flat")) as robot:
        yield robot
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and not any(LOGIN[1].encode() in path.read_bytes() for path in files)


@contextmanager
def launched(robot, folder, driver, **arguments):
    with ExitStack() as stack:
        if driver == "sdk":
            address = stack.enter_context(MockServer(robot, *LOGIN)).address
            arguments |= address.model_dump(exclude_unset=True)
        else:
            stack.enter_context(
                FakeSpotRos2(robot, arguments.setdefault("spot_name", "mock"), SAFE)
            )
        arguments |= {"driver": driver, "set": PATIENT, "out": folder / "run"}
        operator = stack.enter_context(closing(OperatorClient(SPOT_NAMESPACE)))
        command = [*LAUNCH, *(f"{k}:={v}" for k, v in arguments.items())]
        launch = subprocess.Popen(command, start_new_session=True)

        def until(condition):
            assert operator.wait(lambda: launch.poll() is not None or condition(), DEADLINE)
            assert launch.poll() is None

        try:
            until(lambda: operator.connected and operator.status and len(operator.health) == 8)
            yield operator, until, launch
        finally:
            launch.send_signal(signal.SIGINT)
            assert operator.wait(lambda: launch.poll() is not None, DEADLINE)


@pytest.mark.parametrize("driver", ["sdk", "spot_ros2"])
def test_it_walks_once_armed_and_on_ctrl_c_sits_and_returns_the_lease(robot, tmp_path, driver):
    with launched(robot, tmp_path, driver) as (operator, until, launch):
        assert not robot.events
        assert operator.arm() == ""
        until(lambda: operator.armed and operator.health["guard"].message == "idle")
        frame = operator.setting("robot.odom_frame")
        errand = operator.send(encode_pose(0.0, frame, [1.5, 0.3, 0.3]))
        until(lambda: errand.result)
        assert errand.code == "", errand.result.error_msg
        assert math.dist(robot.simulator.state.pose[:2], (1.5, 0.3)) < 0.15
    assert launch.returncode == 0
    assert robot.events[1:] == ["power on", "stand", "sit", "lease: free"]


def command_line(pid):
    """Empty once the process has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
        (os.killpg, signal.SIGHUP),
        (os.killpg, signal.SIGKILL),
    ],
)
def test_it_walks_on_without_the_recorder_but_not_without_the_launch(robot, tmp_path, send, number):
    with launched(robot, tmp_path, "sdk") as (operator, until, launch):
        pids = family(launch.pid)
        os.kill(next(pid for pid in pids if "recorder_node" in command_line(pid)), signal.SIGKILL)
        until(lambda: operator.arm() == "")
        until(lambda: operator.armed and operator.health["guard"].message == "idle")
        operator.send(encode_pose(0.0, "vision", [6, 0, 0]))
        until(lambda: robot.simulator.state.pose[0] > 0.5)
        send(launch.pid, number)
        ended_at = time.time()
        assert operator.wait(lambda: not any(map(command_line, pids)), 60)
    last_motion = max(walk.received for walk in robot.walks if walk.twist.any())
    assert -0.6 < last_motion - ended_at < 0.2  # each command lasts 0.4 s
    assert robot.events[-1] == "lease: free"


def test_a_shadow_run_records_what_it_would_command_and_touches_nothing(robot, tmp_path):
    robot.give_lease("tablet")
    robot.standing = True
    withheld = []
    with launched(robot, tmp_path, "sdk", shadow="true") as (operator, until, launch):
        operator.subscribe(topics.POLICY_TWIST._replace(name=topics.WITHHELD), withheld.append)
        assert "shadow" in operator.arm()
        until(lambda: operator.health["guard"].message == "idle")
        operator.send(encode_pose(0.0, "vision", [2, 0, 0]))
        until(lambda: any(message.twist.linear.x > 0.2 for message in withheld))
    assert launch.returncode == 0
    assert robot.events == ["lease: tablet"] and not robot.walks
    assert "/firl/guard/twist" in (tmp_path / "run/bag/metadata.yaml").read_text()


def test_without_a_hostname_no_node_starts(robot):
    result = subprocess.run(LAUNCH, capture_output=True, text=True, timeout=DEADLINE)
    assert result.returncode == 1
    assert "hostname is required" in result.stdout and "_node" not in result.stdout
