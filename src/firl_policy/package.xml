<?xml version="1.0"?>
<package format="3">
  <name>firl_policy</name>
  <version>0.1.0</version>
  <description>From a path to a safe command: the CVaR policy, the follower and the guard.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>firl_core</exec_depend>
  <exec_depend>firl_geometry</exec_depend>
  <exec_depend>firl_msgs</exec_depend>
  <exec_depend>firl_ros</exec_depend>
  <exec_depend>firl_terrain</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
