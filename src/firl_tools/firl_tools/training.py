"""What `firl train gait` and `firl train policy` share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from firl_geometry.errors import InputError
from firl_learn.training_run import Recipe, train
from firl_tools.progress import progress_bar


def training_arguments(parser: argparse.ArgumentParser, name: str, steps: int) -> None:
    """Add the options. The defaults rebuild the shipped model."""
    parser.add_argument("--steps", type=int, default=steps, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", type=Path, default=Path("runs") / name, help="a checkpoint here is resumed"
    )


def run_training(args: argparse.Namespace, name: str, recipe: Callable[[int, str], Recipe]) -> int:
    """Train with a progress bar, and say where the model is."""
    if args.steps < 1 or not 0 <= args.seed < 10**6:
        raise InputError("--steps must be positive, and --seed between 0 and 999999")
    command = f"firl train {name} --steps {args.steps} --seed {args.seed}"
    with progress_bar(f"training the {name}", args.steps) as show:
        model = train(recipe(args.seed, command), args.steps, args.out, show)
    print(f"wrote {model}")
    return 0
