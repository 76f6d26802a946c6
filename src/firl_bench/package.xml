<?xml version="1.0"?>
<package format="3">
  <name>firl_bench</name>
  <version>0.1.0</version>
  <description>The benchmarks behind `firl bench`, in a folder for each subject.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>firl_bags</exec_depend>
  <exec_depend>firl_bodies</exec_depend>
  <exec_depend>firl_bringup</exec_depend>
  <exec_depend>firl_core</exec_depend>
  <exec_depend>firl_geometry</exec_depend>
  <exec_depend>firl_learn</exec_depend>
  <exec_depend>firl_nav</exec_depend>
  <exec_depend>firl_pipeline</exec_depend>
  <exec_depend>firl_planner</exec_depend>
  <exec_depend>firl_policy</exec_depend>
  <exec_depend>firl_ros</exec_depend>
  <exec_depend>firl_sim</exec_depend>
  <exec_depend>firl_spot</exec_depend>
  <exec_depend>firl_site</exec_depend>
  <exec_depend>firl_terrain</exec_depend>
  <exec_depend>firl_tools</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <test_depend>python3-pytest</test_depend>
  <test_depend>rclpy</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
