"""Spot through its own SDK."""
