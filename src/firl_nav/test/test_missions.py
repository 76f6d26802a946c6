"""Missions on the real executive and follower, with a kinematic body."""

import math
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest

from firl_core.goal import Goal
from firl_core.outcome import Outcome
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.errors import FirlError, InputError
from firl_nav.behaviors.call_service import Functions
from firl_nav.executive import Executive
from firl_nav.missions.manager import Missions
from firl_nav.missions.status import MissionState
from firl_nav.views.config import ViewsConfig
from firl_planner.config import PlannerConfig
from firl_planner.failures import GoalBlockedError, NoPathError
from firl_policy.control.policy import Policy, PolicyConfig
from firl_policy.safety.guard import GuardConfig

SHARED = SharedConfig()
PLANNER = PlannerConfig(patience=0.3)
IN_PILLAR = "[3, -3, 0]"
THERE_AND_BACK = "steps: [{go: [0.5, 0, 0]}, {go: [3, 0, 0]}, {wait: 0.5}]"


class Robot:
    """`track` has its x, y and speed at each tick."""

    def __init__(self, field, journal=None, pose=(0, 0, 0)):
        self.transforms = TransformBuffer()
        self.executive = Executive(PLANNER, ViewsConfig(), GuardConfig(), SHARED, self.transforms)
        self.missions = Missions(self.executive, PLANNER, SHARED.robot, journal)
        self.policy = Policy(PolicyConfig(controller="follower"), SHARED)
        self.field = field
        self.now = 100.0
        self.pose = np.array(pose, float)
        self.twist = np.zeros(3)
        self.battery = None
        self.track = []
        self.step()

    @property
    def state(self):
        return self.missions.status.state

    @property
    def log(self):
        return [(record.step, str(record.outcome)) for record in self.missions.records]

    def step(self):
        self.now += 0.1
        x, y, yaw = self.pose
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        state = BodyState(self.now, np.array([x, y, 0.52]), turn, self.twist)
        self.transforms.add(Transform(self.now, "odom", "body", state.position, turn))
        self.executive.add_state(state)
        self.executive.field = replace(self.field, stamp=self.now)
        if self.battery is not None:
            self.missions.set_battery(self.now, self.battery)
        self.executive.tick(self.now)
        self.missions.tick(self.now)
        path = self.executive.status.path
        command = self.policy.act(self.now, state, path, self.field, self.field.envelope)
        wanted = np.zeros(3) if command is None else command.twist
        self.twist = self.twist + np.clip(wanted - self.twist, -0.15, 0.15)
        self.pose = se2.compose(self.pose, se2.exp(0.1 * self.twist))
        self.track.append([*self.pose[:2], math.hypot(*self.twist[:2])])

    def until(self, condition):
        for _ in range(600):
            if condition():
                return
            self.step()
        pytest.fail(self.missions.status.line())

    def start(self, text):
        self.missions.start(self.now, text, "round.yaml")

    def finish(self):
        self.until(lambda: not self.missions.running)
        return self.state

    def stays_put(self):
        self.until(lambda: not self.twist.any())
        before = self.pose
        for _ in range(30):
            self.step()
        assert self.pose == pytest.approx(before)


@pytest.fixture(scope="module")
def room(field_of):
    return field_of(lambda x, y: 2.0 * (np.hypot(x - 3, y + 3) < 0.4))


@pytest.fixture
def robot(room):
    return Robot(room)


def test_the_steps_are_done_in_order_in_each_loop(robot):
    pictures = []
    robot.missions.services = Functions({"snap": lambda: (not pictures.append(robot.pose), "")})
    robot.start("loops: 2\nsteps: [{go: [1, 0, 0]}, {call: snap}, {wait: 1}, {go: [0.5, 0, 0]}]")
    assert robot.finish() is MissionState.FINISHED
    assert robot.log == [(step, "reached") for step in (1, 2, 3, 4)] * 2
    assert np.array(pictures) == pytest.approx(np.array([[1, 0, 0]] * 2), abs=0.09)
    assert robot.missions.records[2].duration == pytest.approx(1, abs=0.11)


def test_poses_are_passed_closely_and_without_stopping(room):
    robot = Robot(room, pose=(-3, -2, 0))
    passed = [(-1, -2), (1, -2), (1, 0), (-1, 1)]
    robot.start(f"steps: [{{through: {[[*xy, 3] for xy in passed] + [[-1, 3, 1.5]]}}}]")
    assert robot.finish() is MissionState.FINISHED
    assert robot.pose == pytest.approx([-1, 3, 1.5], abs=0.09)
    track = np.array(robot.track)
    apart = np.linalg.norm(track[:, None, :2] - passed, axis=2)
    nearest = apart.argmin(axis=0)
    assert apart.min(axis=0).max() < 0.2 and (np.diff(nearest) > 0).all()
    assert track[nearest[0] : nearest[-1] + 5, 2].min() > 0.3


