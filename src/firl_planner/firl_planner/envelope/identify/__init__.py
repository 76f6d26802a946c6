"""Envelope identification from a log: steady samples, the boundary that they show, its shape."""
