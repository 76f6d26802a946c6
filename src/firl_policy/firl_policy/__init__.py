"""From a path to a safe command: the CVaR policy, the follower and the guard."""
