"""The whole stack on the simulated Spot."""
