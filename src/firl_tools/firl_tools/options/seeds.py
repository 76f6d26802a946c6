"""Seeds, and the spread over them, for the benchmarks that walk."""

import argparse
from collections.abc import Sequence

import numpy as np

from firl_geometry.errors import InputError


def seed_arguments(parser: argparse.ArgumentParser, count: int) -> None:
    """Add --seeds and --first-seed. Seeds below the default first one are for tuning."""
    parser.add_argument("--seeds", type=int, default=count, help="how many; default: %(default)s")
    parser.add_argument("--first-seed", type=int, default=1000, help="default: %(default)s")


def seeds_of(args: argparse.Namespace) -> range:
    """The seeds that were asked for."""
    if not 1 <= args.seeds <= 10_000 or args.first_seed < 0:
        raise InputError("--seeds must be from 1 to 10000, and --first-seed not negative")
    return range(args.first_seed, args.first_seed + args.seeds)


def mean_and_spread(values: Sequence[float], digits: int) -> str:
    """The mean and the standard deviation."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}" if len(values) else "none"
