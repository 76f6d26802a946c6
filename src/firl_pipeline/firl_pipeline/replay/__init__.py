"""The stack on a recording, with no ROS."""
