"""The live nodes on a looping bag, which was recorded under a robot's own topic names."""

import subprocess
from contextlib import ExitStack, closing
from itertools import pairwise

import pytest

pytest.importorskip("rclpy")
from geometry_msgs.msg import Twist

from firl_bags.reader import Bag
from firl_bags.writer import BagWriter
from firl_bringup.graph import MODES, claim_namespace
from firl_bringup.processes import Processes, prepare_parameters
from firl_bringup.profiles.replay import settings_for_bag
from firl_core.sensors.clouds import seconds
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.recording import NAMESPACE, Recording
from firl_ros import topics
from firl_ros.client import Operator
from firl_ros.conversions import decode_map
from firl_sim.sim_run import SimRun

pytestmark = [pytest.mark.realtime, pytest.mark.usefixtures("ros_domain")]
DEADLINE = 300


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    config = FirlConfig()
    walk = SimRun(config, "flat", 0, [2.5, 0, 0])
    mounts = walk.simulator.sensors.transforms
    walk.recording = Recording(folder, config, walk.simulator.time, mounts)
    with closing(walk.recording):
        walk.run()
    source = Bag(folder)
    with closing(BagWriter(folder / "robot")) as copy:
        for topic, kind, received, data in source.records(source.kinds):
            copy.write_raw(topic.removeprefix(NAMESPACE), kind, data, received + 10**18)
    return folder / "robot"


def test_a_looping_bag_resets_the_nodes_and_nothing_is_published_on_cmd_vel(bag, tmp_path):
    options = {"bag": str(bag), "loop": True, "speed": 3}
    parameters = prepare_parameters("replay", settings_for_bag(options, None, []), options)
    maps = []
    outcomes = []
    twists = []
    with ExitStack() as stack:
        namespace = stack.enter_context(claim_namespace())
        nodes = stack.enter_context(Processes(MODES["replay"], namespace, parameters, tmp_path))
        operator = stack.enter_context(closing(Operator(namespace)))
        operator.subscribe(topics.TERRAIN_MAP, lambda m: maps.append(decode_map(m).known.sum()))
        operator.subscribe(topics.OUTCOME, lambda message: outcomes.append(message.key))
        operator.subscribe(
            topics.Topic(topics.WITHHELD, Twist, topics.reliable(100)), twists.append
        )
        assert operator.wait(lambda: nodes.require_alive() or len(outcomes) == 2, DEADLINE)
        published = {name for name, _ in operator.node.get_topic_names_and_types()}
    assert outcomes == ["reached", "reached"]
    assert max(twist.linear.x for twist in twists) > 0.5
    assert not [name for name in published if "cmd_vel" in name]
    assert any(later < 0.7 * earlier for earlier, later in pairwise(maps))
    assert [child.returncode for child in nodes.children.values()] == [0] * 8
    assert not any("Traceback" in log.read_text() for log in (tmp_path / "logs").iterdir())
    assert "<h1>Reached 2 of" in (tmp_path / "report.html").read_text()
    recorded = Bag(tmp_path)
    stamps = [
        seconds(recorded.decode(r).header.stamp) for r in recorded.records([f"{namespace}/odom"])
    ]
    assert sum(later < earlier for earlier, later in pairwise(stamps)) in (1, 2)


def test_launch_ends_with_the_bag(bag, tmp_path):
    index = pytest.importorskip("ament_index_python")
    pytest.importorskip("ros2launch", reason="ROS 2's launch is not installed")
    if "firl_bringup" not in index.get_packages_with_prefixes():
        pytest.skip("the workspace is not built with colcon and sourced")
    command = ["ros2", "launch", "firl_bringup", "replay.launch.py", "console:=false"]
    command += [f"bag:={bag}", "speed:=3", "goal:=2.5 0 0", f"out:={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "<h1>Reached 1 of 1 goal<" in (tmp_path / "report.html").read_text()
