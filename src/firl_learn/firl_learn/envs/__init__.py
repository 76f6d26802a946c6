"""The environments that the trainer acts in."""
