"""Missions: lists of steps from a YAML file, which the executive runs one task at a time."""
