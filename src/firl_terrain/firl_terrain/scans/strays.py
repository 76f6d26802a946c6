"""Points that belong to no surface: far from the whole scan, or alone in the air."""

import numpy as np
import scipy

from firl_geometry.arrays import Array

# Points are strays if they are under this share of all, and at least this far from the rest, m.
STRAY_FRACTION = 0.01
STRAY_DISTANCE = 5.0
# A point's gap is the distance to its second neighbour. It is dust if that is over this, m, and
# over this multiple of both the cloud's spacing and the median gap of the points around it.
DUST_GAP = 0.1
DUST_RATIO = 2.5
_AROUND = 32
_VOXEL_KEY = np.array([1, 2**21, 2**42])


def near_the_rest(points: Array) -> Array:
    """False for the few points that lie beyond a wide empty stretch of some axis."""
    is_near = np.ones(len(points), bool)
    for values in points.T:
        low, high = np.quantile(values[:: len(values) // 100_000 + 1], (0.1, 0.9))
        gap = max(STRAY_DISTANCE, (high - low) / 2)
        outer = np.sort(values[(values < low) | (values > high)])
        few = STRAY_FRACTION * len(points) + 1
        for sign, tail in ((-1, outer[outer < low][::-1]), (1, outer[outer > high])):
            jumps = np.flatnonzero(sign * np.diff(tail, prepend=low if sign < 0 else high) > gap)
            jumps = jumps[len(tail) - jumps <= few]
            if len(jumps):
                is_near &= sign * values < sign * tail[jumps[0]]
    return is_near if is_near.any() else ~is_near


def stray_faces(centres: Array, areas: Array) -> Array:
    """True for a mesh's few far faces, unless they are large, as those of a ground plane are."""
    far = ~near_the_rest(centres)
    return np.asarray(far & (areas[far].sum() < STRAY_FRACTION * areas.sum()))


def find_dust(points: Array, spacing: float) -> Array:
    """True for each of the (n, 3) points that lies alone, beside surfaces that are sampled closely.

    `spacing` is the cloud's usual one, m. Sparse ground, as far from a scanner, is not dust.
    """
    least_gap = max(DUST_GAP, DUST_RATIO * spacing)
    is_dust = np.zeros(len(points), bool)
    if len(points) <= _AROUND:
        return is_dust
    # Counting by voxel spares most points the search for their neighbours.
    keys = ((points - points.min(axis=0)) / least_gap).astype(np.int64) @ _VOXEL_KEY
    _, voxel, counts = np.unique(keys, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[voxel] < 3)
    tree = scipy.spatial.KDTree(points, balanced_tree=False, compact_nodes=False)
    gaps = np.zeros(len(points), np.float32)
    gaps[suspects] = tree.query(points[suspects], [3])[0][:, 0]
    lone = np.flatnonzero(gaps > least_gap)
    _, around = tree.query(points[lone], [*range(2, _AROUND + 2)])
    neighbours = np.unique(around)
    gaps[neighbours] = tree.query(points[neighbours], [3])[0][:, 0]
    is_dust[lone] = gaps[lone] > DUST_RATIO * np.median(gaps[around], axis=1)
    return is_dust
