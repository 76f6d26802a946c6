"""Any robot with an MJCF and a velocity policy, which a file describes."""
