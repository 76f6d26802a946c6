"""A Spot on this computer, which the unmodified SDK takes for a real one."""
