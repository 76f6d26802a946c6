"""Where the robot is in a site."""
