"""Spot in Gazebo."""
