"""A scan's relief as STL tiles, so that Gazebo draws and collides with only those that are near."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_sim.worlds.heightfield import HeightField

TILE = 32  # cells along a side
MAX_CELLS = 400_000
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def require_small(relief: HeightField) -> None:
    """Refuse a scan that Gazebo would take minutes and gigabytes to load."""
    if relief.heights.size > MAX_CELLS:
        raise InputError(
            f"the scan has {relief.heights.size:,} cells, and Gazebo takes {MAX_CELLS:,}: crop it, "
            "make a coarser map with `firl terrain --resolution`, or use MuJoCo"
        )


def write_tiles(relief: HeightField, floor: float, folder: Path) -> Iterator[tuple[Path, Array]]:
    """Each tile's file, and its corner in the world. What the floor hides is left out."""
    rows, columns = (range(0, count - 1, TILE) for count in relief.heights.shape)
    for i, j in itertools.product(rows, columns):
        corners = _triangles(relief.heights[i : i + TILE + 1, j : j + TILE + 1], relief.cell)
        corners = corners[corners[..., 2].max(axis=1) > floor]
        if len(corners):
            facets = np.zeros(len(corners), _FACET)
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
            facets["corners"] = corners
            path = folder / f"tile_{i}_{j}.stl"
            path.write_bytes(bytes(80) + len(facets).to_bytes(4, "little") + facets.tobytes())
            yield path, np.array([relief.x + j * relief.cell, relief.y + i * relief.cell, 0.0])


def _triangles(heights: Array, cell: float) -> Array:
    """(n, 3, 3), anticlockwise from above, and split as `HeightField` says."""
    y, x = np.indices(heights.shape) * cell
    points = np.stack([x, y, heights], axis=-1)
    near, east, north, far = points[:-1, :-1], points[:-1, 1:], points[1:, :-1], points[1:, 1:]
    halves = np.stack([near, east, far], axis=-2), np.stack([near, far, north], axis=-2)
    return np.concatenate(halves).reshape(-1, 3, 3)
