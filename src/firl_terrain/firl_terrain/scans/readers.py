"""One reader for each format. A reader's library is imported when a file needs it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from firl_core.io.files import require_file
from firl_geometry.errors import InputError
from firl_terrain.scans.frame import UNITS
from firl_terrain.scans.pcd_ply import read_pcd_or_ply
from firl_terrain.scans.scan import MAX_SCAN_BYTES, Scan, require_point_count
from firl_terrain.scans.xyz import read_xyz

# GeoTIFF's key for the unit of projected coordinates, and its EPSG codes, in m.
_LINEAR_UNITS_KEY = 3076
_EPSG_UNITS = {9001: UNITS["m"], 9002: UNITS["ft"], 9003: UNITS["us-ft"]}
_WKT_UNIT = re.compile(r'UNIT\["[^"]*(?:met|f[oe]+t)[^"]*",\s*([\d.]+)', re.IGNORECASE)


def read_scan(path: Path) -> Scan:
    """The file's points and faces, with all the precision that it holds.

    The name's suffix gives the format. Under any other name a PCD or PLY file is recognised.
    """
    require_file(path, "scan", MAX_SCAN_BYTES)
    suffix = path.suffix.lower()
    try:
        scan = READERS.get(suffix, read_pcd_or_ply)(path)
        require_point_count(len(scan.points))
    except InputError as error:
        raise InputError(f"scan {path}: {error}") from None
    except ModuleNotFoundError as error:
        raise InputError(f"scan {path}: reading it needs `pip install {error.name}`") from None
    except MemoryError:
        raise
    except Exception as error:  # the libraries fail on a damaged file in ways of their own
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(f"scan {path}: not a readable {suffix} file ({cause:.100})") from None
    if scan.faces is not None and not 0 <= scan.faces.min() <= scan.faces.max() < len(scan.points):
        raise InputError(f"scan {path}: a face names a vertex that is not there")
    return scan


def _read_las(path: Path) -> Scan:
    import laspy

    with laspy.open(path) as file:
        declared = file.header.point_count
        require_point_count(declared)
        cloud = file.read()
    if len(cloud.points) != declared:
        raise InputError(f"it declares {declared:,} points, but holds {len(cloud.points):,}")
    return Scan(cloud.xyz[np.asarray(cloud.withheld) == 0], unit=_las_unit(cloud.header))


def _las_unit(header: Any) -> float | None:
    """The unit of the file's coordinate system in metres, if it names one."""
    for record in [*header.vlrs, *(header.evlrs or ())]:
        if units := _WKT_UNIT.findall(getattr(record, "string", "")):
            return float(units[-1])
        for key in getattr(record, "geo_keys", ()):
            if key.id == _LINEAR_UNITS_KEY:
                return _EPSG_UNITS.get(key.value_offset)
    return None


def _read_e57(path: Path) -> Scan:
    """Every station, each moved by its own pose."""
    import pye57

    with pye57.E57(str(path)) as file:
        stations = range(file.scan_count)
        require_point_count(sum(file.get_header(k).point_count for k in stations))
        scans = [file.read_scan(k, ignore_missing_fields=True) for k in stations]
    clouds = [np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"]) for scan in scans]
    return Scan(np.concatenate(clouds))


def _read_obj_or_stl(path: Path) -> Scan:
    import trimesh

    scene = trimesh.load_scene(path, process=False, skip_materials=True)
    parts: list[Any] = [part for part in scene.dump() if not part.is_empty]
    meshes = [part.triangles for part in parts if len(getattr(part, "faces", ()))]
    if meshes or not parts:
        return Scan(*_join(meshes))
    return Scan(np.concatenate([part.vertices for part in parts]))


def _read_dae(path: Path) -> Scan:
    import collada

    document = collada.Collada(str(path))
    meshes = []
    for geometry in document.scene.objects("geometry"):
        for part in geometry.primitives():
            if isinstance(part, collada.lineset.BoundLineSet) or not len(part):
                continue
            triangles = part.triangleset() if hasattr(part, "triangleset") else part
            mirrored = np.linalg.det(geometry.matrix) < 0
            meshes.append(triangles.vertex[triangles.vertex_index][:, :: -1 if mirrored else 1])
    asset = document.assetInfo
    return Scan(*_join(meshes), asset.unitmeter, asset.upaxis[0].lower())


def _join(meshes: list[Any]) -> tuple[Any, Any]:
    """The vertices and faces of several arrays of triangles, each (m, 3, 3)."""
    if not meshes:
        raise InputError("it holds no faces, or is cut short")
    vertices = np.concatenate(meshes).reshape(-1, 3)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


READERS: dict[str, Callable[[Path], Scan]] = {
    **dict.fromkeys((".pcd", ".ply"), read_pcd_or_ply),
    **dict.fromkeys((".las", ".laz"), _read_las),
    ".e57": _read_e57,
    **dict.fromkeys((".xyz", ".pts", ".asc", ".txt", ".csv"), read_xyz),
    **dict.fromkeys((".obj", ".stl"), _read_obj_or_stl),
    ".dae": _read_dae,
}
