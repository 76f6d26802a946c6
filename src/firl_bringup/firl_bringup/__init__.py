"""Which nodes run in which mode, and with which parameters."""
