"""The library for other bodies."""
