<?xml version="1.0"?>
<package format="3">
  <name>firl_bags</name>
  <version>0.1.0</version>
  <description>Reading and writing bags, with no ROS installed.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>firl_core</exec_depend>
  <exec_depend>firl_geometry</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
