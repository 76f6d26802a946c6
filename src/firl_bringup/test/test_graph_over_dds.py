"""The whole graph as separate processes, driven as an operator would. The tests share one robot."""

import math
import signal
from contextlib import ExitStack, closing
from xml.etree import ElementTree

import numpy as np
import pytest

pytest.importorskip("rclpy")
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import Twist, TwistStamped
from rcl_interfaces.srv import DescribeParameters, GetParameters
from std_srvs.srv import SetBool

from firl_bringup.graph import MODES, claim_namespace
from firl_bringup.processes import Processes, prepare_parameters
from firl_core import spot
from firl_core.messages import decode_command, decode_transforms
from firl_core.sensors.clouds import seconds
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.errors import FirlError
from firl_pipeline.config import load_config
from firl_ros import topics
from firl_ros.client import Operator
from firl_ros.conversions import encode_pose
from firl_ros.view_client import ViewClient

pytestmark = pytest.mark.realtime
DEADLINE = 300
SETTINGS = ["enable_stamped_cmd_vel=true", "inputs.twist_in_world=true", "guard.corridor=1"]
# Poses are judged on the truth, and a goal is sent in the frame of one of these cameras.
SETTINGS += ["sim.realism=ideal", "sim.sensor.kind=depth"]
WORLD = """\
goal: [0, 0, 0]
pieces:
  - {type: block, at: [-2.5, 0], length: 1, width: 2, top: 1}
  - {type: block, at: [-1, 2], length: 1.5, width: 0.6, top: 1}
  - {type: block, at: [0, -1.8], length: 0.4, width: 0.4, top: 1}
"""


class Pilot(Operator):
    def __init__(self, namespace, processes):
        super().__init__(namespace)
        self.processes = processes
        self.commands = []
        self.overheard = []
        self.subscribe(topics.Topic("cmd_vel", TwistStamped, topics.reliable(100)), self._note)
        self.subscribe(topics.Topic("/cmd_vel", Twist, topics.sensor(1)), self.overheard.append)

    @property
    def pose(self):
        return np.array([self.truth.x, self.truth.y, self.truth.yaw])

    @property
    def time(self):
        return seconds(self.truth.header.stamp)

    def until(self, condition):
        assert self.wait(lambda: self.processes.require_alive() or condition(), DEADLINE)

    def let_pass(self, span):
        end = self.time + span
        self.until(lambda: self.time >= end)

    def ahead(self, distance, turn=0.0):
        return se2.compose(self.pose, np.array([distance, 0.0, turn]))

    def go(self, goal, frame="odom"):
        return self.send(encode_pose(0.0, frame, goal))

    def set_off(self):
        self.commands.clear()
        errand = self.go(self.ahead(8.0))
        self.until(lambda: errand.feedback and any(c.twist[0] > 0.2 for c in self.commands))
        return errand

    def outcome(self, errand):
        self.until(lambda: errand.result)
        return errand.code

    def call(self, kind, name, **request):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()

    def assert_at(self, goal):
        x, y, yaw = se2.between(goal, self.pose)
        assert math.hypot(x, y) < 0.15
        assert abs(yaw) < math.radians(10)

    def assert_falls_silent(self):
        self.let_pass(1.5)
        last = self.commands[-1]
        self.commands[:] = []
        self.let_pass(1.0)
        assert not last.twist.any()
        assert not self.commands

    def _note(self, message):
        self.commands.append(decode_command(message, 0.0))


