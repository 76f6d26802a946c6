"""`firl terrain`: a map from a PCD or PLY file."""

import argparse
import math
from pathlib import Path
from typing import cast

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.terrain_map import RESOLUTION_RANGE, TerrainMap
from firl_geometry.errors import InputError
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost import CostMapper
from firl_terrain.scan_file import read_scan
from firl_terrain.survey import EVERYTHING, Crop, survey_map
from firl_tools.outputs import check_outputs
from firl_tools.progress import progress_bar


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("cloud", type=Path, metavar="CLOUD", help="PCD or PLY, in metres, z up")
    parser.add_argument(
        "--resolution",
        type=float,
        default=TerrainConfig().resolution,
        metavar="M",
        help="side of a cell (default: %(default)s)",
    )
    parser.add_argument(
        "--crop",
        type=float,
        nargs="+",
        metavar="M",
        help="XMIN XMAX YMIN YMAX, and optionally ZMIN ZMAX to pick a storey",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="MAP.npz")
    parser.add_argument("--plot", type=Path, metavar="PNG")


def run(args: argparse.Namespace) -> int:
    """Write the map, and say what it covers."""
    _check(args)
    crop, shared = _crop(args.crop), SharedConfig()
    with progress_bar("terrain", 3) as show:
        show(0, "reading")
        points = read_scan(args.cloud)
        show(1, "mapping")
        try:
            terrain = survey_map(points, args.resolution, shared.robot, crop)
        except InputError as error:
            raise InputError(f"cloud {args.cloud}: {error}") from None
        terrain.save(args.out)
        if args.plot:
            show(2, "plotting")
            _plot(args.plot, terrain, shared)
    west, east, south, north = terrain.extent
    print(
        f"{args.out}: {terrain.known.sum() * args.resolution**2:.1f} m² of ground in cells of "
        f"{args.resolution:g} m; x {west:.2f} to {east:.2f}, y {south:.2f} to {north:.2f}"
    )
    return 0


def _check(args: argparse.Namespace) -> None:
    least, most = RESOLUTION_RANGE
    if not least <= args.resolution <= most:
        raise InputError(f"--resolution must be from {least} to {most} m (got {args.resolution})")
    check_outputs([args.cloud], args.out, args.plot)
    if args.out.suffix.lower() in (".pcd", ".ply"):
        raise InputError(f"--out {args.out}: that is a cloud's name, and the map is a .npz file")


def _crop(numbers: list[float] | None) -> Crop:
    if numbers is None:
        return EVERYTHING
    if len(numbers) not in (4, 6):
        raise InputError("--crop takes XMIN XMAX YMIN YMAX, and optionally ZMIN ZMAX")
    if not all(low < high for low, high in zip(numbers[::2], numbers[1::2], strict=True)):
        raise InputError("--crop XMIN XMAX YMIN YMAX: each minimum must be below its maximum")
    return cast(Crop, (*numbers, -math.inf, math.inf)[:6])


def _plot(path: Path, terrain: TerrainMap, shared: SharedConfig) -> None:
    from firl_tools.plots.terrain import save_terrain  # matplotlib is slow to import

    field = CostMapper(CostConfig(), shared).build(terrain, limits_envelope(shared.robot.limits))
    save_terrain(path, terrain, field, shared.robot)
