"""The same scripts through `Stack` and through the nodes give the same states and results.

Both drive a kinematic body on one fixed cost field, on a clock that waits for them.
"""

import itertools
import math
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")
import rclpy
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.srv import GetState
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from std_srvs.srv import SetBool, Trigger

from firl_core.goal import Goal
from firl_core.limits import limits_envelope
from firl_core.messages import decode_command
from firl_core.state import BodyState, Transform
from firl_geometry import se2
from firl_geometry.errors import FirlError, InputError
from firl_msgs.action import NavigateToPose
from firl_msgs.msg import MissionStatus, NavigationStatus
from firl_msgs.srv import GoToView, PreviewPath, RememberView, RunMission
from firl_nav.behaviors.call_service import Functions
from firl_nav.executive import outcome_of
from firl_nav.missions.status import MissionState
from firl_nav.ros.mission_messages import decode_status
from firl_nav.status import State
from firl_pipeline.config import load_config
from firl_pipeline.stack import Stack
from firl_planner.planner_node import PlannerNode
from firl_policy.guard_node import GuardNode
from firl_policy.policy_node import PolicyNode
from firl_ros import conversions, topics
from firl_ros.client import OUTCOMES, Errand
from firl_ros.mission_client import MissionClient
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.field_messages import encode_field
from firl_terrain.mapping.surface import build_terrain_map

STEP = 0.05
LEVEL = np.array([0.0, 0.0, 0.0, 1.0])
STATES = {getattr(NavigationStatus, state.name): state for state in State}
# x from, x to, y from, y to, and the top.
BOXES = (2, 2.2, -3, 3, 2), (0.6, 0.9, -1.9, -1.6, 2), (-0.4, 0.8, 1.7, 2.4, 0.8)
DOCK = (*BOXES, (1.3, 2, -0.3, 0.3, 0.3))
NEAR = (-0.6, 0.0, 0.0)
FAR = (-2.5, 0.0, 0.0)


