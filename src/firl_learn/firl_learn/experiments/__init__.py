"""Comparing methods over tasks and seeds."""
