"""What the commands that use the policy trainer share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from firl_geometry.errors import InputError
from firl_learn.experiments.evaluation import EPISODES, MAX_EPISODES
from firl_learn.experiments.results import MAX_SEED, MAX_STEPS
from firl_learn.runners.training_run import Recipe, train
from firl_tools.progress import progress_bar


def training_arguments(parser: argparse.ArgumentParser, name: str, steps: int) -> None:
    """Add the options. The defaults rebuild the shipped model."""
    parser.add_argument("--steps", type=int, default=steps, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", type=Path, default=Path("runs") / name, help="a checkpoint here is resumed"
    )
    device_argument(parser)


def device_argument(parser: argparse.ArgumentParser) -> None:
    """Add --device."""
    parser.add_argument(
        "--device", default="cpu", help="torch's name for where the networks are; default: cpu"
    )


def settings_argument(parser: argparse.ArgumentParser, example: str) -> None:
    """Add --set."""
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help=f"as in {example}"
    )


def episodes_argument(parser: argparse.ArgumentParser) -> None:
    """Add --episodes."""

    def episodes(text: str) -> int:
        if not 1 <= int(text) <= MAX_EPISODES:
            raise argparse.ArgumentTypeError(f"must be from 1 to {MAX_EPISODES}")
        return int(text)

    parser.add_argument(
        "--episodes", type=episodes, default=EPISODES, help="on each ground; default: %(default)s"
    )


def run_training(args: argparse.Namespace, name: str, recipe: Callable[[int, str], Recipe]) -> int:
    """Train with a progress bar, and say where the model is."""
    if not (1 <= args.steps < MAX_STEPS and 0 <= args.seed < MAX_SEED):
        raise InputError(
            f"--steps must be from 1 to {MAX_STEPS - 1}, and --seed from 0 to {MAX_SEED - 1}"
        )
    command = f"firl train {name} --steps {args.steps} --seed {args.seed}"
    with progress_bar(f"training the {name}", args.steps) as show:
        model = train(recipe(args.seed, command), args.steps, args.out, show, args.device)
    print(f"wrote {model}")
    return 0