class Robot:
    """`log` has each state that a task has been in, and each refusal."""

    def __init__(self, config):
        self.config = config
        self.envelope = limits_envelope(config.robot.limits)
        x, y = np.meshgrid(np.arange(-3.5, 2.5, 0.1) + 0.05, np.arange(-3, 3, 0.1) + 0.05)
        height = np.zeros_like(x)
        for x0, x1, y0, y1, top in DOCK:
            height[(x > x0) & (x < x1) & (y > y0) & (y < y1)] = top
        blind = np.where((x < -0.5) & (x > -1.5), np.nan, height)
        self.whole_field, self.blind_field = (
            CostMapper(config.cost, config).build(terrain.sealed(), self.envelope)
            for terrain in (
                build_terrain_map(0.0, 0.1, (x[0, 0], y[0, 0]), config.robot, ground)
                for ground in (height, blind)
            )
        )
        self.now = 1000.0
        self.steps = 0
        self.twist = np.zeros(3)
        self.begin()

    def begin(self):
        self.pose = np.zeros(3)
        self.odom_in_map = np.zeros(3)
        self.field = self.whole_field
        self.tilt = np.zeros(2)
        self.refusal = ""
        self.log = []
        self.pictures = []

    def snap(self):
        self.pictures.append(self.pose)
        return True, ""

    @property
    def moving(self):
        return bool(np.abs(self.twist).max() > 0.02)

    @property
    def ended(self):
        return bool(self.log) and self.log[-1] not in ("waiting", "active")

    def note(self, state, outcome):
        entry = str(outcome or state.value)
        coming_to_rest = entry == "waiting" and self.log[-1:] == ["active"]
        if entry != "idle" and self.log[-1:] != [entry] and not coming_to_rest:
            self.log.append(entry)

    def until(self, condition):
        for _ in range(400):
            if condition():
                return
            self.step()
        pytest.fail(f"nothing happened after {self.log}")

    def let_pass(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.step()

    def set_off(self):
        self.go(FAR)
        self.until(lambda: self.moving and self.log[-1:] == ["active"])

    def stays_put(self):
        self.until(lambda: self.ended and not self.moving)
        before = self.pose
        self.let_pass(0.6)
        assert np.array_equal(self.pose, before)

    def step(self):
        self.pose = se2.compose(self.pose, se2.exp(STEP * self.twist))
        self.now = round(self.now + STEP, 6)
        self.steps += 1
        x, y, yaw = self.pose
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        state = BodyState(self.now, np.array([x, y, 0.52]), turn, self.twist)
        links = [
            Transform(self.now, "map", "odom", self.odom_in_map, LEVEL),
            Transform(self.now, "odom", "body", state.position, turn),
        ]
        self.sense(state, links, None if self.steps % 4 else replace(self.field, stamp=self.now))


class Embedded(Robot):
    def __init__(self, config):
        super().__init__(config)
        self.stack = Stack(config, lambda status: self.note(status.state, status.outcome))
        self.stack.envelope = self.envelope
        self.stack.missions.services = Functions({"snap": self.snap})

    @property
    def mission(self):
        return self.stack.missions.status

    def start_mission(self, text):
        self.stack.missions.start(self.now, text)

    def resume(self):
        self.stack.missions.resume(self.now)

    def sense(self, state, links, field):
        stack = self.stack
        for link in links:
            stack.add_transform(link)
        stack.add_state(state)
        stack.set_permit(self.now, self.refusal)
        if field is not None:
            stack.executive.field = stack.guard.field = field
        if (guard_output := stack.tick(self.now)) and guard_output.twist is not None:
            self.twist = guard_output.twist
        if guard_output and guard_output.tilt is not None:
            self.tilt = guard_output.tilt

    def go(self, pose, frame="odom"):
        try:
            self.stack.set_goal(self.now, Goal.planar(frame, pose))
        except FirlError as error:
            self.log.append(f"refused: {outcome_of(error)}")

    def cancel(self):
        self.stack.cancel()

    def adjust(self, **values):
        try:
            self.stack.adjust(**values)
        except FirlError:
            return False
        return True

    @property
    def risk_alpha(self):
        return self.stack.policy.shared.risk_alpha

    def estop(self, engaged):
        self.stack.set_estop(self.now, engaged)

    def remember(self):
        self.view = self.stack.executive.views.look(self.stack.executive.inputs(self.now))

    def go_to_view(self):
        try:
            self.stack.go_to_view(self.now, self.view)
        except FirlError as error:
            self.log.append(f"refused: {error}")


class OverRos(Robot):
    def __init__(self, config, settings):
        super().__init__(config)
        given = [word for text in ("use_sim_time=true", *settings) for word in ("-p", text)]
        rclpy.init(args=["--ros-args", *(word.replace("=", ":=") for word in given)])
        self.planner = PlannerNode()
        self.node = rclpy.create_node("robot")
        self.nodes = [self.planner, PolicyNode(), GuardNode(), self.node]
        self.executor = SingleThreadedExecutor()
        for node in self.nodes:
            self.executor.add_node(node)
        self.publishers = {}
        self.task = None
        self.mission = None
        self.node.create_service(
            Trigger, "snap", lambda *_: Trigger.Response(success=self.snap()[0])
        )
        self.action = ActionClient(self.node, NavigateToPose, topics.ACTION)
        for topic, callback in (
            (topics.NAVIGATION_STATUS, self.on_status),
            (topics.MISSION_STATUS, lambda said: setattr(self, "mission", decode_status(said))),
            (topics.cmd_vel(config), self.on_twist),
            (topics.BODY_POSE, lambda pose: setattr(self, "tilt", conversions.decode_tilt(pose))),
        ):
            self.node.create_subscription(topic.kind, topic.name, callback, topic.qos)
        self.publish(topics.ENVELOPE, conversions.encode_envelope(0.0, "body", self.envelope))
        self.spin_until(lambda: self.action.server_is_ready() and self.task is not None)

    def close(self):
        self.planner.drop_background()
        self.action.destroy()
        for node in self.nodes:
            node.destroy_node()
        rclpy.shutdown()

    def start_mission(self, text):
        self.spin_until(
            lambda: self.call(RunMission, "mission/run", text=text, check_only=True).success
        )
        run = self.call(RunMission, topics.MISSION_RUN_SERVICE, text=text).run
        self.spin_until(lambda: self.mission and self.mission.run == run)

    def resume(self):
        run = self.mission.run
        assert self.call(Trigger, topics.MISSION_RESUME_SERVICE).success
        self.spin_until(lambda: self.mission.run > run)

    def on_status(self, status):
        self.task = status.task
        self.note(STATES[status.state], OUTCOMES.get(status.outcome))

    def on_twist(self, message):
        self.twist = decode_command(message, 0.0).twist

    def publish(self, topic, message):
        if topic.name not in self.publishers:
            self.publishers[topic.name] = self.node.create_publisher(
                topic.kind, topic.name, topic.qos
            )
        self.publishers[topic.name].publish(message)

    def spin_until(self, condition):
        deadline = time.monotonic() + 120
        for count in itertools.count():
            if count > 20 and condition() and not self.planner.busy:
                return
            assert time.monotonic() < deadline
            self.executor.spin_once(timeout_sec=0.01 if self.planner.busy else 0.0002)

    def sense(self, state, links, field):
        self.publish(topics.CLOCK, Clock(clock=conversions.encode_time(self.now)))
        self.publish(topics.TF, conversions.encode_transforms(links))
        odometry = conversions.encode_odometry(state, self.config.robot, False)
        self.publish(topics.odometry(self.config, topics.reliable(1)), odometry)
        level = DiagnosticStatus.WARN if self.refusal else DiagnosticStatus.OK
        self.publish(topics.PERMIT, DiagnosticStatus(level=level, message=self.refusal))
        if field is not None:
            for topic in (topics.FIELD, topics.LOCAL_FIELD):
                self.publish(topic, encode_field(field, "odom"))
        self.spin_until(lambda: all(abs(n.now() - self.now) < 1e-3 for n in self.nodes[:-1]))

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        self.spin_until(client.service_is_ready)
        future = client.call_async(kind.Request(**request))
        self.spin_until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def go(self, pose, frame="odom"):
        before = self.task
        errand = Errand(self.action, conversions.encode_pose(0.0, frame, pose))
        self.spin_until(lambda: errand.result or (errand.handle and self.task != before))
        if self.task == before:
            self.log.append(f"refused: {errand.code}")
        else:
            self.errand = errand

    def cancel(self):
        self.errand.handle.cancel_goal_async()
        self.spin_until(lambda: self.errand.result and self.ended)
        assert self.errand.code == "cancelled"

    def adjust(self, **values):
        parameters = [Parameter(name, value=value) for name, value in values.items()]
        if not self.planner.set_parameters_atomically(parameters).successful:
            return False
        pairs = list(itertools.product(self.nodes[:-1], values))
        self.spin_until(lambda: all(n.get_parameter(k).value == values[k] for n, k in pairs))
        return True

    @property
    def risk_alpha(self):
        return self.nodes[1]._policy.shared.risk_alpha

    def estop(self, engaged):
        self.call(SetBool, topics.ESTOP_SERVICE, data=engaged)

    def remember(self):
        answer = self.call(RememberView, topics.REMEMBER_SERVICE, name="dock", replace=True)
        assert answer.success, answer.message

    def go_to_view(self):
        answer = self.call(GoToView, topics.GO_TO_SERVICE, name="dock")
        self.spin_until(lambda: self.task == answer.task or not answer.success)
        if not answer.success:
            self.log.append(f"refused: {answer.message}")


def arrives(robot, pose, within=0.1):
    robot.until(lambda: robot.log[-1] == "reached" and not robot.moving)
    assert math.dist(robot.pose[:2], pose[:2]) < within


def a_goal(robot):
    robot.go(NEAR)
    arrives(robot, NEAR)
    return ["waiting", "active", "reached"]


def cancelling(robot):
    robot.set_off()
    robot.cancel()
    robot.stays_put()
    return ["waiting", "active", "cancelled"]


def preempting(robot):
    robot.set_off()
    robot.go((1e4, 0, 0))
    robot.go(NEAR)
    arrives(robot, NEAR)
    return ["waiting", "active", "refused: invalid_goal", "preempted", "active", "reached"]


def the_estop(robot):
    robot.set_off()
    robot.estop(True)
    robot.until(lambda: robot.ended)
    robot.go(NEAR)
    robot.estop(False)
    robot.stays_put()
    robot.go(NEAR)
    arrives(robot, NEAR)
    return ["waiting", "active", "estopped", "refused: estopped", "waiting", "active", "reached"]


def a_brief_estop(robot):
    robot.set_off()
    robot.estop(True)
    robot.estop(False)
    robot.stays_put()
    return ["waiting", "active", "estopped"]


def a_clock_jump(robot):
    robot.set_off()
    robot.now -= 50
    robot.stays_put()
    return ["waiting", "active", "stale_data"]


def a_view_during_a_goal(robot):
    robot.remember()
    robot.go(NEAR)
    robot.until(lambda: robot.moving)
    robot.go_to_view()
    arrives(robot, NEAR)
    robot.go_to_view()
    robot.until(lambda: robot.moving)
    arrives(robot, (0, 0), within=0.15)
    refused = "refused: a goal is under way; stop it first"
    return ["waiting", "active", refused, "active", "reached", "waiting", "active", "reached"]


def a_goal_during_a_view(robot):
    robot.remember()
    robot.pose = np.array([-0.9, 0.0, 0.0])
    robot.let_pass(0.2)
    robot.go_to_view()
    robot.until(lambda: robot.moving)
    robot.go(NEAR)
    arrives(robot, NEAR)
    return ["waiting", "active", "preempted", "active", "reached"]


def a_correction_of_the_map_frame(robot):
    robot.go(NEAR, "map")
    robot.until(lambda: robot.moving)
    robot.odom_in_map = np.array([0.0, 0.4, 0.0])
    arrives(robot, (-0.6, -0.4))
    return ["waiting", "active", "reached"]


def a_goal_in_the_body_frame(robot):
    robot.go(NEAR, "body")
    arrives(robot, NEAR)
    return ["waiting", "active", "reached"]


def looking_at_blind_ground(robot):
    robot.field = robot.blind_field
    robot.let_pass(0.4)
    robot.go(FAR)
    robot.until(lambda: robot.tilt.any())
    assert robot.tilt == pytest.approx([0, 0.4])
    robot.field = robot.whole_field
    robot.until(lambda: robot.moving)
    assert not robot.tilt.any()
    robot.cancel()
    return ["waiting", "active", "cancelled"]


def adjusting_in_a_walk(robot):
    robot.set_off()
    robot.until(lambda: math.hypot(*robot.twist[:2]) > 0.35)
    assert robot.adjust(speed_limit=0.2, risk_alpha=1)
    for refused in ({"speed_limit": 0.0}, {"speed_limit": math.nan}, {"geometry": "euclidean"}):
        assert not robot.adjust(**refused)
    assert not robot.adjust(speed_limit=0.9, risk_alpha=True)
    robot.until(lambda: math.hypot(*robot.twist[:2]) <= 0.2 + 1e-9)
    for _ in range(10):
        robot.step()
        assert math.hypot(*robot.twist[:2]) <= 0.2 + 1e-9
    assert robot.risk_alpha == 1
    assert robot.adjust(speed_limit=5.0, risk_alpha=0.3)
    robot.until(lambda: math.hypot(*robot.twist[:2]) > 0.3)
    robot.cancel()
    return ["waiting", "active", "cancelled"]


def a_mission_through_an_estop(robot):
    robot.start_mission("[{go: [-0.4, 0, 0]}, {call: snap}]")
    robot.until(lambda: robot.moving)
    robot.estop(True)
    robot.estop(False)
    robot.until(lambda: robot.mission.state is MissionState.PAUSED)
    robot.stays_put()
    robot.resume()
    robot.until(lambda: robot.mission.state is MissionState.FINISHED and robot.ended)
    robot.let_pass(0.2)
    assert np.array(robot.pictures) == pytest.approx(np.array([[-0.4, 0, 0]]), abs=0.1)
    robot.log = [entry for entry in robot.log if entry in ("active", "estopped")]
    return ["active", "estopped", "active"]


def disarming(robot):
    robot.set_off()
    robot.refusal = "disarmed"
    robot.until(lambda: robot.ended)
    robot.go(NEAR)
    robot.refusal = ""
    robot.stays_put()
    robot.set_off()
    robot.cancel()
    return ["waiting", "active", "estopped", "refused: estopped", "waiting", "active", "cancelled"]


SCRIPTS = [
    *(a_goal, cancelling, preempting, the_estop, a_brief_estop, a_clock_jump),
    *(a_view_during_a_goal, a_goal_during_a_view),
    *(a_correction_of_the_map_frame, a_goal_in_the_body_frame, looking_at_blind_ground),
    *(adjusting_in_a_walk, a_mission_through_an_estop),
]


@pytest.fixture(scope="module")
def robots(request, module_ros_domain, tmp_path_factory):
    settings = [f"views.folder={tmp_path_factory.mktemp('views')}", "views.method=scan_matching"]
    settings += ["policy.controller=follower", f"guard.needs_permit={request.param}"]
    config = load_config(None, settings)
    settings += [f"missions.folder={tmp_path_factory.mktemp('missions')}"]
    over_ros = OverRos(config, settings)
    yield Embedded(config), over_ros
    over_ros.close()


@pytest.fixture
def over_ros(robots):
    robots[1].begin()
    robots[1].odom_in_map = np.array([10.0, 0.0, 0.0])
    robots[1].let_pass(0.6)
    yield robots[1]
    robots[1].let_pass(0.2)


def in_map(x, y=0.0):
    return conversions.encode_pose(0.0, "map", (10 + x, y, 0))


def ask_nav2(robot, name, kind, meanwhile=lambda handle: None, **goal):
    """The status, the result and all feedback."""
    kind = getattr(pytest.importorskip("nav2_msgs.action"), kind)
    client = ActionClient(robot.node, kind, f"nav2/{name}")
    robot.spin_until(client.server_is_ready)
    feedback = []
    sent = client.send_goal_async(kind.Goal(**goal), lambda said: feedback.append(said.feedback))
    robot.spin_until(sent.done)
    ending = sent.result().get_result_async() if sent.result().accepted else None
    meanwhile(sent.result())
    robot.until(lambda: (ending is None or ending.done()) and not robot.moving)
    client.destroy()
    return ending and (ending.result().status, ending.result().result, feedback)


@pytest.mark.parametrize("robots", ["false"], indirect=True, scope="module")
class TestOverRosAlone:
    def test_a_preview_has_the_way_and_moves_nothing(self, over_ros):
        answer = over_ros.call(PreviewPath, topics.PREVIEW_SERVICE, goal=in_map(-2.5))
        assert answer.path.poses[-1].pose.position.x == pytest.approx(-2.5)
        assert answer.distance >= 2.5 and 2.5 < answer.time < 10 and not over_ros.moving
        blocked = over_ros.call(PreviewPath, topics.PREVIEW_SERVICE, goal=in_map(2.1))
        assert not blocked.success and "the goal is blocked" in blocked.message

    def test_a_client_follows_a_mission_through_a_pause(self, over_ros):
        def wait(condition, timeout):
            over_ros.spin_until(lambda: condition() or timeout < 1 or over_ros.step())
            return True

        node = over_ros.node
        missions = MissionClient(
            SimpleNamespace(
                node=node,
                subscribe=lambda t, take: node.create_subscription(t.kind, t.name, take, t.qos),
                wait=wait,
                require_planner=over_ros.spin_until,
            )
        )
        with pytest.raises(InputError, match="step 1: no node offers the service /missing"):
            missions.start("- call: missing", "m.yaml")
        with pytest.raises(InputError, match="has no site"):
            missions.add_place("here")
        missions.start("- wait: 1000", "m.yaml")
        missions.pause()
        assert missions.follow(lambda step: None).state == MissionStatus.PAUSED
        missions.resume()
        missions.cancel()
        assert missions.follow(lambda step: None).state == MissionStatus.CANCELLED

    def test_nav2_computes_a_path_in_the_map_frame(self, over_ros):
        action = over_ros, "compute_path_to_pose", "ComputePathToPose"
        status, result, _ = ask_nav2(*action, goal=in_map(0), start=in_map(-2), use_start=True)
        ends = [result.path.poses[k].pose.position.x for k in (0, -1)]
        assert (status, result.path.header.frame_id) == (GoalStatus.STATUS_SUCCEEDED, "map")
        assert ends == pytest.approx([8, 10])
        assert ask_nav2(*action, goal=in_map(2.1))[0] == GoalStatus.STATUS_ABORTED

    def test_nav2_navigates_through_poses_and_cancels(self, over_ros):
        action = over_ros, "navigate_through_poses", "NavigateThroughPoses"
        assert ask_nav2(*action, poses=[])[0] == GoalStatus.STATUS_ABORTED
        over_ros.pose = np.array([-1.2, 0.0, 0.0])
        over_ros.let_pass(0.2)
        status, _, feedback = ask_nav2(*action, poses=[in_map(-0.6), in_map(0)])
        assert status == GoalStatus.STATUS_SUCCEEDED and abs(over_ros.pose[0]) < 0.1
        assert {said.number_of_poses_remaining for said in feedback} == {1, 2}
        assert 8.7 < feedback[0].current_pose.pose.position.x < 10

        def cancel(handle):
            over_ros.until(lambda: over_ros.moving)
            handle.cancel_goal_async()

        ending = ask_nav2(over_ros, "navigate_to_pose", "NavigateToPose", cancel, pose=in_map(-2.5))
        assert ending[0] == GoalStatus.STATUS_CANCELED and over_ros.pose[0] > -2

    def test_nav2_follows_waypoints_past_one_that_it_misses(self, over_ros):
        poses = [in_map(1e4), in_map(-0.3)]
        status, result, _ = ask_nav2(over_ros, "follow_waypoints", "FollowWaypoints", poses=poses)
        assert status == GoalStatus.STATUS_SUCCEEDED and abs(over_ros.pose[0] + 0.3) < 0.1
        assert [getattr(missed, "index", missed) for missed in result.missed_waypoints] == [0]

    def test_a_nav2_client_finds_what_it_waits_for(self, over_ros):
        assert ask_nav2(over_ros, "spin", "Spin") is None
        for name in ("amcl", "bt_navigator"):
            assert over_ros.call(GetState, f"nav2/{name}/get_state").current_state.label == "active"
        poses = []
        guesses = []
        guess = topics.INITIAL_POSE
        over_ros.node.create_subscription(
            guess.kind, "nav2/amcl_pose", poses.append, topics.latched(1)
        )
        over_ros.node.create_subscription(guess.kind, guess.name, guesses.append, guess.qos)
        over_ros.until(lambda: poses and poses[-1].pose.pose.position.x == 10)
        meant = guess.kind(header=conversions.header(5.0, "map"))

        def is_relayed():
            for message in (guess.kind(header=conversions.header(0.0, "map")), meant):
                over_ros.publish(guess._replace(name="nav2/initialpose"), message)
            return guesses

        over_ros.until(is_relayed)
        assert all(message == meant for message in guesses)


@pytest.mark.parametrize(
    ("robots", "script"),
    [*(("false", script) for script in SCRIPTS), ("true", disarming)],
    indirect=["robots"],
    scope="module",
)
def test_the_stack_and_the_nodes_agree(robots, script):
    for robot in robots:
        robot.begin()
        robot.let_pass(0.6)
        expected = script(robot)
        assert robot.log == expected, type(robot).__name__
