"""Whom a robot's graph talks to. The computers are network namespaces, joined to nothing else."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from firl_bringup.graph import MODES
from firl_geometry.errors import InputError

ROBOT = "198.51.100.1"
LAPTOP = "198.51.100.2"
NODE = """
from firl_ros import process, stage, topics
stage._DISCOVERY_TIME = 0
class Probe(stage.StageNode):
    NAME, SETTINGS = "probe", stage.RosConfig
    def start(self): self.subscribe(topics.odometry(self.config, topics.sensor(1)), print)
    def health(self): return stage.Health.warning("waiting")
process.run_node(Probe)
"""
LAUNCHER = """
import os
from firl_ros.client import Operator
before = dict(os.environ)
operator = Operator("/firl")
sockets = open("/proc/net/udp").readlines()[1:]
print(",".join({line.split()[1].partition(":")[0] for line in sockets}), before == os.environ)
"""
LISTENER = """
import rclpy, sys
from diagnostic_msgs.msg import DiagnosticArray
rclpy.init()
node = rclpy.create_node("listener")
def hear(message): print(message.status[0].message); sys.exit()
node.create_subscription(DiagnosticArray, "/diagnostics", hear, 1)
print("listening", flush=True)
rclpy.spin(node)
"""


@pytest.mark.parametrize("mode", MODES)
def test_no_graph_looks_beyond_this_computer(mode):
    environment = MODES[mode].environment
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert environment["ROS_STATIC_PEERS"] == environment["ROS_DISCOVERY_SERVER"] == ""


def test_peers_are_named_in_any_usual_way(monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    named = MODES["robot"].with_peers(f" {LAPTOP}, localhost;").environment
    assert named["ROS_STATIC_PEERS"] == f"{LAPTOP};localhost"
    assert named["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    everyone = MODES["robot"].with_peers("Subnet").environment
    assert everyone["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "SUBNET"


@pytest.mark.parametrize(
    "text", ["laptop:7400", "198.51.100.0/24", "me@laptop", "subnet,localhost", "a..b"]
)
def test_what_names_no_computer_is_refused(text):
    with pytest.raises(InputError, match="peers"):
        MODES["robot"].with_peers(text)


def test_on_humble_the_user_is_told_why_another_terminal_sees_nothing(monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    for graph in (MODES["mujoco"], MODES["sdk"]):
        assert graph.environment["ROS_LOCALHOST_ONLY"] == "1"
        assert "export ROS_LOCALHOST_ONLY=1" in graph.discovery_note
    assert not MODES["sdk"].with_peers("subnet").environment["ROS_LOCALHOST_ONLY"]
    with pytest.raises(InputError, match="Humble cannot name"):
        MODES["sdk"].with_peers(LAPTOP)


@pytest.fixture
def start_on(ros_domain):
    """Starts a Python script on one of two computers, in a shell as ROS sets it up."""
    pytest.importorskip("rclpy")
    if os.environ["ROS_DISTRO"] == "humble" or not all(map(shutil.which, ("ip", "unshare"))):
        pytest.skip("this needs Jazzy, iproute2 and util-linux")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("network namespaces need root")
    with ExitStack() as stack:

        def start(*command, **options):
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        holders = {}
        for address in (ROBOT, LAPTOP):
            holders[address] = start("unshare", "--net", "sh", "-c", "echo; exec sleep 600")
            assert holders[address].stdout.readline()
        enter = {key: ["nsenter", "--net", f"--target={each.pid}"] for key, each in holders.items()}
        cable = f"ip link add wire type veth peer name wire netns {holders[LAPTOP].pid}"
        subprocess.run([*enter[ROBOT], *cable.split()], check=True)
        for address in holders:
            script = f"ip link set lo up; ip address add {address}/24 dev wire; ip link set wire up"
            subprocess.run([*enter[address], "sh", "-ec", script], check=True)
        for address in holders:  # Fast DDS passes over an interface that has no carrier yet
            script = "until ip link show wire | grep -q 'state UP'; do sleep 0.1; done"
            subprocess.run([*enter[address], "sh", "-c", script], check=True, timeout=30)

        def start_on(address, script, **variables):
            shell = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
            return start(*enter[address], sys.executable, "-c", script, env=shell | variables)

        yield start_on


@pytest.mark.realtime
def test_by_default_only_this_computer_hears_a_node_which_suggests_peers(start_on):
    laptop = start_on(LAPTOP, LISTENER, ROS_STATIC_PEERS=ROBOT)
    assert laptop.stdout.readline() == "listening\n"
    start_on(ROBOT, NODE, **MODES["robot"].environment)
    heard = start_on(ROBOT, LISTENER).communicate(timeout=60)[0]
    assert "waiting; nothing publishes /odom" in heard
    assert "--peers" in heard
    with pytest.raises(subprocess.TimeoutExpired):
        laptop.wait(5)  # it announces itself every 3 s


@pytest.mark.realtime
@pytest.mark.parametrize("peers", [LAPTOP, "subnet"])
def test_a_peer_hears_it_with_no_setting_of_its_own(start_on, peers):
    start_on(ROBOT, NODE, **MODES["robot"].with_peers(peers).environment)
    assert "waiting" in start_on(LAPTOP, LISTENER).communicate(timeout=60)[0]


@pytest.mark.realtime
def test_a_launchers_own_node_listens_on_no_other_interface(start_on):
    launcher = start_on(ROBOT, LAUNCHER, **MODES["robot"].environment)
    addresses, unchanged = launcher.communicate(timeout=60)[0].split()
    assert (addresses, unchanged) == ("0100007F", "True")
