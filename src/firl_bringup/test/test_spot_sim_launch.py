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
    return LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments.items())])


@launch_pytest.fixture
def flat_world(ros_domain, tmp_path):
    description = spot_sim(
        world="flat", speed="3", set="robot.limits.forward=0.8", out=str(tmp_path)
    )
    description.add_action(launch_pytest.actions.ReadyToTest())
    return description


@pytest.mark.launch(fixture=flat_world)
def test_the_launched_robot_reaches_a_goal_and_the_root_cmd_vel_is_silent():
    inside, outside = [], []
    with closing(Operator(SIM_NAMESPACE)) as operator:
        operator.listen(topics.Topic("cmd_vel", Twist, topics.reliable(100)), inside.append)
        operator.listen(topics.Topic("/cmd_vel", Twist, topics.sensor(1)), outside.append)
        assert operator.wait(lambda: operator.connected and operator.truth, DEADLINE)
        errand = operator.send(encode_pose(0.0, "odom", [2.0, 0.5, 0.3]))
        assert operator.wait(lambda: errand.result, DEADLINE)
        assert errand.code == ""
        assert math.dist((operator.truth.x, operator.truth.y), (2.0, 0.5)) < 0.15
    assert 0.3 < max(twist.linear.x for twist in inside) <= 0.8 + 1e-9
    assert not outside


def test_a_misspelt_setting_fails_the_launch_before_any_node_starts(ros_domain):
    started, errors, service = [], [], LaunchService()
    handlers = (
        OnProcessStart(on_start=lambda event, _: started.append(event.process_name)),
        OnProcessIO(on_stderr=lambda event: errors.append(event.text)),
    )
    service.include_launch_description(LaunchDescription(map(RegisterEventHandler, handlers)))
    service.include_launch_description(spot_sim(set="guard.coridor=1"))
    assert service.run() == 1
    (line,) = b"".join(errors).decode().splitlines()
    assert "unknown key 'guard.coridor'" in line
    assert [name.partition("-")[0] for name in started] == ["prepare"]
