<?xml version="1.0"?>
<package format="3">
  <name>firl_geometry</name>
  <version>0.1.0</version>
  <description>SE(2), velocity envelopes, Finsler metrics, geodesics and CVaR.</description>
  <maintainer email="firl@example.org">FiRL maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>

  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
