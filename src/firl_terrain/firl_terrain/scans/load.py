"""From a file to a map: read it, bring it to metres with z up, check that it looks so, map it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_terrain.scans.cloud_map import map_cloud
from firl_terrain.scans.frame import (
    FEWEST_POINTS,
    UNITS,
    UP_AXES,
    Patches,
    lies_on_its_side,
    require_precision,
)
from firl_terrain.scans.mesh_map import map_mesh
from firl_terrain.scans.readers import READERS, read_scan
from firl_terrain.scans.scan import EVERYTHING, Crop, Scan, TooWideError
from firl_terrain.scans.strays import find_dust, near_the_rest, stray_faces

SCAN_SUFFIXES = tuple(READERS)
# Points further apart than this are not a scan of ground in metres, m.
MAX_SPACING = 0.45
# Nor is a scan that is smaller than this, m.
MIN_EXTENT = 0.05


@dataclass(frozen=True)
class ScanOptions:
    """How to read a scan. Where `units` or `up` is None, the file's word is taken and checked."""

    resolution: float = 0.05
    crop: Crop = EVERYTHING  # in the map's frame
    units: str | None = None
    up: str | None = None
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m, added last


@dataclass(frozen=True)
class MappedScan:
    """A map, and how many stray points or faces were left out of it."""

    terrain: TerrainMap
    strays: int = 0


def load_map(
    path: Path,
    robot: RobotConfig,
    options: ScanOptions,
    near: Array | None = None,
    reach: float = 0.0,
) -> TerrainMap:
    """The map of a scan or a mesh, or a stored MAP.npz. See `TerrainMap.load` for `near`."""
    if path.suffix.lower() in SCAN_SUFFIXES:
        return map_scan(path, robot, options).terrain
    if options != ScanOptions():
        raise InputError(f"map {path}: the options for reading a scan do not apply to a MAP.npz")
    return TerrainMap.load(path, near, reach)


def map_scan(path: Path, robot: RobotConfig, options: ScanOptions) -> MappedScan:
    """Map a scan or a mesh. One that cannot be in metres with z up is refused with the cause."""
    scan = read_scan(path)
    with naming_scan(path, options):
        if scan.faces is None:
            points, spacing, strays = checked_cloud(scan, options)
            return MappedScan(map_cloud(points, options.resolution, robot, spacing=spacing), strays)
        triangles = checked_mesh(scan, options)
        terrain = map_mesh(triangles, options.resolution, robot, options.crop)
        return MappedScan(terrain, len(scan.faces) - len(triangles))


@contextmanager
def naming_scan(path: Path, options: ScanOptions) -> Iterator[None]:
    """Put the file's name in any InputError."""
    try:
        yield
    except TooWideError as error:
        hint = "" if options.units else ". If it is in millimetres or centimetres, " + _say("units")
        raise InputError(f"scan {path}: {error}{hint}") from None
    except InputError as error:
        raise InputError(f"scan {path}: {error}") from None


def checked_cloud(scan: Scan, options: ScanOptions) -> tuple[Array, float, int]:
    """The cropped points in metres with z up, their usual spacing, and the number of strays."""
    # (0, 0, 0) is a sensor's word for no return.
    raw = scan.points[np.isfinite(scan.points).all(axis=1) & scan.points.any(axis=1)]
    if not len(raw):
        raise InputError("it has no finite point")
    is_near = near_the_rest(raw)
    points = _to_map_frame(raw, is_near, scan, options)
    patches = None
    if len(points) >= FEWEST_POINTS:
        patches = Patches.of_cloud(points[is_near])
        low, high = np.quantile(patches.centres, (0.01, 0.99), axis=0)
        _check_up(patches, high - low, scan, options)
        _check_units(patches.spacing, high - low, options)
    if options.crop != EVERYTHING:
        least, most = np.reshape(options.crop, (3, 2)).T
        points = points[((least < points) & (points < most)).all(axis=1)]
        if not len(points):
            raise InputError("it has no finite point inside the crop")
        is_near = near_the_rest(points)
        patches = Patches.of_cloud(points[is_near]) if len(points) >= FEWEST_POINTS else None
    spacing = min(patches.spacing, MAX_SPACING) if patches else 0.0
    near = points[is_near]
    kept = near[~find_dust(near, spacing)] if patches else near
    return kept, spacing, len(points) - len(kept)


def checked_mesh(scan: Scan, options: ScanOptions) -> Array:
    """The (m, 3, 3) triangles in metres with z up, without the strays."""
    assert scan.faces is not None
    faces = scan.faces[np.isfinite(scan.points)[scan.faces].all(axis=(1, 2))]
    if not len(faces):
        raise InputError("it has no face with finite corners")
    whole = Patches.of_mesh(scan.points[faces].astype(float))
    faces = faces[~stray_faces(whole.centres, whole.areas)]
    used = np.bincount(faces.ravel(), minlength=len(scan.points)) > 0
    triangles = _to_map_frame(scan.points, used, scan, options)[faces].astype(float)
    extent = np.ptp(triangles, axis=(0, 1))
    _check_up(Patches.of_mesh(triangles), extent, scan, options)
    _check_units(0.0, extent, options)
    return triangles


def _to_map_frame(points: Array, used: Array, scan: Scan, options: ScanOptions) -> Array:
    unit = UNITS[options.units] if options.units else scan.unit or 1.0
    up = options.up or scan.up
    require_precision(points[used], unit, options.resolution)
    if unit == 1 and up == "z" and not any(options.offset):
        return points
    return points @ (unit * np.array(UP_AXES[up], float).T) + options.offset


def _check_up(patches: Patches, extent: Array, scan: Scan, options: ScanOptions) -> None:
    if options.up is None and lies_on_its_side(patches, extent):
        likely = "y" if scan.up == "z" else "z"
        raise InputError(
            f"it seems to be {likely}-up: with {scan.up} up its largest surfaces stand on edge. "
            f"To turn it, {_say('up', likely)} (or {likely}-down); if it is right, --up {scan.up}"
        )


def _check_units(spacing: float, extent: Array, options: ScanOptions) -> None:
    size = f"it spans {extent[0]:.6g} × {extent[1]:.6g}"
    if options.units and extent[:2].max() < MIN_EXTENT:
        raise InputError(f"with --units {options.units} {size} m, which is too small for ground")
    if not options.units and spacing > MAX_SPACING:
        raise InputError(
            f"{size} with points {spacing:.3g} apart, too sparse for ground in metres. "
            f"If it is in millimetres or centimetres, {_say('units')}"
        )
    if extent[:2].max() < MIN_EXTENT:
        raise InputError(f"{size}, too small for metres. If those are degrees, project it to UTM")


def _say(option: str, value: str = "mm") -> str:
    other = " or cm" * (option == "units")
    return f"give `firl terrain` or `firl site build` --{option} {value}{other}"
