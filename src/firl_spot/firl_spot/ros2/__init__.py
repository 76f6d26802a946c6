"""Spot through spot_ros2."""
