"""`firl train policy`."""

import argparse

from firl_learn.envs.path_following import policy_recipe
from firl_tools.commands.train.common import run_training, training_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    training_arguments(parser, "policy", 1_000_000)


def run(args: argparse.Namespace) -> int:
    """Train the CVaR policy, and export it."""
    return run_training(args, "policy", policy_recipe)
