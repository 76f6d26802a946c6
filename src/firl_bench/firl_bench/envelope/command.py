"""`firl bench envelope`: fits to known truths, slope and payload, and the online estimate."""

import argparse
import importlib

from firl_geometry.errors import InputError
from firl_tools.progress import progress_bar

PARTS = ("fits", "slopes", "online")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--part", choices=PARTS, help="default: all")
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    parser.add_argument("--seed", type=int, default=1000, help="the first")


def run(args: argparse.Namespace) -> int:
    """Print Markdown tables. Each part's `report(seeds)` yields their lines."""
    if not 1 <= args.seeds <= 100 or args.seed < 0:
        raise InputError("--seeds must be from 1 to 100, and --seed not negative")
    for name in [args.part] if args.part else PARTS:
        part = importlib.import_module(f"firl_bench.envelope.{name}")
        lines: list[str] = []
        with progress_bar(name, part.LINES) as show:
            for line in part.report(range(args.seed, args.seed + args.seeds)):
                lines.append(line)
                show(len(lines), "")
        print(*lines, "", sep="\n", flush=True)
    return 0
