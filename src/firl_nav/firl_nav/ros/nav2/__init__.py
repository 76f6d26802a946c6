"""What the clients of Nav2 expect to find, with the types of nav2_msgs."""