@pytest.fixture(scope="module")
def operator(module_ros_domain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    (folder / "world.yaml").write_text(WORLD)
    options = {"world": str(folder / "world.yaml"), "speed": 3}
    config = load_config(None, [*SETTINGS, f"views.folder={folder}"])
    parameters = prepare_parameters("mujoco", config, options)
    with ExitStack() as stack:
        namespace = stack.enter_context(claim_namespace())
        processes = stack.enter_context(Processes(MODES["mujoco"], namespace, parameters, folder))
        operator = stack.enter_context(closing(Pilot(namespace, processes)))
        operator.until(lambda: operator.connected and operator.truth)
        operator.let_pass(1.0)
        yield operator
    assert [child.returncode for child in processes.children.values()] == [0] * 8
    assert not any("Traceback" in log.read_text() for log in (folder / "logs").iterdir())


def test_a_goal_in_a_wall_is_blocked(operator):
    operator.let_pass(2.0)
    errand = operator.go([-1.55, 0, 0])  # deeper in, it would first look behind the wall
    assert operator.outcome(errand) == "goal_blocked"
    assert errand.status == GoalStatus.STATUS_ABORTED


def test_it_returns_to_a_view_unless_it_is_stopped(operator):
    views = ViewClient(operator)
    home = operator.pose
    assert views.remember("Home").endswith("home.json")
    with pytest.raises(FirlError, match="no view 'dock'"):
        views.start("dock")
    for code, interrupt in (
        ("cancelled", views.stop),
        ("estopped", lambda: [operator.call(SetBool, "estop", data=d) for d in (True, False)]),
    ):
        assert operator.outcome(operator.go([1.4, 0.3, 0.5])) == ""
        operator.let_pass(1.0)
        operator.commands.clear()
        views.start("home")
        operator.until(lambda: any(command.twist.any() for command in operator.commands))
        interrupt()
        with pytest.raises(FirlError, match=code):
            views.finish(DEADLINE)
        operator.assert_falls_silent()
    views.start("home")
    errand = operator.go([1.0, -0.5, -0.5])
    with pytest.raises(FirlError, match="preempted"):
        views.finish(DEADLINE)
    with pytest.raises(FirlError, match="a goal is under way"):
        views.start("home")
    assert operator.outcome(errand) == ""
    operator.let_pass(0.5)
    views.start("home")
    assert "from the view" in views.finish(DEADLINE)
    operator.assert_at(home)
    assert operator.outcome(operator.go([0, 0, 0])) == ""


def test_it_walks_to_a_goal_and_nothing_leaves_its_namespace(operator):
    goal = operator.ahead(1.5, 0.4)
    errand = operator.go(goal)
    assert operator.outcome(errand) == ""
    assert errand.status == GoalStatus.STATUS_SUCCEEDED
    assert 0 <= errand.feedback.distance_remaining < 0.5
    assert 0 <= errand.feedback.failure_chance < 1 and 0 <= errand.result.failure_chance < 1
    assert 0 < seconds(errand.result.predicted_time) < 10
    operator.assert_at(goal)
    assert max(command.twist[0] for command in operator.commands) <= 1.0 + 1e-9
    assert operator.commands[-1].stamp == pytest.approx(operator.time, abs=1)
    operator.assert_falls_silent()
    assert not operator.overheard
    assert not any(map(operator.node.count_publishers, ("/cmd_vel", "/tf", "/tf_static", "/clock")))
    publishers = operator.node.get_publishers_info_by_topic(
        f"{operator.node.get_namespace()}/cmd_vel"
    )
    assert [publisher.node_name for publisher in publishers] == ["guard"]


def test_a_late_viewer_gets_the_urdf_and_a_transform_for_each_link(operator):
    texts = []
    tree = TransformBuffer()

    def take(message):
        for transform in decode_transforms(message):
            tree.add(transform)

    viewer = [
        operator.node.create_subscription(topic.kind, topic.name.lstrip("/"), callback, topic.qos)
        for topic, callback in ((topics.ROBOT_DESCRIPTION, texts.append), (topics.TF, take))
    ]
    operator.until(lambda: texts and len(tree.frames) > 2)
    for subscription in viewer:
        operator.node.destroy_subscription(subscription)
    links = [link.get("name") for link in ElementTree.XML(texts[0].data).iter("link")]
    assert sorted(["odom", *links]) == tree.frames
    for name in (name for name in links if name.endswith("lower_leg")):
        foot = tree.lookup("odom", name) @ [0, 0, -spot.SHIN, 1]
        assert foot[2] == pytest.approx(spot.FOOT_RADIUS, abs=0.01)


def test_cancelling_stops_the_robot(operator):
    errand = operator.set_off()
    errand.handle.cancel_goal_async()
    assert operator.outcome(errand) == "cancelled"
    assert errand.status == GoalStatus.STATUS_CANCELED
    operator.assert_falls_silent()


def test_a_bad_goal_replaces_nothing_and_a_good_one_preempts(operator):
    first = operator.set_off()
    twisted = encode_pose(0.0, "odom", [0, 0, 0])
    twisted.pose.orientation.w = 0.0
    for pose, cause in (
        (encode_pose(0.0, "odom", [math.nan, 0, 0]), "not finite"),
        (encode_pose(0.0, "odom", [1e4, 0, 0]), "max_distance"),
        (encode_pose(0.0, "mars", [1, 0, 0]), "unknown frame 'mars'"),
        (twisted, "quaternion"),
    ):
        errand = operator.send(pose)
        assert operator.outcome(errand) == "invalid_goal"
        assert cause in errand.result.error_msg
    assert first.result is None
    second = operator.go(goal := operator.ahead(1.5))
    assert (operator.outcome(first), operator.outcome(second)) == ("preempted", "")
    operator.assert_at(goal)


@pytest.mark.parametrize("topic", topics.GOALS, ids=lambda topic: topic.name)
def test_a_viewer_sends_a_goal_in_another_frame(operator, topic):
    publisher = operator.node.create_publisher(topic.kind, topic.name, topic.qos)
    operator.until(publisher.get_subscription_count)
    operator.let_pass(1.0)
    goal = operator.ahead(1.0)
    publisher.publish(encode_pose(1.7e9, "depth_back", [-1.45, 0, math.pi]))  # it faces backward
    operator.until(lambda: math.dist(operator.pose[:2], goal[:2]) < 0.5)
    operator.let_pass(1.0)
    operator.until(lambda: operator.health["planner"].message == "reached the goal")
    operator.assert_at(goal)


def test_the_estop_ends_the_goal_and_releasing_it_moves_nothing(operator):
    errand = operator.set_off()
    assert operator.call(SetBool, "estop", data=True).success
    assert operator.outcome(errand) == "estopped"
    assert operator.outcome(operator.go(operator.ahead(1.0))) == "estopped"
    operator.until(lambda: "e-stop" in operator.health["guard"].message)
    assert operator.call(SetBool, "estop", data=False).success
    operator.assert_falls_silent()
    assert operator.outcome(operator.go(operator.ahead(0.6))) == ""


def test_a_frozen_node_holds_the_clock_and_the_walk_goes_on(operator):
    errand, cost = operator.go(goal := operator.ahead(2.0)), operator.processes.children["cost"]
    operator.until(lambda: errand.feedback)
    cost.send_signal(signal.SIGSTOP)
    try:
        operator.until(lambda: "cost" in operator.health["mujoco"].message)
        held = operator.time
        assert not operator.wait(lambda: operator.time > held + 1.0, 1.5)
    finally:
        cost.send_signal(signal.SIGCONT)
    assert operator.outcome(errand) == ""
    operator.assert_at(goal)


def test_every_node_reports_and_viewers_get_their_drawings(operator):
    views = topics.TERRAIN_VIZ, topics.COST_VIZ, topics.PATH_VIZ, topics.ENVELOPE_VIZ
    seen = {}
    for topic in (*views, topics.JOINT_STATES):
        operator.subscribe(topic, lambda message, name=topic.name: seen.update({name: message}))
    operator.until(
        lambda: len(seen) == 5 and operator.health.keys() >= operator.processes.children.keys()
    )
    errand = operator.set_off()
    operator.until(lambda: seen["planner/path"].poses)
    errand.handle.cancel_goal_async()
    assert seen["terrain/points"].width > 1000
    assert {-1, 0, 100} <= set(seen["cost/grid"].data)
    assert len(seen["joint_states"].position) == 12


def test_settings_are_declared_and_read_only(operator):
    names = ["guard.corridor", "robot.limits.forward"]
    values = operator.call(GetParameters, "guard/get_parameters", names=names).values
    assert [value.double_value for value in values] == [1.0, 1.0]
    described = operator.call(DescribeParameters, "guard/describe_parameters", names=names)
    assert all(found.read_only and found.description for found in described.descriptors)
