"""Robots that a file describes: a stool that the test builds, and the built-in ones."""

import math
import re
import xml.etree.ElementTree as ElementTree
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from firl_core.config import flatten
from firl_core.robot import SpeedLimits
from firl_geometry.errors import InputError
from firl_pipeline.config import load_config, save_config
from firl_pipeline.sim_config import SensorConfig, SimConfig
from firl_sim.envelope_sweep import hold
from firl_sim.robots.described.schema import load_robot
from firl_sim.sim_run import SimRun
from firl_sim.simulator import Simulator
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.survey import ground
from firl_sim.survey.level import Floor, measure_response
from firl_sim.worlds.world import Block, World

FLAT = World(goal=(0, 0, 0))
# Its own floor and ball must go, its drawn mesh is absent, and one of its arms has a plain motor.
STOOL = """<mujoco><compiler angle="radian"/><asset><mesh file="absent.stl"/></asset><worldbody>
  <geom name="floor" type="plane" size="0 0 1" pos="0 0 0.2"/>
  <body name="ball" pos="0 0 2"><freejoint/><geom size="0.1"/></body>
  <body name="seat"><freejoint/>
    <inertial pos="0 0 0" mass="10" diaginertia="1 1 1"/>
    <geom type="box" size="0.3 0.3 0.03" contype="0" conaffinity="0"/>
    <geom type="mesh" mesh="absent" contype="0" conaffinity="0"/>
    <body><joint name="knee" type="slide" range="-0.001 0.001"/>
      <geom type="box" size="0.2 0.2 0.05" pos="0 0 -0.3"/></body>
    <body pos="0 0.1 0.1"><joint name="Left" armature="0.01"/><geom size="0.03"/></body>
    <body pos="0 -0.1 0.1"><joint name="right" armature="0.01"/><geom size="0.03"/></body>
  </body></worldbody>
  <actuator><motor joint="Left" ctrlrange="-0.5 0.5"/></actuator>
  <sensor><contact geom1="floor" data="found"/></sensor></mujoco>"""
GAIT = {
    "file": "gait.onnx",
    "rate": 50,
    "commands": {"forward": 1.0, "backward": 0.5, "lateral": 0.5, "yaw": 1.0},
    "joints": ["right", "Left"],
    "defaults": [0.1, -0.1],
    "kp": 20,
    "kd": 1,
    "action_scale": 0.5,
    "observations": ["gravity", {"term": "command", "scale": [2, 1, 1]}, "joint_angles"],
}


