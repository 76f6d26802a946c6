"""The operator's side: the heartbeat, the terminal, and sweeps."""
