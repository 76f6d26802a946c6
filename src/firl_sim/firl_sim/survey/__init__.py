"""Measuring a described robot in simulation, for the settings that the stack needs."""
