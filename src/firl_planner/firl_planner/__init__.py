"""Lattice search, refinement, the flow, and envelope identification."""
