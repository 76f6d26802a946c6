"""Finding the velocities that the robot can hold, online and from logs."""
