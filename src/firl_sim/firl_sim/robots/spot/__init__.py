"""The simulated Spot's gait and description."""
