"""All stages in one process, in lockstep, under one configuration."""
