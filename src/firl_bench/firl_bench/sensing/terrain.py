"""`firl bench terrain`: accuracy of normals, speed beside Open3D, scaling, and the live load."""

import argparse
import math
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SensorConfig
from firl_sim.sensing.kinematic_sensors import PERIOD, KinematicSensors, route
from firl_sim.worlds.world import load_world
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.mapper import TerrainMapper
from firl_terrain.mapping.surface import NORMAL_RADIUS
from firl_terrain.scans.cloud_map import map_cloud
from firl_terrain.scans.readers import read_scan
from firl_tools.progress import progress_bar

RESOLUTION = 0.04
TILT = math.radians(15)
PLANE_DENSITY = 5000  # points per m²
_SHARED = SharedConfig()
_Rows = Iterator[tuple[str, str]]


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    scan = Path(os.environ.get("FIRL_SHARED") or "../shared") / "data/scans/anymal_stairs.pcd"
    parser.add_argument("--scan", type=Path, default=scan, help="default: %(default)s")
    parser.add_argument("--repeats", type=int, default=20, help="seeds, and timed runs")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--live", action="store_true", help="only the rolling map, with no Open3D")


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Times are CPU time on one thread: median (least to most)."""
    if not 1 <= args.repeats <= 1000 or args.seed < 0:
        raise InputError("--repeats must be from 1 to 1000, and --seed not negative")
    parts = [_live(args.seed, SensorConfig(kind=kind)) for kind in ("spot", "depth")]
    if not args.live:
        points = read_scan(args.scan).points
        open3d = _import_open3d()
        parts += [
            _accuracy(open3d, range(args.seed, args.seed + args.repeats)),
            _speed(open3d, points, args.repeats),
            _scaling(points, args.repeats, args.seed),
        ]
    rows = []
    with progress_bar("terrain", len(parts)) as show:
        for done, part in enumerate(parts, 1):
            rows += [f"| {name} | {figure} |" for name, figure in part]
            show(done, "")
    print("| Measure | Result |", "|---|---|", *rows, sep="\n")
    return 0


def _import_open3d() -> ModuleType:
    try:
        import open3d
    except ImportError as error:
        raise InputError(
            f"Open3D does not load ({error}); install the `bench` extra, and Debian's "
            "libusb-1.0-0, libgl1 and libegl1"
        ) from None
    open3d.utility.set_max_threads(1)
    return open3d


def _open3d_normals(open3d: ModuleType, cloud: object, search: object) -> Array:
    thinned = open3d.geometry.PointCloud.voxel_down_sample(cloud, RESOLUTION)
    thinned.estimate_normals(search)
    return np.asarray(thinned.normals)


def _open3d_cloud(open3d: ModuleType, points: Array) -> object:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))


def _accuracy(open3d: ModuleType, seeds: range) -> _Rows:
    """Errors over the whole of a 2 × 2 m plane, rim included, that tilts a random way."""
    search = open3d.geometry.KDTreeSearchParamRadius(1.3 * NORMAL_RADIUS)  # the same area
    for noise in (0.005, 0.01, 0.02):
        errors: dict[str, list[Array]] = {"FiRL": [], "Open3D": []}
        for seed in seeds:
            random = np.random.default_rng(seed)
            way = random.uniform(0, math.tau)
            grade = math.tan(TILT) * np.array([math.cos(way), math.sin(way)])
            xy = random.uniform(-1, 1, (4 * PLANE_DENSITY, 2))
            points = np.column_stack([xy, xy @ grade]) + random.normal(0, noise, (len(xy), 3))
            terrain = map_cloud(points, RESOLUTION, _SHARED.robot)
            theirs = _open3d_normals(open3d, _open3d_cloud(open3d, points), search)
            for name, normals in (("FiRL", terrain.normal[terrain.known]), ("Open3D", theirs)):
                cosine = np.abs(normals @ np.append(-grade, 1)) * math.cos(TILT)
                errors[name].append(np.degrees(np.arccos(np.minimum(cosine, 1))))
        pooled = {name: np.concatenate(found) for name, found in errors.items()}
        yield (
            f"error of normals on a 15° plane with {noise * 1000:g} mm noise: mean (95th centile)",
            "; ".join(
                f"{n} {e.mean():.2f}° ({np.percentile(e, 95):.2f}°)" for n, e in pooled.items()
            ),
        )


def _speed(open3d: ModuleType, points: Array, repeats: int) -> _Rows:
    """Open3D gets the quickest of three searches, and its cloud ready made."""
    geometry = open3d.geometry
    cloud = _open3d_cloud(open3d, points)
    searches = (
        geometry.KDTreeSearchParamKNN(25),
        geometry.KDTreeSearchParamRadius(NORMAL_RADIUS),
        geometry.KDTreeSearchParamHybrid(NORMAL_RADIUS, 30),
    )
    ours, *others = _time_in_turn(
        repeats,
        partial(map_cloud, points, RESOLUTION, _SHARED.robot),
        *(partial(_open3d_normals, open3d, cloud, search) for search in searches),
    )
    theirs = min(others, key=lambda times: float(np.median(times)))
    yield f"the scan's {len(points):,} points to a map with normals", _spread(ours)
    yield "Open3D's voxel filter and normals", _spread(theirs)
    yield "Open3D's time over FiRL's", f"{np.median(theirs) / np.median(ours):.1f}"


def _scaling(points: Array, repeats: int, seed: int) -> _Rows:
    jitter = np.random.default_rng(seed).normal(0, 0.005, (10 * len(points), 3))
    denser = (np.tile(points, (10, 1)) + jitter).astype(points.dtype)
    pitch = np.nanmax(points[:, 0]) - np.nanmin(points[:, 0])
    wider = np.concatenate([points + np.array([k * pitch, 0, 0], points.dtype) for k in range(10)])
    jobs = (partial(map_cloud, p, RESOLUTION, _SHARED.robot) for p in (points, denser, wider))
    once, dense, wide = np.median(_time_in_turn(repeats, *jobs), axis=1)
    yield "time for ten times the points, on the same ground", f"{dense / once:.1f} times"
    yield "time for ten times the points, on ten times the ground", f"{wide / once:.1f} times"


def _live(seed: int, config: SensorConfig) -> _Rows:
    """Sensors carried round the `stairs` world to map more than 15 × 10 m."""
    sensors = KinematicSensors(load_world("stairs"), seed, config)
    mapper = TerrainMapper(TerrainConfig(), _SHARED)
    cost = CostMapper(CostConfig(), _SHARED)
    knots = [(-2, -2.2, 0), (7.5, -2.2, 0), (7.5, 2.2, 0), (-2, 2.2, 0)]
    poses = route(knots, speed=1.0)
    fusing = []
    for pose in poses:
        sweep = sensors.sweep(pose)
        start = time.process_time()
        for capture in sweep:
            mapper.add_cloud(*capture)
        fusing.append(1000 * (time.process_time() - start) / PERIOD)
    envelope = limits_envelope(_SHARED.robot.limits)
    terrain = mapper.snapshot()
    (building,) = _time_in_turn(20, lambda: cost.build(mapper.snapshot(), envelope))
    area = terrain.known.sum() * terrain.resolution**2
    yield f"fusing one second of the `{config.kind}` cameras", _spread(np.array(fusing[1:]))
    yield f"snapshot and cost field, with {area:.0f} m² known", _spread(building)


def _time_in_turn(repeats: int, *jobs: Callable[[], object]) -> Array:
    """(jobs, repeats) in milliseconds. They take turns, after a round that compiles them."""
    times = np.empty((len(jobs), repeats + 1))
    for turn in range(repeats + 1):
        for k, job in enumerate(jobs):
            start = time.process_time()
            job()
            times[k, turn] = 1000 * (time.process_time() - start)
    return times[:, 1:]


def _spread(times: Array) -> str:
    return f"{np.median(times):.1f} ms ({times.min():.1f} to {times.max():.1f})"
