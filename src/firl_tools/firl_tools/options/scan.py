"""The options of the commands that read a scan or a mesh."""

import argparse
import math
from typing import cast

from firl_core.terrain_map import RESOLUTION_RANGE
from firl_geometry.errors import InputError
from firl_terrain.scans.frame import UNITS, UP_AXES
from firl_terrain.scans.load import ScanOptions
from firl_terrain.scans.scan import EVERYTHING, Crop

FORMATS = "PCD, PLY, LAS, LAZ, E57, XYZ, OBJ, STL or DAE"


def scan_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument_group("reading a scan").add_argument
    add(
        "--resolution",
        type=float,
        default=ScanOptions.resolution,
        metavar="M",
        help="side of a cell (default: %(default)s)",
    )
    add(
        "--crop",
        type=float,
        nargs="+",
        metavar="M",
        help="XMIN XMAX YMIN YMAX, and optionally ZMIN ZMAX to pick a storey",
    )
    add("--units", choices=UNITS, type=str.lower, help="default: the file's own, or m")
    add("--up", choices=UP_AXES, type=str.lower, help="default: the file's own, or z")
    add(
        "--offset",
        type=float,
        nargs=3,
        default=ScanOptions.offset,
        metavar=("X", "Y", "Z"),
        help="m to add, for a scan that was exported with a shift",
    )


def read_scan_options(args: argparse.Namespace) -> ScanOptions:
    """Check the options."""
    least, most = RESOLUTION_RANGE
    if not least <= args.resolution <= most:
        raise InputError(f"--resolution must be from {least} to {most} m (got {args.resolution})")
    if not all(map(math.isfinite, args.offset)):
        raise InputError("--offset must be three finite numbers")
    return ScanOptions(args.resolution, _crop(args.crop), args.units, args.up, tuple(args.offset))


def _crop(numbers: list[float] | None) -> Crop:
    if numbers is None:
        return EVERYTHING
    if len(numbers) not in (4, 6):
        raise InputError("--crop takes XMIN XMAX YMIN YMAX, and optionally ZMIN ZMAX")
    if not all(low < high for low, high in zip(numbers[::2], numbers[1::2], strict=True)):
        raise InputError("--crop XMIN XMAX YMIN YMAX: each minimum must be below its maximum")
    return cast(Crop, (*numbers, -math.inf, math.inf)[:6])
