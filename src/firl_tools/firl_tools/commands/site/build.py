"""`firl site build`."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from firl_bags.reader import open_bag
from firl_core.io.files import atomic_write, read_yaml
from firl_core.io.site_file import SITE_FILE, add_annotations, read_annotations
from firl_core.site import Annotations, to_site
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.replay.source import Source
from firl_pipeline.replay.walk_recorder import bag_keyframes
from firl_site import checks
from firl_site.building.from_mesh import survey_mesh
from firl_site.building.from_nav2 import read_grid, survey_grid
from firl_site.building.from_scan import survey_scan
from firl_site.building.from_walk import survey_walk
from firl_site.building.loops import close_loops, levelled
from firl_site.building.places import standing_places
from firl_site.columns import RESOLUTION, Columns
from firl_site.localisation.site_cloud import SiteCloud
from firl_site.survey import SURVEY_FILE, Survey
from firl_terrain.scans.load import (
    SCAN_SUFFIXES,
    ScanOptions,
)
from firl_terrain.scans.scan import EVERYTHING
from firl_tools.commands.site.show import describe
from firl_tools.options.bag import bag_arguments, printable, read_choices
from firl_tools.options.run import config_arguments
from firl_tools.options.scan import FORMATS, read_scan_options, scan_arguments
from firl_tools.progress import progress_bar

_Watch = Callable[[float], None]
_BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")
_NEW_FILE = """\
# Poses are [x, y, yaw] in metres and radians. z is the ground's height, which picks the storey.
#   places:
#     dock: {pose: [0, 0, 0], z: 0}
#   zones:  # keep_out; speed with limit; one_way with heading; drift with velocity
#     - {name: pit, type: keep_out, polygon: [[2, 0], [3, 0], [3, 1], [2, 1]], z: 0}
"""


@dataclass
class _Measured:
    """`stood` has the name, (x, y, yaw) and height of each place that the input gives."""

    columns: Columns
    cloud: SiteCloud
    stood: list[tuple[str, Array, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    kinds = f"{FORMATS}; a bag or a run; a GraphNav or Autowalk folder; a Nav2 map; or a world"
    parser.add_argument("input", type=Path, metavar="INPUT", help=kinds)
    parser.add_argument("--out", type=Path, required=True, metavar="SITE", help="a folder")
    parser.add_argument(
        "--replace",
        action="store_true",
        help="survey a site anew; its site.yaml stays, and so does a copy of the old survey",
    )
    config_arguments(parser)
    scan_arguments(parser)
    bag_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Build all of it, and only then write, so that a failure leaves nothing behind."""
    config = load_config(args.config, args.set)
    _check(args)
    with progress_bar("building the site", 2) as show:
        measured = _measure(args, config, lambda done: show(done, "reading"))
        with _naming(args.input):
            survey = Survey.of(
                measured.columns,
                measured.cloud,
                config.cost,
                config,
                lambda done: show(1 + done, "finding where the robot fits"),
            )
    places, left_out = standing_places(survey, config.robot, measured.stood)
    if left_out:
        measured.notes.append(
            f"the body does not fit at these, so no places: {', '.join(left_out)}"
        )
    if not (args.out / SITE_FILE).exists():
        with atomic_write(args.out / SITE_FILE) as scratch:
            scratch.write_text(_NEW_FILE)
    is_new = not (args.out / SURVEY_FILE).exists()
    survey.save(args.out)
    if is_new and places:
        add_annotations(args.out, Annotations(places))
    annotations = read_annotations(args.out)
    if not is_new and measured.stood and annotations != Annotations():
        measured.notes.append("a new walk has a frame of its own: check every place and zone in it")
    try:
        checks.check_annotations(survey, annotations, config.robot, args.out)
    except InputError as error:
        measured.notes.append(f"this must be mended before the site is used: {error}")
    print(printable(describe(args.out, survey, annotations)))
    for note in measured.notes:
        print(printable(note))
    return 0


def _check(args: argparse.Namespace) -> None:
    out = args.out
    if not args.input.exists():
        raise InputError(f"{args.input}: no such file or folder")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give a folder as --out")
    if (out / SURVEY_FILE).exists() and not args.replace:
        raise InputError(f"{out} holds a site already; give another --out, or --replace")
    if (out / SITE_FILE).exists():
        read_annotations(out)
    options = read_scan_options(args)
    if options.resolution != RESOLUTION:
        raise InputError(f"--resolution: a site's cells are always {RESOLUTION} m")
    if options != ScanOptions() and args.input.suffix.lower() not in SCAN_SUFFIXES:
        raise InputError(f"{args.input}: the options for reading a scan do not apply to it")


def _measure(args: argparse.Namespace, config: FirlConfig, watch: _Watch) -> _Measured:
    path: Path = args.input
    suffix = path.suffix.lower()
    if (path / "graph").is_file() or (path.name == "graph" and path.is_file()):
        return _from_graph(path if path.is_dir() else path.parent, config, watch)
    if path.name == "metadata.yaml":
        args.input = path.parent
    if args.input.is_dir() or suffix in _BAG_SUFFIXES:
        return _from_bag(args, watch)
    if suffix in (".yaml", ".yml"):
        if isinstance(written := read_yaml(path, "map"), dict) and "goal" in written:
            return _from_world(path, config, watch)
        grid = read_grid(path)
        with _naming(path):
            return _Measured(*survey_grid(grid))
    if suffix not in SCAN_SUFFIXES:
        kinds = f"a scan or a mesh ({FORMATS}), a bag, a run, a GraphNav map or a Nav2 map's YAML"
        raise InputError(f"{path}: a site is built from {kinds}")
    return _Measured(*survey_scan(path, read_scan_options(args), config.robot.height, watch))


def _from_bag(args: argparse.Namespace, watch: _Watch) -> _Measured:
    with open_bag(args.input) as bag:
        source = Source.of(bag, read_choices(args), args.config, args.set, args.twist)
        keyframes, cut = bag_keyframes(source, watch)
        first = next(source.feed().states())[1]
        notes = [*bag.damage, *filter(None, [cut])]
    offsets, closures, _ = close_loops(keyframes)
    offsets = levelled(keyframes, offsets)
    with _naming(args.input):
        parts = survey_walk(keyframes, offsets, source.config.robot, lambda _: None)
    notes.append(f"a walk of {keyframes[-1].walked:.0f} m; {closures} matches closed its loops")
    return _Measured(*parts, [("start", first.pose, keyframes[0].ground)], notes)


def _from_world(path: Path, config: FirlConfig, watch: _Watch) -> _Measured:
    from firl_sim.worlds.mesh import world_triangles  # a robot's computer has no simulator
    from firl_sim.worlds.world import load_world

    triangles = world_triangles(load_world(str(path)))
    with _naming(path):
        return _Measured(*survey_mesh(triangles, EVERYTHING, config.robot.height, watch))


def _from_graph(folder: Path, config: FirlConfig, watch: _Watch) -> _Measured:
    from firl_spot.sdk.graph_nav import read_graph  # needs the `spot` extra

    waypoints, problems = read_graph(folder, config, watch)
    keyframes = [waypoint.keyframe for waypoint in waypoints]
    offsets = levelled(keyframes, np.array([waypoint.offset for waypoint in waypoints]))
    stood = [
        (name, to_site(offset, pose) + [0, 0, offset[3]], keyframe.ground + offset[2])
        for (name, pose, _, keyframe), offset in zip(waypoints, offsets)
    ]
    with _naming(folder):
        parts = survey_walk(keyframes, offsets, config.robot, lambda _: None)
    return _Measured(*parts, stood, [f"left out: {problem}" for problem in problems])


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
