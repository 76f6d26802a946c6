"""`firl bench bodies`: the library's solver and flow, an arm, and a mobile manipulator."""

import argparse
import importlib

from firl_bench.planner.command import reference_argument
from firl_geometry.errors import InputError

PARTS = ("se2", "arm", "drift", "mobile", "flow")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--part", choices=PARTS, help="default: all")
    reference_argument(parser)
    parser.add_argument("--queries", type=int, metavar="N", help="default: each part's own")
    parser.add_argument("--seed", type=int, default=1000, help="of the queries; default: 1000")


def run(args: argparse.Namespace) -> int:
    """Print Markdown tables. Exits with 1 if a query fails, or a figure leaves its bounds."""
    if args.seed < 0 or not (args.queries is None or 1 <= args.queries <= 100_000):
        raise InputError("--queries must be from 1 to 100000, and --seed not negative")
    passed = True
    for part in [args.part] if args.part else PARTS:
        module = "arm" if part in ("arm", "drift", "mobile") else "solver"
        tables = getattr(importlib.import_module(f"firl_bench.bodies.{module}"), f"{part}_tables")
        for scores in tables(args):
            print(scores.table, end="\n\n", flush=True)
            passed &= scores.passed
    return int(not passed)
