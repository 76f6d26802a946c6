"""The walls of a walk, as the points that a site is recognised by."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from firl_core.site import to_site
from firl_geometry.arrays import Array
from firl_site.building.keyframes import Keyframe
from firl_site.localisation.matching import UPRIGHT
from firl_site.localisation.site_cloud import cube_keys

_CUBE = 0.3  # m; the returns from one face in one come from one keyframe
_DUST = (6, 0.22)  # a return is dust unless this many lie within this distance, m
_AVERAGED = (100, 0.3)  # at most this many returns, within this distance, say where a face is
_SAME_FACE = 0.8  # the cosine between two normals
_OTHER_FACE = -0.5
_BATCH = 10_000


def wall_points(keyframes: Sequence[Keyframe], offsets: Array) -> Array:
    """(n, 3) upright returns, one layer for each face of a wall, where all that saw it put it."""
    parts = [_upright(keyframe, offset) for keyframe, offset in zip(keyframes, offsets)]
    points, normals, ranges = (np.concatenate(column) for column in zip(*parts))
    if not len(points):
        return np.asarray(points)
    numbers = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    kept = _one_layer(points, normals, ranges, numbers)
    layer = points[kept]
    company = KDTree(layer).query(layer, [_DUST[0]], distance_upper_bound=_DUST[1])[0]
    return _averaged(points, normals, 1 / (1 + ranges), kept[np.isfinite(company[:, 0])])


def _upright(keyframe: Keyframe, offset: Array) -> tuple[Array, Array, Array]:
    """Points and normals in the site, and metres from the body. The normals face the body."""
    upright = np.abs(keyframe.returns.normals[:, 2]) < UPRIGHT
    points, normals = (part[upright] for part in keyframe.returns)
    placed = to_site(offset, points) + [0, 0, offset[2]]
    turned = to_site(offset * [0, 0, 0, 1], normals)
    return placed, turned, np.hypot(*(points - keyframe.body)[:, :2].T)


def _one_layer(points: Array, normals: Array, ranges: Array, numbers: Array) -> Array:
    """Indices of the nearest keyframe's returns, for each side of what is in each cube."""
    order = np.argsort(ranges)
    _, nearest, cube = np.unique(cube_keys(points[order] / _CUBE), True, True)
    behind = (normals[order] * normals[order[nearest[cube]]]).sum(axis=1) < _OTHER_FACE
    _, nearest, face = np.unique(2 * cube + behind, True, True)
    return order[numbers[order] == numbers[order[nearest[face]]]]


def _averaged(points: Array, normals: Array, weights: Array, kept: Array) -> Array:
    """The `kept` points, on the mean plane of their faces. No one sensor's error decides that."""
    tree = KDTree(points)
    parts = []
    for batch in np.array_split(kept, len(kept) // _BATCH + 1):
        own = points[batch]
        apart, near = tree.query(own, _AVERAGED[0], distance_upper_bound=_AVERAGED[1])
        near = near.clip(max=len(points) - 1)
        alike = np.einsum("nki,ni->nk", normals[near], normals[batch]) > _SAME_FACE
        shares = weights[near] * (alike & np.isfinite(apart))
        shares /= shares.sum(axis=1, keepdims=True)
        centre, normal = (np.einsum("nk,nki->ni", shares, part[near]) for part in (points, normals))
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        parts.append(own + ((centre - own) * normal).sum(axis=1, keepdims=True) * normal)
    return np.vstack(parts)