def test_a_pose_keeps_its_own_heading_where_only_that_fits(field_of):
    door = field_of(lambda x, y: 2.0 * ((np.abs(x) < 0.1) & (np.abs(y) > 0.45)))
    robot = Robot(door, pose=(-1.2, -2.5, 1.5))
    robot.start("steps: [{through: [[0, 0, 0], [1.2, 2.5, 1.5]]}]")
    assert robot.finish() is MissionState.FINISHED


def test_a_resumed_route_does_not_go_back_to_poses_that_it_has_passed(robot):
    robot.start("steps: [{through: [[1, 0, 0], [3, 0, 0]]}]")
    robot.until(lambda: robot.pose[0] > 1.5)
    robot.missions.pause(robot.now)
    robot.stays_put()
    robot.track.clear()
    robot.missions.resume(robot.now)
    assert robot.finish() is MissionState.FINISHED
    assert np.array(robot.track)[:, 0].min() > 1.5


@pytest.mark.parametrize(
    ("rule", "tries", "ending"),
    [
        ("", 1, MissionState.FAILED),
        (", on_failure: retry", 3, MissionState.FAILED),
        (", on_failure: skip, retries: 1", 2, MissionState.FINISHED),
    ],
)
def test_a_failure_is_retried_skipped_or_final(robot, rule, tries, ending):
    robot.start(f"steps: [{{go: {IN_PILLAR}{rule}}}, {{wait: 0}}]")
    assert robot.finish() is ending
    finished = ending is MissionState.FINISHED
    assert robot.log == [(1, "goal_blocked")] * tries + [(2, "reached")] * finished
    assert robot.missions.status.progress.skipped == finished


def test_an_endless_mission_ends_once_every_step_fails(robot):
    robot.start("loops: forever\non_failure: skip\nsteps: [{go: [500, 0, 0]}]")
    assert robot.finish() is MissionState.FAILED


def test_a_service_that_says_no_or_nothing_fails_its_step(robot):
    class Silent(Functions):
        def call(self, name):
            return Future() if name == "mute" else super().call(name)

    robot.missions.services = Silent({"snap": lambda: (False, "too dark"), "mute": None})
    robot.start("steps: [{call: snap, on_failure: skip}, {call: mute, timeout: 1}]")
    assert robot.finish() is MissionState.FAILED
    assert [record.message for record in robot.missions.records] == [
        "snap failed: too dark",
        "mute did not answer in 1 s",
    ]


def an_estop(robot):
    robot.executive.set_inhibit(robot.now, "the e-stop is latched")
    robot.executive.set_inhibit(robot.now, "")


def another_goal(robot):
    robot.executive.submit(robot.now, robot.executive.go_to_pose(Goal.planar("body", (0, 0, 0))))
    robot.until(lambda: not robot.executive.status.running)


@pytest.mark.parametrize(
    "interrupt",
    [
        an_estop,
        another_goal,
        lambda r: r.executive.cancel(r.now),
        lambda r: r.executive.reset(r.now),
    ],
)
@pytest.mark.parametrize("steps_done", [0, 1])
def test_whatever_interrupts_a_mission_pauses_it(robot, interrupt, steps_done):
    robot.start(f"on_failure: skip\nretries: 3\n{THERE_AND_BACK}")
    robot.until(lambda: len(robot.log) == steps_done)
    interrupt(robot)
    robot.step()
    robot.stays_put()
    assert (robot.state, robot.missions.status.progress.step) == (
        MissionState.PAUSED,
        steps_done + 1,
    )


def test_a_cancelled_mission_cannot_be_resumed(robot):
    robot.start(THERE_AND_BACK)
    robot.until(lambda: robot.twist.any())
    with pytest.raises(FirlError, match="is under way"):
        robot.start(THERE_AND_BACK)
    robot.missions.cancel(robot.now)
    robot.stays_put()
    assert robot.state is MissionState.CANCELLED
    with pytest.raises(FirlError, match="no mission is running or paused"):
        robot.missions.resume(robot.now)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps: [{go: [1, 0, 0]}, {go: boiler}]", "step 2: unknown place 'boiler'"),
        ("steps: [{go: [1, 0, 0]}, {go: [900, 0, 0]}]", "step 2: .* past planner.max_distance"),
        ("steps: [{go: [1, 0, 0]}, {dock: nowhere at all}]", "step 2: no view"),
        ("steps: [{go: [1, 0, 0]}, {call: snap}]", "step 2: no service 'snap'"),
        ("home: dock\nlow_battery: 20\nsteps: [{wait: 1}]", "home: unknown place"),
        ("frame: map\nsteps: [{go: [1, 0, 0]}]", "frame: unknown frame 'map'"),
        ("frame: body\nsteps: [{go: [1, 0, 0]}]", "frame: 'body' is neither"),
    ],
)
def test_a_mission_that_cannot_work_is_refused_before_anything_moves(robot, text, cause):
    with pytest.raises(InputError, match=f"^mission round.yaml: {cause}"):
        robot.start(text)
    assert (robot.state, robot.executive.status.task) == (MissionState.IDLE, 0)


