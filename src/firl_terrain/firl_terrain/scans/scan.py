"""What a file holds, and the grid of cells that it is mapped on."""

import math
from dataclasses import dataclass

import numpy as np

from firl_core.terrain_map import MAX_CELLS
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

MAX_SCAN_BYTES = 2_000_000_000
MAX_SCAN_POINTS = 50_000_000
# The least and greatest x, then y, then z.
Crop = tuple[float, float, float, float, float, float]
EVERYTHING: Crop = (-math.inf, math.inf) * 3


class TooWideError(InputError):
    """The map would have more cells than the limit."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A cloud or a mesh, in the file's own frame, with what the file says about that frame."""

    points: Array  # (n, 3); a mesh's vertices
    faces: Array | None = None  # (m, 3) indices of points, anticlockwise from outside
    unit: float | None = None  # m
    up: str = "z"


def require_point_count(count: int) -> None:
    """Refuse a file by the number of points that it declares, before they are read."""
    if not 0 < count <= MAX_SCAN_POINTS:
        raise InputError(f"it must have 1 to {MAX_SCAN_POINTS:,} points (it declares {count:,})")


def grid_around(
    low: Array, high: Array, resolution: float, border: int = 1
) -> tuple[Array, tuple[int, int]]:
    """The centre of cell [0, 0] and the (rows, columns) that cover `low` to `high`, each (x, y).

    `border` more cells lie all round.
    """
    corner = np.floor(low / resolution + 0.5) - border
    columns, rows = (np.floor(high / resolution + 0.5) + 1 + border - corner).tolist()
    if columns * rows > MAX_CELLS:
        raise TooWideError(
            f"{high[0] - low[0]:.6g} × {high[1] - low[1]:.6g} m is more than the limit of "
            f"{MAX_CELLS:,} cells; crop it, or choose a coarser resolution"
        )
    return corner * resolution, (int(rows), int(columns))
