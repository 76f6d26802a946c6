"""Remembering what the robot sees at a place, and walking back to it."""
