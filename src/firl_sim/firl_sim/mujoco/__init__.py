"""The robot and its world in MuJoCo."""
