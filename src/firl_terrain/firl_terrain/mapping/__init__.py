"""The rolling elevation map, from clouds and odometry."""
