"""The map, and the stack under imperfect sensing."""
