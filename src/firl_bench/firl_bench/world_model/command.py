"""`firl bench world-model`: its encoders, its geometries, and the walking robot's returns."""

import argparse
import importlib
from pathlib import Path

from firl_geometry.errors import InputError
from firl_tools.options.seeds import seed_arguments

PARTS = {
    "encoders": "training",
    "geometries": "training",
    "returns": "walking",
    "refusals": "walking",
    "speed": "walking",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("--part", choices=PARTS, help="default: all")
    add("--out", type=Path, default=Path("runs/world-model"), help="of what is trained; resumes")
    add("--trials", type=int, metavar="N", help="for each seed; default: each part's own")
    add("--train", action="append", default=[], metavar="KEY=VALUE", help="a training setting")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one of the robot's")
    seed_arguments(parser, 3)


def run(args: argparse.Namespace) -> int:
    """Print each part's tables, in Markdown."""
    if not (args.trials is None or 1 <= args.trials <= 100_000):
        raise InputError("--trials must be from 1 to 100000")
    for part in [args.part] if args.part else PARTS:
        print(f"\n## {part}\n", flush=True)
        getattr(importlib.import_module(f"firl_bench.world_model.{PARTS[part]}"), part)(args)
    return 0
