"""Following a path: the CVaR policy, and the plain follower that it corrects."""
