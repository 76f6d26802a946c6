"""`firl bench robots`."""

import argparse
from functools import partial
from pathlib import Path

from firl_bench.robots.animation import animate
from firl_bench.robots.buildings import buildings, controllers
from firl_bench.robots.geometries import clipped, unclipped
from firl_bench.robots.refusals import refusals
from firl_bench.robots.walks import ROBOTS
from firl_bench.trial_log import TrialLog, log_arguments
from firl_geometry.errors import InputError
from firl_tools.options.robot import robot_overrides
from firl_tools.options.seeds import seed_arguments, seeds_of

PARTS = ("clipped", "unclipped", "buildings", "refusals", "controllers")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--robot-files", metavar="DIR", help="with the robots' models and weights")
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument(
        "--robots", nargs="+", default=ROBOTS, metavar="NAME|FILE", help="in buildings and refusals"
    )
    parser.add_argument("--buildings", type=int, default=50, help="how many; default: %(default)s")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--animate", type=Path, metavar="GIF", help="only film two geometries")
    seed_arguments(parser, 10)
    log_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table for each part."""
    seeds = seeds_of(args)
    if not 1 <= args.buildings <= 10_000:
        raise InputError("--buildings must be from 1 to 10000")
    sites = range(seeds[0], seeds[0] + args.buildings)
    log = TrialLog(args.log)
    settings = [*args.set, *robot_overrides(args)]
    if args.animate:
        if args.animate.suffix.lower() != ".gif":
            raise InputError(f"--animate {args.animate}: the name must end in .gif")
        animate(args.animate, seeds[0], settings)
        return 0
    parts = {
        "clipped": partial(clipped, log, seeds, settings),
        "unclipped": partial(unclipped, log, seeds, settings),
        "buildings": partial(buildings, log, sites, settings, args.robots),
        "refusals": partial(refusals, log, seeds, settings, args.robots),
        "controllers": partial(controllers, log, sites, settings),
    }
    for name in args.part:
        print(f"## {name}\n\n{parts[name]()}\n", flush=True)
    return 0
