"""The real robot's graph as separate processes, on the mock, with each driver."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
from geometry_msgs.msg import Pose, Quaternion
from rclpy.parameter import Parameter

from firl_bench.spot.mock_harness import MockHarness
from firl_core.limits import limits_envelope
from firl_core.spot import JOINT_NAMES
from firl_policy.safety.dead_band import pace
from firl_ros import topics
from firl_sim.spot_mock.fake_spot_ros2_node import DEFAULTS, SAFE
from firl_sim.spot_mock.faults import Faults
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.worlds.world import load_world

pytestmark = pytest.mark.realtime
# Long enough for a busy computer. The defaults are tested in lockstep, and by the benchmarks.
PATIENT = [
    *(f"spot.{name}_timeout=10" for name in ("heartbeat", "state", "range", "node", "refusal")),
    *("spot.stall_timeout=30", "guard.odometry_timeout=1", "guard.command_timeout=1"),
    *("guard.map_timeout=5", "guard.path_timeout=10", "planner.max_state_age=2"),
    *("planner.max_field_age=5", "planner.stall_timeout=30"),
]


def arrive(rig, goal):
    """On a starved computer the stack rightly gives a goal up, and an operator sends it again."""
    for _ in range(4):
        rig.arm()
        if not (problem := rig.walk_to(goal)).startswith(("estopped", "stale_data")):
            break
    assert problem == ""
    assert not rig.robot.simulator.fell
    limits = limits_envelope(rig.config.robot.limits)
    assert max(limits.gauge(walk.twist) for walk in list(rig.robot.walks)) <= 1 + 1e-6
    return math.dist(rig.pose[:2], goal[:2])


def test_the_sdk_goes_up_and_down_the_stairs_with_latency_and_an_hour_of_skew(ros_domain, tmp_path):
    world = load_world("stairs")
    batteries = []
    robot = MockRobot(world, Faults(latency=0.2, skew=3600))
    with MockHarness(
        "sdk", robot, tmp_path, [*PATIENT, "robot.lag=0.35"], {"enable": "stairs"}
    ) as rig:
        rig.operator.subscribe(topics.BATTERY, batteries.append)
        joints = []
        rig.operator.subscribe(topics.JOINT_STATES, joints.append)

        def refused_as_disarmed():
            # Until the guard has heard the driver, a goal is refused for that instead.
            refusal = rig.walk_to(world.goal)
            assert refusal.startswith("estopped")
            return refusal.startswith("estopped: disarmed")

        rig.until(refused_as_disarmed, "the refusal of a disarmed robot")
        assert not robot.events
        assert arrive(rig, world.goal) < 0.15
        assert arrive(rig, world.start) < 0.15
        assert not robot.simulator.collided
        rig.until(lambda: batteries, "the battery")
        assert batteries[-1].percentage == pytest.approx(0.8)
        assert tuple(joints[0].name) == JOINT_NAMES and len(joints[0].position) == 12
    assert robot.events[-1] == "lease: free"
    assert all(child.returncode == 0 for child in rig.children.values())
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert (tmp_path / "report.html").exists()
    assert not any(rig.password.encode() in data or b"Traceback" in data for data in written)


@pytest.fixture(scope="module")
def bridged(module_ros_domain, tmp_path_factory):
    robot = MockRobot(load_world("flat"), Faults(dead_band=0.3))
    folder = tmp_path_factory.mktemp("bridged")
    with MockHarness("spot_ros2", robot, folder, [*PATIENT, "guard.dead_band=0.3"]) as rig:
        yield rig
        rig.arm()
    assert robot.events[-2:] == ["sit", "lease: free"]  # and not in mid-motion


def configure(rig, values):
    rig.stand_in.node.set_parameters([Parameter(k, value=v) for k, v in values.items()])


def test_spot_ros2_with_its_defaults_is_sent_nothing(bridged):
    configure(bridged, DEFAULTS)
    bridged.until(lambda: not bridged.operator.arm(), "the arming")
    bridged.until(lambda: "restart spot_ros2" in bridged.operator.status, "the refusal")
    status = bridged.operator.status
    configure(bridged, SAFE)
    assert all(name in status for name in ("get_lease_on_action", "use_take_lease", "0.125"))
    assert bridged.walk_to([1, 0, 0]).startswith("estopped")
    assert not bridged.stand_in.twists and not bridged.robot.events


def test_a_greyscale_robot_is_not_armed_until_spot_ros2_is_told_so(bridged):
    bridged.robot.faults.greyscale = True
    bridged.until(lambda: "rgb_cameras: False" in bridged.operator.notice, "the notice")
    assert "rgb_cameras: False" in bridged.operator.arm() and not bridged.robot.events
    configure(bridged, {"rgb_cameras": False})
    bridged.until(lambda: bridged.operator.status and not bridged.operator.notice, "depth")


def test_spot_ros2s_robot_is_armed_only_once_it_stands(bridged):
    bridged.robot.faults.rise = 0.2
    bridged.until(lambda: not bridged.operator.arm(), "the arming")
    bridged.until(lambda: bridged.operator.armed, "the robot to stand")
    assert bridged.robot.standing and bridged.robot.settled


def test_a_tilt_passes_through_spot_ros2_and_does_not_stay_stored_there(bridged):
    bridged.arm()
    pose = Pose(orientation=Quaternion(x=math.sin(0.1), w=math.cos(0.1)))
    robot = bridged.robot
    bridged.until(lambda: bridged.publish(topics.BODY_POSE, pose) or robot.tilt.any(), "the tilt")
    assert robot.tilt == pytest.approx([0.2, 0])
    bridged.until(lambda: not bridged.stand_in.tilt.any(), "the level pose")


def test_through_spot_ros2_and_a_dead_band_it_arrives_and_falls_silent(bridged):
    assert arrive(bridged, [1.5, 0.6, 1.0]) < 0.25
    bridged.let_pass(1.0)
    count = bridged.stand_in.twists
    bridged.let_pass(1.0)
    paces = np.array([pace(walk.twist) for walk in bridged.robot.walks])
    assert ((paces == 0) | (paces >= 0.3)).all() and bridged.stand_in.twists == count


def test_a_stop_that_spot_ros2_fails_still_halts_the_robot_and_is_told(bridged):
    bridged.arm()
    bridged.stand_in.failing = {"stop"}
    count = len(bridged.robot.walks)
    errand = bridged.go([8, 8, 1])
    bridged.until(lambda: len(bridged.robot.walks) > count + 5, "the walk")
    bridged.operator.stop()
    bridged.until(lambda: errand.result and "stop failed" in bridged.diagnostics(), "the stop")
    assert errand.code == "estopped" and not bridged.robot.walks[-1].twist.any()
