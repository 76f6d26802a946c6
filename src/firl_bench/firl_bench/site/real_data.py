"""Other people's data: a modelled garage, a real GraphNav map, and a real pair of scans."""

import itertools
import math
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core.limits import limits_envelope
from firl_geometry import polyline
from firl_pipeline.config import FirlConfig
from firl_site.building.from_mesh import survey_mesh
from firl_site.checks import load_site
from firl_site.localisation.matching import Reference, Scan, match
from firl_site.localisation.site_cloud import SiteCloud
from firl_site.site_planner import SitePlanner
from firl_site.survey import Survey
from firl_terrain.scans.load import ScanOptions, checked_mesh
from firl_terrain.scans.readers import read_scan
from firl_terrain.scans.scan import EVERYTHING
from firl_tools.cli import main

GARAGE_COLUMNS = (
    "Area",
    "To stand on, m²",
    "Build, s",
    "File, MB",
    "Plan, s",
    "Path, m",
    "Peak, MB",
)
_ENDS = np.array([[2.0, 0.0, 0.0], [18.0, 0.0, 0.0]])  # on the lowest deck, and on the highest
_REPEATS = 3


def garage(config: FirlConfig, data: Path, area: float) -> list[str]:
    """A row of `GARAGE_COLUMNS`, for the garage stretched to `area` times its own. CPU times."""
    scale = np.array([math.sqrt(area)] * 2 + [1.0])
    scan = read_scan(data / "sites/parking_garage/parking_garage.dae")
    triangles = checked_mesh(scan, ScanOptions()) * scale
    with TemporaryDirectory() as scratch:
        began = time.process_time()
        parts = survey_mesh(triangles, EVERYTHING, config.robot.height, lambda _: None)
        Survey.of(*parts, config.cost, config).save(Path(scratch))
        built = time.process_time() - began
        del parts
        survey = Survey.load(Path(scratch))
        planner = _planner(config, survey)
        start, goal = _ENDS * scale
        top = survey.storeys()[-1]
        times = []
        for _ in range(_REPEATS):
            began = time.process_time()
            plan = planner.plan(start, goal, 0.0, top)
            times.append(time.process_time() - began)
        size = sum(file.stat().st_size for file in Path(scratch).iterdir())
    length = polyline.length(plan.poses)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    figures = len(survey.ground[0]) / 25, built, size / 1e6, np.median(times), length, peak
    return [f"× {area:g}", *(f"{x:.2f}" if x < 10 else f"{x:.0f}" for x in figures)]


def graph_nav(config: FirlConfig, data: Path) -> str:
    """Import the map, and plan both ways between its two furthest waypoints."""
    with TemporaryDirectory() as scratch:
        walk = data / "sites/spot_sdk_blueprint/blueprint_example.walk"
        main(["site", "build", str(walk), "--out", scratch])
        survey, annotations = load_site(Path(scratch), config.robot)
        pairs = itertools.combinations(annotations.places.values(), 2)
        ends = max(pairs, key=lambda pair: math.dist(pair[0].pose[:2], pair[1].pose[:2]))
        planner = _planner(config, survey)
        plans = [planner.plan(a.pose, b.pose, a.z, b.z) for a, b in (ends, ends[::-1])]
    lengths = (polyline.length(plan.poses) for plan in plans)
    return "GraphNav: paths of {:.1f} m and {:.1f} m join its furthest waypoints".format(*lengths)


def scan_pair_error(data: Path) -> tuple[float, float]:
    """Metres and radians from the reference transform, with the identity as the first guess."""
    source, target = (
        read_scan(data / f"scan_pair/{name}.ply").points for name in ("source", "target")
    )
    known = np.loadtxt(data / "scan_pair/T_target_source.txt")
    patch = SiteCloud.of(target[target.any(axis=1)]).within(np.zeros(3), 100, (-100, 100))
    scan = Scan.of(source[source.any(axis=1)], np.zeros(3), -1.0)
    found = match(scan, Reference(patch), np.zeros(4), np.eye(4))
    turn = Rotation.from_rotvec([*found.tilt, 0]) * Rotation.from_euler("z", found.pose[3])
    apart = (turn.inv() * Rotation.from_matrix(known[:3, :3])).magnitude()
    return math.dist(found.pose[:3], known[:3, 3]), float(apart)


def _planner(config: FirlConfig, survey: Survey) -> SitePlanner:
    envelope = limits_envelope(config.robot.limits)
    return SitePlanner(config.planner, config.cost, config, envelope, survey)
