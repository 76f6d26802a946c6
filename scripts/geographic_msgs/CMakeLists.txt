cmake_minimum_required(VERSION 3.19)
project(geographic_msgs)

set(dependencies geometry_msgs)
include(../python_interfaces.cmake)