def write_gait(path, width, picked):
    """The first action is the `picked` observation. The second counts the calls, in thousands."""
    onnx = pytest.importorskip("onnx")
    helper = onnx.helper
    constants = {"pick": np.outer(np.eye(width)[picked], [1, 0]), "tick": np.array([[0, 0.001]])}
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["obs", "pick"], ["picked"]),
            helper.make_node("Add", ["count", "tick"], ["counted"]),
            helper.make_node("Add", ["picked", "counted"], ["action"]),
        ],
        "gait",
        [
            helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, ["batch", width]),
            helper.make_tensor_value_info("count", onnx.TensorProto.FLOAT, [1, 2]),
        ],
        [helper.make_empty_tensor_value_info(name) for name in ("action", "counted")],
        [onnx.numpy_helper.from_array(v.astype(np.float32), k) for k, v in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


@pytest.fixture
def stool(tmp_path):
    def build(width=8, picked=3, world=FLAT, model=None, mjcf=STOOL, **changes):
        (tmp_path / "stool.xml").write_text(mjcf)
        write_gait(tmp_path / "gait.onnx", width, picked)
        sections = {"model": {"file": "stool.xml", **(model or {})}, "gait": GAIT | changes}
        (tmp_path / "stool.yaml").write_text(yaml.safe_dump(sections))
        config = SimConfig(robot=str(tmp_path / "stool.yaml"), sensor=SensorConfig(kind="domes"))
        return Simulator(config, world, 0)

    return build


@pytest.mark.parametrize("rate", [25, 50, 100])
def test_joints_follow_the_scaled_clipped_command_and_the_state_at_any_rate(stool, rate):
    simulator = stool(rate=rate)
    before = simulator.joints[0][1]
    hold(simulator, np.array([3.0, 0, 0]), 2.0)
    right, left = simulator.joints[0]
    assert simulator.body.joint_names == ("right", "Left")
    assert right == pytest.approx(0.1 + 0.5 * 2 * 1.0, abs=0.01)
    assert left - before == pytest.approx(0.5 * 0.001 * 2 * rate, abs=0.002)
    assert simulator.state.position[2] == pytest.approx(0.35, abs=0.01)
    assert not (simulator.fell or simulator.collided)


@pytest.mark.parametrize(
    ("changes", "width", "picked", "expected"),
    [
        ({"observations": ["command", "gravity"]}, 6, 5, -1.0),
        ({"observations": ["command", {"term": "constant", "values": [0.3]}]}, 4, 3, 0.3),
        ({"observations": [{"term": "command", "history": 40}]}, 120, 0, 0.0),
        ({"observations": [{"term": "command", "history": 40}]}, 120, 117, 0.4),
        ({"observations": ["command"], "history": 40, "newest_first": True}, 120, 0, 0.4),
        (
            {"observations": ["command", {"term": "clock_sine", "period": 1e6, "phases": 0.25}]},
            *(4, 3, 1.0),
        ),
    ],
)
def test_each_term_lies_where_the_file_puts_it(stool, changes, width, picked, expected):
    simulator = stool(width, picked, **changes)
    hold(simulator, np.array([0.4, 0, 0]), 0.6)
    assert simulator.joints[0][0] == pytest.approx(0.1 + 0.5 * expected, abs=0.01)


def test_without_a_list_the_joints_are_the_models_driven_ones_in_its_order(stool):
    mjcf = STOOL.replace("<actuator>", '<actuator><motor joint="right"/>')
    assert stool(mjcf=mjcf, joints=None).body.joint_names == ("Left", "right")


def test_a_motor_keeps_its_torque_limit(stool):
    simulator = stool(joints=["Left", "right"])
    hold(simulator, np.array([1.0, 0, 0]), 0.04)
    assert simulator.joints[2][0] == pytest.approx(0.5)


def test_a_trunk_that_did_not_collide_in_its_own_scene_does_in_a_world(stool):
    post = Block(at=(0.26, 0), length=0.2, width=0.2, top=1.0, bottom=0.3)
    simulator = stool(world=World(goal=(0, 0, 0), pieces=(post,)))
    simulator.body.push[0] = 300.0
    hold(simulator, np.zeros(3), 0.5)
    assert simulator.collided


def test_its_urdf_has_a_transform_for_each_moving_link(stool):
    body = stool().body
    links = {link.get("name") for link in ElementTree.fromstring(body.urdf("base")).iter("link")}
    moving = {transform.child for transform in body.link_transforms(0.0, "base")}
    assert len(moving) == 3 and links == moving | {"base"}


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"width": 9}, "takes 9 values, but gait.observations gives 8: gravity 3, command 3"),
        ({"joints": ["right", "left"]}, "no joint 'left' (did you mean 'Left'?)"),
        ({"joints": ["right", "right"]}, "'right' is named twice"),
        ({"joints": ["right", "knee"]}, "'Left' has a motor, but is in neither"),
        ({"joints": ["Left"], "defaults": 0, "width": 7}, "gives 2 actions, but gait.joints has 1"),
        ({"rate": 60}, "gait.rate of 60 Hz"),
        ({"kp": [1, 2, 3]}, "'kp' has 3 values, for 2 joints"),
        ({"kp": [], "kd": []}, "'right' has no position actuator"),
        ({"observations": ["gravity"]}, "is the command"),
        ({"observations": ["command", "height_scan"]}, "height_scan"),
        ({"observations": ["command", "clock_sine"]}, "clock_sine needs 'period'"),
        ({"observations": [{"term": "command", "scale": [1, 2]}]}, "'scale' has 2 values, for 3"),
        ({"commands": {"forward": 1, "backward": 1, "yaw": 1}}, "'commands.lateral' is missing"),
        ({"state": [["h", "counted"]]}, "no input 'h', only: obs, count"),
        ({"file": "absent.onnx"}, "has no absent.onnx"),
        ({"file": "stool.xml"}, "not a valid ONNX file"),
        ({"model": {"file": "stool.yaml"}}, "stool.yaml"),
        ({"mjcf": STOOL.replace('"absent" contype="0"', '"absent"')}, "absent.stl is missing"),
        ({"model": {"imu": "chest"}}, "no site 'chest'"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(stool, changes, says):
    with pytest.raises(InputError, match=re.escape(says)) as caught:
        stool(**changes)
    assert "\n" not in str(caught.value)


def test_no_part_of_spots_body_stands_in_for_one_that_was_not_measured(stool, tmp_path):
    stool()
    with pytest.raises(InputError, match=r"lacks robot\.length.*envelope sweep"):
        load_config(None, [f"sim.robot={tmp_path / 'stool.yaml'}"])


def test_a_robots_settings_lie_under_the_users_and_a_runs_own_suit_no_other(tmp_path):
    config = load_config(None, ["sim.robot=Go1", "robot.lag=0.3"])
    assert config.robot.lag == 0.3 and config.robot.step_height < 0.1
    assert config.policy.controller == "follower" and "stairs" in config.cost.refuse
    save_config(config, tmp_path / "config.yaml")
    assert load_config(tmp_path / "config.yaml") == config
    with pytest.raises(InputError, match="describes the robot 'go1'"):
        load_config(tmp_path / "config.yaml", ["sim.robot=h1_2"])
    with pytest.raises(InputError, match="--robot-files"):
        load_robot("go1", "")


def test_a_runs_settings_outlive_the_robots_file(tmp_path):
    config = load_config(None, ["sim.robot=go1"])
    config = config.model_copy(update={"sim": SimConfig(robot=str(tmp_path / "gone.yaml"))})
    save_config(config, tmp_path / "config.yaml")
    assert load_config(tmp_path / "config.yaml") == config
    assert load_config(None, [], flatten(config.model_dump())) == config


def built_in(shared, robot, *settings):
    files = f"sim.robot_files={shared / 'data/robots'}"
    return load_config(None, [f"sim.robot={robot}", files, *settings])


@pytest.mark.parametrize(("robot", "made"), [("h1_2", 0.91), ("spot_rai", 0.95), ("go1", 1.02)])
def test_each_gait_makes_the_speed_that_it_does_in_its_own_scene(shared, robot, made):
    simulator = Simulator(built_in(shared, robot).sim, FLAT, 0)
    rows = hold(simulator, np.array([1.0, 0, 0]), 5.0)
    assert rows[-160:, 4].mean() == pytest.approx(made, abs=0.04)
    assert not (simulator.fell or simulator.collided)


@pytest.mark.parametrize("robot", ["h1_2", "spot_rai", "go1"])
def test_each_robot_arrives_without_hunting(shared, robot):
    summary = SimRun(built_in(shared, robot), World(goal=(1.2, 0.6, 1.0)), 0).run(time_limit=10)
    assert summary.reached and summary.sentence().startswith(robot)
    assert summary.final_error_m < 0.15 and summary.final_error_rad < math.radians(10)
    assert summary.time_s < summary.predicted_time_s + 1.0


def test_the_h1_2_turns_and_walks_at_once_and_knows_when_it_will_arrive(shared):
    config = built_in(shared, "h1_2")
    planner = config.planner.model_copy(update={"objective": "time"})
    walk = SimRun(config.model_copy(update={"planner": planner}), World(goal=(0, 2, 0)), 0)
    summary = walk.run(time_limit=10)
    assert summary.reached and summary.time_s < 4.5  # inside an ellipsoid it takes 4.5 to 4.9 s
    assert summary.predicted_time_s == pytest.approx(summary.time_s, rel=0.15)


@pytest.mark.parametrize(
    ("given", "outcome"), [([], "goal_blocked"), (["robot.creep=0"], "collided")]
)
def test_a_robot_that_creeps_steps_clear_of_a_wall_while_it_waits(shared, given, outcome):
    config = built_in(shared, "h1_2", "sim.start_spread=0", "planner.patience=15", *given)
    wall = Block(at=(0, 1.38), length=2, width=2, top=2)
    walk = SimRun(config, World(goal=(0, 1.38, 0), pieces=[wall]), 0)
    assert walk.run(time_limit=25).outcome == outcome


def test_the_sweep_finds_the_dead_band_that_is_built_in(shared):
    config = built_in(shared, "go1")
    floor = Floor(config.sim.model_copy(update={"velocity_noise": 0.0}), 0)
    response = measure_response(floor, 6, 0)
    bands = config.guard.dead_band, config.guard.yaw_dead_band
    assert response.dead_band == pytest.approx(bands, rel=0.2)
    assert response.speeds == pytest.approx(config.envelope.speeds, rel=0.1)


def test_a_slow_stall_ends_the_trials_of_any_step_but_the_least():
    def attempt(size, twist):
        return ground._Ending.STALLED if twist[0] == 0.5 else ground._Ending.CROSSED

    limit = ground._limit((0.02, 0.03, 0.04), SimpleNamespace(limits=SpeedLimits()), attempt)
    assert limit == (0.02, 0.03, "it stalled under the command [0.5, 0.0, 0.0]")


def test_only_a_robot_with_spots_legs_is_behind_the_mock(shared):
    mock = MockRobot(FLAT, sim=built_in(shared, "spot_rai").sim)
    assert mock.joints.shape == (12,)
    assert mock.odometry()[1] == pytest.approx(7.0, abs=0.02)
    with pytest.raises(InputError, match="spot_legs"):
        MockRobot(FLAT, sim=built_in(shared, "go1").sim)
