"""Running a training: logs, checkpoints and export."""
