"""The world model, and returns to views."""
