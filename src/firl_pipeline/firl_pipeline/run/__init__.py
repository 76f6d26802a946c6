"""What a run keeps: its bag, log, trace and summary."""
