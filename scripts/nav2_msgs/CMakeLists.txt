cmake_minimum_required(VERSION 3.19)
project(nav2_msgs)

set(dependencies builtin_interfaces geographic_msgs geometry_msgs nav_msgs std_msgs)
include(../python_interfaces.cmake)
