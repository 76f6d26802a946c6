"""`firl terrain`: a map from a scan or a mesh."""

import argparse
from pathlib import Path

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.errors import InputError
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.scans.load import SCAN_SUFFIXES, map_scan
from firl_tools.options.outputs import check_outputs
from firl_tools.options.scan import FORMATS, read_scan_options, scan_arguments
from firl_tools.progress import progress_bar


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("cloud", type=Path, metavar="SCAN", help=FORMATS)
    parser.add_argument("--out", type=Path, required=True, metavar="MAP.npz")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    scan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Write the map, and say what it covers."""
    options = read_scan_options(args)
    check_outputs([args.cloud], args.out, args.plot)
    if args.out.suffix.lower() in SCAN_SUFFIXES:
        raise InputError(f"--out {args.out}: that is a cloud's name, and the map is a .npz file")
    shared = SharedConfig()
    with progress_bar("terrain", 2) as show:
        show(0, "mapping")
        mapped = map_scan(args.cloud, shared.robot, options)
        terrain = mapped.terrain
        terrain.save(args.out)
        if args.plot:
            show(1, "plotting")
            _plot(args.plot, terrain, shared)
    west, east, south, north = terrain.extent
    print(
        f"{args.out}: {terrain.known.sum() * args.resolution**2:.1f} m² of ground in cells of "
        f"{args.resolution:g} m; x {west:.2f} to {east:.2f}, y {south:.2f} to {north:.2f}"
    )
    if mapped.strays:
        print(f"stray points or faces left out, far from all others: {mapped.strays:,}")
    return 0


def _plot(path: Path, terrain: TerrainMap, shared: SharedConfig) -> None:
    from firl_tools.plots.terrain import save_terrain  # matplotlib is slow to import

    field = CostMapper(CostConfig(), shared).build(terrain, limits_envelope(shared.robot.limits))
    save_terrain(path, terrain, field, shared.robot)
