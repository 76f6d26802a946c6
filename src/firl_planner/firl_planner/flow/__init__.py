"""First guesses at a geodesic: from the trained flow, or from no model."""
