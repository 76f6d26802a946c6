"""Writing and reading bags, with no ROS."""
