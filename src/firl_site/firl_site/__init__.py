"""All the ground that the robot has seen, on every storey, and routes over it."""
