"""Simulated range sensors and odometry, and their errors."""
