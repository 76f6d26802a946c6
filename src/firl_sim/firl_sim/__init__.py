"""The simulated Spot: its model, worlds, gait and sensors."""
