"""The planner's optimality and speed."""
