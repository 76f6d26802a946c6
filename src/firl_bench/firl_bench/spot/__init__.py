"""The real robot's nodes, on the mock."""