def test_a_low_battery_sends_the_robot_home_until_it_is_charged(robot):
    text = f"home: [0.8, 0, 0]\nlow_battery: 20\n{THERE_AND_BACK}"
    for robot.battery, cause in ((None, "not reported"), (1500, "not reported"), (15, "at 15 %")):
        robot.step()
        with pytest.raises(FirlError, match=cause):
            robot.start(text)
    robot.battery = 21
    robot.step()
    robot.start(text)
    robot.until(lambda: robot.pose[0] > 1.2)
    robot.battery = 20
    assert robot.finish() is MissionState.PAUSED
    assert robot.pose == pytest.approx([0.8, 0, 0], abs=0.09)
    robot.battery = 90
    robot.stays_put()
    robot.missions.resume(robot.now)
    assert robot.finish() is MissionState.FINISHED
    assert [step for step, _ in robot.log] == [1, 2, 0, 2, 3]


@pytest.fixture
def crashed(room, tmp_path):
    robot = Robot(room, tmp_path / "journal.json", pose=(2.8, 0, 0))
    robot.start("steps: [{wait: 0}, {go: [2.8, 2, 0]}, {wait: 0}]")
    robot.until(lambda: robot.pose[1] > 1.2)
    return robot


def test_after_a_restart_it_waits_to_be_resumed_at_its_step(crashed, room, tmp_path):
    robot = Robot(room, tmp_path / "journal.json", crashed.pose)
    robot.stays_put()
    assert (robot.state, robot.missions.status.progress.step) == (MissionState.PAUSED, 2)
    robot.missions.resume(robot.now)
    assert robot.finish() is MissionState.FINISHED
    assert robot.log == [(2, "reached"), (3, "reached")]
    assert Robot(room, tmp_path / "journal.json").state is MissionState.IDLE


def test_poses_in_an_odometry_that_has_started_anew_are_not_walked_to(crashed, room, tmp_path):
    robot = Robot(room, tmp_path / "journal.json")
    with pytest.raises(FirlError, match="--from-step 2"):
        robot.missions.resume(robot.now)
    assert robot.state is MissionState.PAUSED


def test_a_journal_that_cannot_be_read_or_written_stops_no_mission(room, tmp_path):
    (tmp_path / "file").write_text('{"source": ')
    assert "not JSON" in Robot(room, tmp_path / "file").missions.status.message
    assert (tmp_path / "file").read_text() == '{"source": '
    robot = Robot(room, tmp_path / "file" / "journal.json")
    robot.start("- wait: 0.5")
    assert "not being saved" in robot.missions.problem
    assert robot.finish() is MissionState.FINISHED


def test_a_preview_leaves_the_task_alone(robot):
    robot.start(THERE_AND_BACK)
    robot.until(lambda: robot.twist.any())
    before = robot.executive.status
    find = robot.executive.previewer().find
    inputs = robot.executive.inputs(robot.now)
    preview = find(inputs, Goal.planar("odom", (0, 3, 1.57)), Goal.planar("odom", (0, -2, 1.57)))
    assert preview.poses[[0, -1]] == pytest.approx(np.array([[0, -2, 1.57], [0, 3, 1.57]]))
    assert (preview.distance, *preview.heights[:1]) == pytest.approx((5, 0), abs=0.05)
    assert 5 < preview.time < 6.5
    with pytest.raises(GoalBlockedError) as refusal:
        find(inputs, Goal.planar("odom", (3, -3, 0)))
    assert refusal.value.code is Outcome.GOAL_BLOCKED and robot.executive.status is before


def test_a_preview_crosses_the_blind_ground_by_the_feet_but_no_wall(field_of):
    def ground(x, y, wall=0.0):
        blind = (np.hypot(x, y) < 1) & ((np.abs(x) > 0.4) | (np.abs(y) > 0.25))
        return np.where(blind, np.nan, wall * (np.abs(np.hypot(x, y) - 1.2) < 0.15))

    def preview(robot):
        inputs = robot.executive.inputs(robot.now)
        return robot.executive.previewer().find(inputs, Goal.planar("odom", (3, 0, 0)))

    assert preview(Robot(field_of(ground))).distance == pytest.approx(3, abs=0.1)
    with pytest.raises(NoPathError):
        preview(Robot(field_of(lambda x, y: ground(x, y, 2.0))))
