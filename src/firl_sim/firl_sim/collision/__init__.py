"""Rays, distances and contacts between the robot and its world."""
