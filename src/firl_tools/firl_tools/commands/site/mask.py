"""`firl site mask`."""

import argparse
import math
from pathlib import Path

import numpy as np

from firl_core.io.site_file import add_annotations, read_annotations
from firl_core.site import Annotations
from firl_geometry.errors import InputError
from firl_pipeline.config import load_config
from firl_site.building.from_nav2 import OCCUPIED, mask_zones, read_grid
from firl_site.checks import zone_problem
from firl_site.survey import Survey
from firl_tools.options.run import config_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("site", type=Path, metavar="SITE")
    add("mask", type=Path, metavar="MASK.yaml", help="a mask of Nav2's keep-out or speed filter")
    add("--type", choices=("keep_out", "speed"), required=True)
    add("--z", type=float, help="the storey's height; default: every storey")
    add("--name", help="of its zones; default: the file's")
    add("--base", type=float, default=100.0, help="a limit is base + multiplier × value; 100")
    add("--multiplier", type=float, default=-1.0, help="default: -1")
    add("--absolute", action="store_true", help="that is m/s, and not % of robot.limits.forward")
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Add the mask's zones to site.yaml."""
    name = args.name or args.mask.stem
    if any(zone.name.lower() == name.lower() for zone in read_annotations(args.site).zones):
        raise InputError(f"{args.site} has a zone {name!r} already; give another --name")
    if not math.isfinite(args.base + args.multiplier + (args.z or 0)):
        raise InputError("--z, --base and --multiplier must be finite")
    limits = None
    if args.type == "speed":
        unit = 1 if args.absolute else load_config(args.config, args.set).robot.limits.forward / 100
        limits = (unit * (args.base + args.multiplier * np.arange(OCCUPIED + 1))).round(3)
    zones = mask_zones(read_grid(args.mask), name, args.z, limits)
    if not zones:
        raise InputError(f"mask {args.mask}: it marks no cell")
    if problem := zone_problem(Survey.load(args.site), zones[0]):
        raise InputError(f"--z: {problem}")
    add_annotations(args.site, Annotations(zones=tuple(zones)))
    print(f"{args.site}: added {len(zones)} {args.type} zones named {name!r}")
    return 0
