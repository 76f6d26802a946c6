"""Single nodes in this process, fed over DDS by a stand-in for the rest, on its clock."""

import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")
import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import SetBool

from firl_core.state import Command, Transform
from firl_msgs.action import NavigateToPose
from firl_nav.behaviors.go_to_pose import GoToPose
from firl_planner.planner_node import PlannerNode
from firl_policy.guard_node import GuardNode
from firl_ros import conversions, topics
from firl_ros.client import Errand
from firl_ros.config import RosConfig
from firl_terrain import warm_up_scene
from firl_terrain.cost.field_messages import encode_field
from firl_terrain.terrain_node import TerrainNode

CONFIG = RosConfig()
ODOMETRY = topics.odometry(CONFIG, topics.reliable(1))
CMD_VEL = topics.cmd_vel(CONFIG, 100)
STAMPED_BASE = """
import rclpy, sys
from geometry_msgs.msg import TwistStamped
rclpy.init()
node = rclpy.create_node("base", namespace="firl_test")
node.create_subscription(TwistStamped, "cmd_vel", print, 1)
sys.stdin.read()
"""


class Rig:
    """`feeds` makes each topic's message anew at every step of the clock."""

    def __init__(self, kind, *parameters):
        given = [word for text in ("use_sim_time:=true", *parameters) for word in ("-p", text)]
        rclpy.init(args=["--ros-args", "-r", "__ns:=/firl_test", *given])
        self.stage = kind()
        self.node = rclpy.create_node("rig")
        self.now = 100.0
        self.executor = SingleThreadedExecutor()
        self.feeds = {}
        self.publishers = {}
        self.executor.add_node(self.stage)
        self.executor.add_node(self.node)
        self.feed(topics.CLOCK, lambda: Clock(clock=conversions.encode_time(self.now)))
        self.diagnostics = self.record(topics.DIAGNOSTICS)

    def feed(self, topic, make):
        if topic.name not in self.publishers:
            self.publishers[topic.name] = self.node.create_publisher(
                topic.kind, topic.name, topic.qos
            )
        self.feeds[topic.name] = make

    def record(self, topic):
        messages = []
        self.node.create_subscription(topic.kind, topic.name, messages.append, topic.qos)
        return messages

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.diagnostics[-1:]
            self.now += 0.04
            for name, make in self.feeds.items():
                if (message := make()) is not None:
                    self.publishers[name].publish(message)
            for _ in range(25):
                self.executor.spin_once(timeout_sec=0.0002)

    def let_pass(self, span):
        end = self.now + span
        self.until(lambda: self.now >= end)

    def until_it_says(self, text):
        self.until(lambda: any(text in array.status[0].message for array in self.diagnostics))

    def feed_odometry(self, robot=CONFIG.robot, **changes):
        def make():
            state = replace(warm_up_scene.STATE, stamp=self.now, **changes)
            return conversions.encode_odometry(state, robot, False)

        self.feed(ODOMETRY, make)

    def feed_field(self, topic):
        field = warm_up_scene.made_up_field()
        self.feed(topic, lambda: encode_field(replace(field, stamp=self.now), "odom"))


@pytest.fixture
def start(ros_domain):
    rigs = []
    yield lambda *arguments: rigs.append(Rig(*arguments)) or rigs[0]
    for rig in rigs:
        rig.stage.drop_background()
        rig.stage.destroy_node()
        rig.node.destroy_node()
    rclpy.try_shutdown()


def feed_request(rig, twist):
    command = np.array(twist)
    rig.feed(
        topics.POLICY_TWIST, lambda: conversions.encode_command(Command(rig.now, command), "", True)
    )


def feed_path(rig, path):
    rig.feed(topics.PATH, lambda: conversions.encode_path(rig.now, "odom", path))


@pytest.fixture
def guard(start):
    rig = start(GuardNode)
    rig.sent = rig.record(CMD_VEL)
    rig.moving = lambda: bool(rig.sent) and rig.sent[-1].linear.x > 0
    rig.feed_odometry()
    rig.feed_field(topics.LOCAL_FIELD)
    feed_path(rig, warm_up_scene.PATH)
    feed_request(rig, [0.3, 0, 0])
    rig.until(rig.moving)
    return rig


