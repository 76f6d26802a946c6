"""`firl bench planner`: how good the planner's paths are, and how fast it finds them."""

import argparse
import importlib
import os
from pathlib import Path

from firl_geometry.errors import InputError

PARTS = ("tables", "wind", "lattice", "barn", "maps")


def reference_argument(parser: argparse.ArgumentParser) -> None:
    """Add --reference."""
    folder = Path(os.environ.get("FIRL_SHARED") or "../shared") / "reference"
    parser.add_argument("--reference", type=Path, default=folder, metavar="DIR", help="the tables")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("--part", choices=PARTS, help="default: all")
    reference_argument(parser)
    add("--barn", type=Path, metavar="BARN.npz", help="the worlds; default: in ../shared/data/barn")
    add("--maps", type=int, default=200, metavar="N", help="how many random maps")
    add("--seed", type=int, default=0, metavar="N", help="of the first random map")


def run(args: argparse.Namespace) -> int:
    """Print each part's tables, in Markdown."""
    if args.maps < 1 or args.seed < 0:
        raise InputError("--maps must be at least 1, and --seed at least 0")
    for part in [args.part] if args.part else PARTS:
        print(f"\n## {part}\n", flush=True)
        importlib.import_module(f"firl_bench.planner.{part}").run(args)
    return 0
