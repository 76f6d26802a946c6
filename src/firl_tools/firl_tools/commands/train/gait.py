"""`firl train gait`."""

import argparse

from firl_learn.envs.gait import gait_recipe
from firl_tools.commands.train.common import run_training, training_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    training_arguments(parser, "gait", 3_000_000)


def run(args: argparse.Namespace) -> int:
    """Train the gait, and export it."""
    return run_training(args, "gait", gait_recipe)
