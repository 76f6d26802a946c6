"""A real site as a world: a scan or a MAP.npz, and where on it the robot starts."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_sim.collision.rays import CENTRE, HALF, NO_BOXES
from firl_sim.worlds.heightfield import HeightField, height_field_at
from firl_sim.worlds.upper_storeys import upper_boxes
from firl_site.building.from_scan import survey_scan
from firl_terrain.scans.load import SCAN_SUFFIXES, ScanOptions, load_map, naming_scan

SITE_SUFFIXES = (".npz", *SCAN_SUFFIXES)
ORIGIN_STEP = 100.0  # m; the odometry's origin is the start, rounded to this
WIDEST_HOLE = 0.1  # m; narrower gaps in a scan are the scanner's, and not the ground's
PIT_DEPTH = 1.0  # m below the lowest ground, wherever the scan has none
_FEET = np.array([[0, 0], [0.3, 0.17], [0.3, -0.17], [-0.3, 0.17], [-0.3, -0.17]])
_STANCE_SPREAD = 0.45  # m between the highest and the lowest foot


def read_site(
    path: Path, start: Sequence[float] | None, start_z: float | None
) -> tuple[HeightField, Array, Array]:
    """The lowest ground and a table of the boxes above it, both less the third: an origin (x, y, z)
    that keeps survey coordinates small. Without `start_z` the robot starts on the lowest ground.
    """
    terrain = load_map(path, RobotConfig(), ScanOptions())
    west, east, south, north = terrain.extent
    covers = f"it covers x {west:.2f} to {east:.2f} and y {south:.2f} to {north:.2f}"
    if not terrain.known.any():
        raise InputError(f"world {path}: it holds no ground")
    if start is None:
        raise InputError(f"world {path}: say where the robot starts (--start X Y YAW); {covers}")
    heights = np.pad(_patched(terrain), 1, constant_values=np.nan)
    x, y = (terrain.origin - terrain.resolution).tolist()
    relief = HeightField(heights, x, y, terrain.resolution)
    if start_z is None:
        stance = np.array([height_field_at(relief, *foot) for foot in feet_at(start).tolist()])
        require_even(path, start, stance, covers)
        start_z = float(stance[0])
    place = np.array([*start[:2], start_z])
    origin = ORIGIN_STEP * np.round(place / ORIGIN_STEP) + 0.0
    boxes = NO_BOXES
    if path.suffix.lower() in SCAN_SUFFIXES:
        columns = survey_scan(path, ScanOptions(), RobotConfig().height, lambda _: None)[0]
        with naming_scan(path, ScanOptions()):
            boxes = upper_boxes(columns, relief, place)
        boxes[:, CENTRE:HALF] -= origin
    heights = np.nan_to_num(heights, nan=np.nanmin(heights) - PIT_DEPTH) - np.float32(origin[2])
    relief = HeightField(heights, x - float(origin[0]), y - float(origin[1]), terrain.resolution)
    return relief, boxes, origin


def _patched(terrain: TerrainMap) -> Array:
    """The heights, with each narrow hole at the level of its nearest rim."""
    side = math.floor(WIDEST_HOLE / terrain.resolution + 1e-6) + 1
    holes = ndimage.binary_closing(terrain.known, np.ones((side, side))) & ~terrain.known
    nearest = ndimage.distance_transform_edt(
        ~terrain.known, return_distances=False, return_indices=True
    )
    return np.where(holes, terrain.height[tuple(nearest)], terrain.height)


def require_even(path: Path, start: Sequence[float], heights: Array, advice: str) -> None:
    """Refuse a start at which the robot could not stand, given the heights under `feet_at` it."""
    if not (np.isfinite(heights).all() and np.ptp(heights) <= _STANCE_SPREAD):
        where = f"({start[0]:.2f}, {start[1]:.2f})"
        raise InputError(f"world {path}: no even ground under the feet at {where}; {advice}")


def feet_at(start: Sequence[float]) -> Array:
    """The x and y of the body's centre, and then of its four feet."""
    x, y, yaw = start
    cos = math.cos(yaw)
    sin = math.sin(yaw)
    return np.asarray(_FEET @ np.array([[cos, sin], [-sin, cos]]) + (x, y))
