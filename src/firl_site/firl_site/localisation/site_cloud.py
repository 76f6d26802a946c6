"""The points that a site is recognised by, and the thinning that all clouds get."""

from typing import NamedTuple

import numpy as np
import small_gicp

from firl_geometry.arrays import Array

VOXEL = 0.1  # m
_NEIGHBOURS = 18
_FEWEST = 3  # points in a cube, under which they are strays


class SiteCloud(NamedTuple):
    """(n, 3) float32 `offsets` from an `origin`, by ascending x, and int8 `normals`."""

    origin: Array
    offsets: Array
    normals: Array

    @classmethod
    def of(cls, points: Array, normals: Array | None = None) -> "SiteCloud":
        """From (n, 3) points. Without `normals` they are thinned, and normals are fitted."""
        origin = np.round(points.mean(axis=0, dtype=float)) if len(points) else np.zeros(3)
        offsets = (points - origin).astype(np.float32)
        if normals is None:
            offsets, normals = with_normals(thinned(offsets))
        order = np.argsort(offsets[:, 0])
        packed = np.rint(127 * normals).astype(np.int8)
        return cls(origin, offsets[order].astype(np.float32), packed[order])

    def within(self, centre: Array, reach: float, heights: tuple[float, float]) -> "Patch":
        """What lies within `reach` of a point along x and y, and between two heights."""
        x, y = centre[:2] - self.origin[:2]
        ends = np.array([x - reach, x + reach], np.float32)
        part = slice(*np.searchsorted(self.offsets[:, 0], ends))
        offsets = self.offsets[part]
        low, high = np.subtract(heights, self.origin[2])
        near = (np.abs(offsets[:, 1] - y) < reach) & (offsets[:, 2] > low) & (offsets[:, 2] < high)
        return Patch(offsets[near] + self.origin, self.normals[part][near] / 127)


class Patch(NamedTuple):
    """(n, 3) points, and their unit normals of either sign."""

    points: Array
    normals: Array


def thinned(points: Array) -> Array:
    """The mean of the (n, 3) points in each voxel. They must lie within 100 km of the origin."""
    if not len(points):
        return np.empty((0, 3))
    return np.asarray(small_gicp.voxelgrid_sampling(points.astype(float), VOXEL).points()[:, :3])


def with_normals(points: Array) -> Patch:
    """Normals that face the origin, for (n, 3) thinned points."""
    if len(points) < _NEIGHBOURS:
        return Patch(np.empty((0, 3)), np.empty((0, 3)))
    cloud = small_gicp.PointCloud(points.astype(float))
    small_gicp.estimate_normals(cloud, num_neighbors=_NEIGHBOURS)
    return Patch(points, cloud.normals()[:, :3])


def have_company(points: Array, cube: float = 0.3) -> Array:
    """False for those of (n, 3) points that are nearly alone in their cube, on two grids."""
    kept = np.zeros(len(points), bool)
    for shift in (0.0, 0.5):
        cubes = cube_keys(points / cube + shift)
        _, inverse, counts = np.unique(cubes, return_inverse=True, return_counts=True)
        kept |= counts[inverse] >= _FEWEST
    return kept


def cube_keys(points: Array) -> Array:
    """One number for each unit cube, or square, within a million of each other."""
    cells = np.floor(points).astype(np.int64) & (1 << 21) - 1
    return np.asarray(cells @ (1 << 21 * np.arange(points.shape[1])))
