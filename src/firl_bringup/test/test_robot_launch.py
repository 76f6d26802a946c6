"""robot.launch.py with the rover. It needs `launch`, and the workspace built by colcon."""

import subprocess

import pytest

pytest.importorskip("launch_pytest", reason="ROS 2's launch is not installed")
import launch_pytest
from ament_index_python import get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription

if (PREFIX := get_packages_with_prefixes().get("firl_bringup")) is None:
    pytest.skip("the workspace is not built with colcon and sourced", allow_module_level=True)
pytestmark = pytest.mark.realtime


@launch_pytest.fixture
def stack(ros_domain, rover_file, tmp_path):
    arguments = {"config": str(rover_file), "use_sim_time": "true", "out": str(tmp_path)}
    arguments["console"] = "false"
    robot = IncludeLaunchDescription(
        f"{PREFIX}/share/firl_bringup/launch/robot.launch.py", launch_arguments=arguments.items()
    )
    return LaunchDescription([robot, launch_pytest.actions.ReadyToTest()])


@pytest.mark.launch(fixture=stack)
def test_the_launched_stack_drives_the_rover_to_a_goal(drive_over_ros, launch_context):
    track = drive_over_ros([-1.5, 0.3, 0], lambda: not launch_context.is_shutdown)
    assert track[:, 3].min() < -0.7


def test_without_a_file_no_node_starts(ros_domain):
    command = ["ros2", "launch", "firl_bringup", "robot.launch.py"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    assert "must describe the robot" in result.stdout and "_node" not in result.stdout
