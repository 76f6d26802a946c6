"""The search over a lattice on SE(2)."""
