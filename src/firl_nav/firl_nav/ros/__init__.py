"""The ROS 2 servers of the planner node. Nothing else in this package knows ROS."""
