"""The walk through the launch file. It needs `launch`, and the workspace built by colcon."""

import math
from contextlib import closing
from pathlib import Path

import pytest

pytest.importorskip("launch_pytest", reason="ROS 2's launch is not installed")
import launch_pytest
from ament_index_python import get_packages_with_prefixes
from geometry_msgs.msg import Twist
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription, RegisterEventHandler
from launch.event_handlers import OnProcessIO, OnProcessStart
from launch.launch_description_sources import PythonLaunchDescriptionSource

from firl_bringup.graph import SIM_NAMESPACE
from firl_ros import topics
from firl_ros.client import Operator
from firl_ros.conversions import encode_pose

if (PREFIX := get_packages_with_prefixes().get("firl_bringup")) is None:
    pytest.skip("the workspace is not built with colcon and sourced", allow_module_level=True)
pytestmark = pytest.mark.realtime
DEADLINE = 900


def spot_sim(**arguments):
    source = PythonLaunchDescriptionSource(
        str(Path(PREFIX, "share/firl_bringup/launch/spot_sim.launch.py"))
    )
    arguments["console"] = "false"
    return LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments.items())])


@pytest.fixture(params=["mujoco", pytest.param("gazebo", marks=pytest.mark.gazebo)])
def sim(request):
    if request.param == "gazebo":
        request.getfixturevalue("gazebo")
    return request.param


@launch_pytest.fixture
def flat_world(ros_domain, tmp_path, sim):
    description = spot_sim(
        sim=sim, world="flat", speed="3", set="robot.limits.forward=0.8", out=str(tmp_path)
    )
    description.add_action(launch_pytest.actions.ReadyToTest())
    return description


@pytest.mark.launch(fixture=flat_world)
def test_the_launched_robot_reaches_a_goal_and_the_root_cmd_vel_is_silent(sim):
    inside = []
    outside = []
    with closing(Operator(SIM_NAMESPACE)) as operator:
        operator.subscribe(topics.Topic("cmd_vel", Twist, topics.reliable(100)), inside.append)
        operator.subscribe(topics.Topic("/cmd_vel", Twist, topics.sensor(1)), outside.append)
        assert operator.wait(lambda: operator.connected and operator.truth, DEADLINE)
        errand = operator.send(encode_pose(0.0, "odom", [2.0, 0.5, 0.3]))
        assert operator.wait(lambda: errand.result, DEADLINE)
        assert errand.code == ""
        assert operator.health[sim].message
        assert math.dist((operator.truth.x, operator.truth.y), (2.0, 0.5)) < 0.15
    assert 0.3 < max(twist.linear.x for twist in inside) <= 0.8 + 1e-9
    assert not outside


def launch_and_fail(**arguments):
    """The processes that were started, and what they wrote to standard error."""
    started = []
    errors = []
    service = LaunchService()
    handlers = (
        OnProcessStart(on_start=lambda event, _: started.append(event.process_name)),
        OnProcessIO(on_stderr=lambda event: errors.append(event.text)),
    )
    service.include_launch_description(LaunchDescription(map(RegisterEventHandler, handlers)))
    service.include_launch_description(spot_sim(**arguments))
    assert service.run() == 1
    return [name.partition("-")[0] for name in started], b"".join(errors).decode().splitlines()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"set": "guard.coridor=1"}, "unknown key 'guard.coridor'"), ({"sim": "gazebo"}, "nowhere")],
)
def test_bad_input_or_no_gazebo_fails_before_any_node_starts(
    ros_domain, monkeypatch, tmp_path, arguments, cause
):
    monkeypatch.setenv("FIRL_GAZEBO_PYTHON", str(tmp_path / "nowhere"))
    started, (line,) = launch_and_fail(**arguments)
    assert cause in line
    assert started == ["prepare"]


def test_an_unknown_simulator_starts_nothing(ros_domain):
    assert launch_and_fail(sim="isaac") == ([], [])
