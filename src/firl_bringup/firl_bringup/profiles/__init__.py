"""The settings that each kind of graph starts from."""
