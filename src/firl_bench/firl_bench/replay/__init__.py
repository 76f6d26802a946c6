"""Replay of bags."""
