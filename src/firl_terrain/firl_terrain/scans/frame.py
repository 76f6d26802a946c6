"""A scan's unit and up axis: applying them, and noticing that they are not what was assumed."""

from dataclasses import dataclass

import numpy as np
import scipy

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937}
# The rotations that bring each axis up.
UP_AXES = {
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "x": ((0, -1, 0), (0, 0, -1), (1, 0, 0)),
    "z-down": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "y-down": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
}
# Rounding to float32 that moves no edge by more than a foot's width, m.
HARMLESS_ROUNDING = 0.07
# An ordinary room or corridor is no higher than this, m.
ROOM_HEIGHT = 3.5
# Fewer points than this say nothing about their surface.
FEWEST_POINTS = 50
_NEIGHBOURS = 12
_TREE_POINTS = 200_000
_PATCHES = 3000


@dataclass(frozen=True, eq=False)
class Patches:
    """Small flat pieces that stand for a scan's surfaces."""

    centres: Array  # (n, 3), m
    normals: Array  # (n, 3), of unit length and either sign
    areas: Array  # (n,), m² for each point or face

    @classmethod
    def of_cloud(cls, points: Array) -> "Patches":
        """A plane through the neighbours of each of some thousands of the (n, 3) points."""
        random = np.random.default_rng(0)
        chosen = random.choice(len(points), min(len(points), _TREE_POINTS), replace=False)
        sample = np.unique(points[chosen].astype(float), axis=0)
        centres = random.permutation(sample)[:_PATCHES]
        distances, nearest = scipy.spatial.KDTree(sample).query(
            centres, [*range(1, _NEIGHBOURS + 2)]
        )
        around = sample[np.minimum(nearest, len(sample) - 1)]
        around -= around.mean(axis=1, keepdims=True)
        normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
        areas = np.pi * distances[:, -1] ** 2 / _NEIGHBOURS * len(chosen) / len(points)
        return cls(centres, normals, np.minimum(areas, 10 * np.median(areas)))

    @classmethod
    def of_mesh(cls, triangles: Array) -> "Patches":
        """The (m, 3, 3) triangles themselves."""
        sides = triangles[:, 1:] - triangles[:, :1]
        normals = np.cross(sides[:, 0], sides[:, 1])
        lengths = np.linalg.norm(normals, axis=1)
        normals /= np.maximum(lengths, 1e-30)[:, None]
        return cls(triangles.mean(axis=1), normals, lengths / 2)

    @property
    def spacing(self) -> float:
        """The usual distance between a cloud's points, m."""
        return float(np.sqrt(np.median(self.areas)))


def lies_on_its_side(patches: Patches, extent: Array) -> bool:
    """Whether the ground faces along y, given the scan's `extent` in x, y and z.

    A corridor along x also has most of its surface facing y. It has two such walls, a floor, and
    no great height.
    """
    _, facing_y, facing_z = (patches.areas[:, None] * (np.abs(patches.normals) > 0.85)).T
    if facing_y.sum() <= facing_z.sum() / 2 or extent[1] >= extent[2]:
        return False
    y = patches.centres[:, 1]
    lower = facing_y[y <= (y.min() + y.max()) / 2].sum() / facing_y.sum()
    has_floor = facing_z.sum() > 0.1 * facing_y.sum()
    return bool(extent[2] > ROOM_HEIGHT or not has_floor or not 0.25 < lower < 0.75)


def require_precision(points: Array, unit: float, resolution: float) -> None:
    """Refuse (n, 3) coordinates that were rounded to float32 so far out that they form stripes."""
    sample = points[:: len(points) // 10_000 + 1]
    farthest = float(np.abs(sample).max())
    step = float(np.spacing(np.float32(min(farthest, 1e38))))
    if step * unit <= max(resolution, HARMLESS_ROUNDING):
        return
    # Text keeps the rounding. A regular grid of round numbers only looks like it.
    rounded = np.abs(sample - sample.astype(np.float32)).max() < 0.006
    regular = (sample[:, :2] % step == 0).all()
    if points.dtype == np.float32 or (rounded and not regular):
        raise InputError(
            f"its coordinates reach {farthest:,.0f} and were stored as float32, whose precision "
            f"there is {step * unit:g} m. Export it again as LAS, E57 or float64; or shifted near "
            "the origin, and give the shift back with `firl terrain --offset X Y Z`"
        )
