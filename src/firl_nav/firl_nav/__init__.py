"""What the robot is doing: one executive, and the behaviours that it runs."""
