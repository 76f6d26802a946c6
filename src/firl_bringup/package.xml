<?xml version="1.0"?>
<package format="3">
  <name>firl_bringup</name>
  <version>0.1.0</version>
  <description>Which nodes run in which mode, and with which parameters.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>firl_bags</exec_depend>
  <exec_depend>firl_console</exec_depend>
  <exec_depend>firl_core</exec_depend>
  <exec_depend>firl_geometry</exec_depend>
  <exec_depend>firl_nav</exec_depend>
  <exec_depend>firl_pipeline</exec_depend>
  <exec_depend>firl_planner</exec_depend>
  <exec_depend>firl_policy</exec_depend>
  <exec_depend>firl_ros</exec_depend>
  <exec_depend>firl_sim</exec_depend>
  <exec_depend>firl_spot</exec_depend>
  <exec_depend>firl_terrain</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosbag2_storage_mcap</exec_depend>

  <test_depend>action_msgs</test_depend>
  <test_depend>ament_index_python</test_depend>
  <test_depend>diagnostic_msgs</test_depend>
  <test_depend>firl_msgs</test_depend>
  <test_depend>geometry_msgs</test_depend>
  <test_depend>lifecycle_msgs</test_depend>
  <test_depend>launch_pytest</test_depend>
  <test_depend>nav_msgs</test_depend>
  <test_depend>python3-numpy</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>python3-scipy</test_depend>
  <test_depend>rcl_interfaces</test_depend>
  <test_depend>rclpy</test_depend>
  <test_depend>rosgraph_msgs</test_depend>
  <test_depend>sensor_msgs</test_depend>
  <test_depend>std_srvs</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
