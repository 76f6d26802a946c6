"""Learning where and how crossings fail: the ensemble that chooses, and the planner's hazard."""
