<?xml version="1.0"?>
<package format="3">
  <name>firl_console</name>
  <version>0.1.0</version>
  <description>A live console in the browser: what FiRL sees and does, goals, and the stop.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>firl_core</exec_depend>
  <exec_depend>firl_geometry</exec_depend>
  <exec_depend>firl_msgs</exec_depend>
  <exec_depend>firl_nav</exec_depend>
  <exec_depend>firl_pipeline</exec_depend>
  <exec_depend>firl_planner</exec_depend>
  <exec_depend>firl_policy</exec_depend>
  <exec_depend>firl_ros</exec_depend>
  <exec_depend>firl_site</exec_depend>
  <exec_depend>firl_terrain</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <test_depend>python3-pil</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>rosgraph_msgs</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
