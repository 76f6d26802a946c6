"""The trainer, its critics and its networks."""