FAULTS = {
    "frame 'map'": lambda rig: rig.feed_odometry(
        CONFIG.robot.model_copy(update={"odom_frame": "map"})
    ),
    "odometry is not finite": lambda rig: rig.feed_odometry(position=np.full(3, np.nan)),
    "odometry is stale": lambda rig: rig.feed(ODOMETRY, lambda: None),
    "command is not finite": lambda rig: feed_request(rig, [np.inf, 0, 0]),
    "refused a path": lambda rig: feed_path(rig, replace(warm_up_scene.PATH, times=np.zeros(2))),
    "refused the cost field": lambda rig: rig.feed(topics.LOCAL_FIELD, topics.FIELD.kind),
    "planner is silent": lambda rig: rig.feed(topics.PATH, lambda: None),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_the_guard_stops_for_bad_input_says_why_and_lives(guard, cause):
    healthy = dict(guard.feeds)
    FAULTS[cause](guard)
    guard.until(lambda: not guard.moving())
    guard.until_it_says(cause)
    guard.feeds = healthy
    guard.until(guard.moving)


def test_the_guard_stops_for_an_error_of_its_own(guard, monkeypatch):
    monkeypatch.setattr("firl_policy.safety.guard.time_to_hazard", None)
    guard.until_it_says("internal error")
    assert not guard.moving()


def test_a_path_from_before_the_estop_is_never_followed(guard):
    client = guard.node.create_client(SetBool, "estop")
    guard.until(client.service_is_ready)
    for engaged in (True, False):
        guard.until(client.call_async(SetBool.Request(data=engaged)).done)
    guard.let_pass(1.0)
    assert not guard.moving()
    feed_path(guard, None)
    guard.let_pass(0.2)
    feed_path(guard, warm_up_scene.PATH)
    guard.until(guard.moving)


def test_the_guard_says_when_the_robot_takes_another_type(start):
    rig = start(GuardNode)
    with subprocess.Popen([sys.executable, "-c", STAMPED_BASE], stdin=subprocess.PIPE):
        rig.until_it_says("base takes a TwistStamped; see enable_stamped_cmd_vel")


def test_depth_images_are_mapped_and_a_jump_back_in_time_clears_the_map(start):
    rig = start(TerrainNode, "inputs.clouds:=[]", "inputs.depth_images:=[belly/image]")
    maps = rig.record(topics.TERRAIN_MAP)
    place = np.array([0.0, 0.0, 0.5])
    downward = Transform(0.0, "body", "camera", np.array([2.0, 0, 0.5]), np.array([1.0, 0, 0, 0]))

    def body():
        return Transform(rig.now, "odom", "body", place, warm_up_scene.STATE.orientation)

    def image():
        depths = conversions.sequence("B", np.full((80, 80), 900, "<u2").view(np.uint8))
        stamped = conversions.header(rig.now, "camera")
        return Image(header=stamped, width=80, height=80, encoding="16UC1", step=160, data=depths)

    def height_at(x):
        terrain = conversions.decode_map(maps[-1])
        column, row = np.rint(([x, 0] - terrain.origin) / terrain.resolution).astype(int)
        return terrain.height[row, column] if column >= 0 else np.nan

    rig.feed(topics.TF_STATIC, lambda: conversions.encode_transforms([downward]))
    rig.feed(topics.TF, lambda: conversions.encode_transforms([body()]))
    rig.feed(topics.Topic("belly/image", Image, topics.reliable(1)), image)
    rig.until_it_says("belly/image (no CameraInfo)")
    info = CameraInfo(width=80, height=80, k=[100.0, 0.0, 40.0, 0.0, 100.0, 40.0, 0.0, 0.0, 1.0])
    rig.feed(topics.Topic("belly/camera_info", CameraInfo, topics.reliable(1)), lambda: info)
    rig.until(lambda: maps and np.isfinite(height_at(2.0)))  # one image does not confirm ground
    assert height_at(2.0) == pytest.approx(0.1, abs=0.01)
    rig.now = 1.0
    place[0] = 5.0
    rig.until(lambda: maps[-1].header.stamp.sec < 90 and np.isfinite(height_at(7.0)))
    assert np.isnan(height_at(2.0))
    assert height_at(7.0) == pytest.approx(0.1, abs=0.01)


@pytest.fixture
def planner(start):
    rig = start(PlannerNode, "planner.first_data_timeout:=3")
    client = ActionClient(rig.node, NavigateToPose, topics.ACTION)
    rig.go = lambda: Errand(client, conversions.encode_pose(0.0, "odom", [0.8, 0, 0]))
    rig.paths = rig.record(topics.PATH)
    rig.feed_odometry()
    rig.until(lambda: client.server_is_ready() and rig.paths)
    yield rig
    client.destroy()


def test_a_goal_without_a_map_ends_as_stale_data(planner):
    errand = planner.go()
    planner.until(lambda: errand.result)
    assert (errand.code, errand.result.error_msg) == ("stale_data", "no map has arrived")


def test_a_listener_that_joins_late_hears_the_goal_and_its_end(planner):
    errand = planner.go()
    planner.until(lambda: errand.result)
    goals = planner.record(topics.ACTIVE_GOAL)
    outcomes = planner.record(topics.OUTCOME)
    planner.until(lambda: goals and outcomes)
    assert len(goals) == 1 and [outcome.key for outcome in outcomes] == ["stale_data"]


@pytest.mark.parametrize(("jump", "code"), [(0, "stalled"), (-50, "stale_data")])
def test_a_robot_that_does_not_move_or_a_clock_that_jumps_back_ends_the_goal(planner, jump, code):
    planner.feed_field(topics.FIELD)
    errand = planner.go()
    planner.until(lambda: planner.paths[-1].times)
    planner.now += jump
    planner.until(lambda: errand.result and not planner.paths[-1].times)
    assert errand.code == code


def test_a_goal_is_cancelled_in_the_middle_of_a_slow_plan(planner, monkeypatch):
    planner.feed_field(topics.FIELD)
    errand = planner.go()
    planning = threading.Event()
    finish = threading.Event()
    planner.until(lambda: planner.paths[-1].times)
    monkeypatch.setattr(GoToPose, "_maintain", lambda *_: (planning.set(), finish.wait(130)))
    planner.until(planning.is_set)
    errand.handle.cancel_goal_async()
    planner.until(lambda: errand.result and not planner.paths[-1].times)
    assert planner.stage.busy
    finish.set()
    planner.paths.clear()
    planner.until(lambda: len(planner.paths) > 3)
    assert errand.code == "cancelled"
    assert not any(path.times for path in planner.paths)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "guard.coridor:=1"], "unknown key 'guard.coridor' (did you mean 'corridor'?)"),
        (["--params-file", "missing.yaml"], "missing.yaml"),
    ],
)
def test_a_node_with_bad_arguments_says_so_in_one_line(ros_domain, arguments, cause):
    command = [sys.executable, "-m", "firl_policy.guard_node", "--ros-args", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
