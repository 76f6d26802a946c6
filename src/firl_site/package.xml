<?xml version="1.0"?>
<package format="3">
  <name>firl_site</name>
  <version>0.1.0</version>
  <description>All the ground that the robot has seen, on every storey, and routes over it.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>firl_core</exec_depend>
  <exec_depend>firl_geometry</exec_depend>
  <exec_depend>firl_planner</exec_depend>
  <exec_depend>firl_terrain</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-scipy</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
