"""The surface between the points of a thinned cloud.

The points are triangulated. A triangle's circumcircle holds no point, so its radius measures the
gap there. A gap like those around it comes from the sampling, and is ground. A wider one is a hole.
"""

import numpy as np
import scipy

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array

# No gap of a greater radius is ground, however sparse the cloud, m.
MAX_GAP_RADIUS = 0.35
# A gap is usual up to this multiple of the median radius; or, among irregular points, up to this
# many times the distance from the lower quartile to the median, beyond the median.
REGULAR_GAP = 1.35
IRREGULAR_GAP = 6.0
# Chance leaves wider gaps too, up to this many of those distances, but only of a few triangles.
CHANCE_GAP = 12.0
CHANCE_TRIANGLES = 8
# Each point stands for the ground around it. At the scan's rim, beside gaps of at least this
# radius in m, the surface reaches on by this share of the usual radius.
OPEN_RADIUS = 1.0
RIM_REACH = 0.55
_NEARBY_TRIANGLES = 200
_TRIANGLES_PER_PROBE = 25
_CELLS_AT_ONCE = 500_000


def fill_gaps(
    height: Array, sigma: Array, offsets: Array, resolution: float, robot: RobotConfig
) -> None:
    """Give the cells between the points a `height` and a `sigma`, both (ny, nx), in place.

    `offsets` is (2, ny, nx): the x and y of each cell's points from its centre, m.
    """
    known = np.isfinite(height)
    # Deep inside dense ground there is nothing to fill, and nothing more to learn.
    rows, columns = np.nonzero(known & scipy.ndimage.maximum_filter(~known, 7))
    xy = np.column_stack([columns, rows]) * resolution + offsets[:, rows, columns].T
    if len(xy) < 10 or np.linalg.matrix_rank(xy - xy[0], 1e-4) < 2:
        return
    mesh = scipy.spatial.Delaunay(xy)
    z = height[rows, columns].astype(float)
    radius = _circumradii(xy[mesh.simplices])
    quartile, median = _radii_nearby(xy[mesh.simplices].mean(axis=1), radius)
    is_ground = _is_sampling(mesh, radius, quartile, median)
    is_ground &= np.ptp(z[mesh.simplices], axis=1) <= robot.height

    reach = 2 * int(MAX_GAP_RADIUS / resolution) + 3
    unknown = np.argwhere(~known & scipy.ndimage.maximum_filter(known, reach))
    in_the_open = np.zeros_like(known)
    filled_from = []
    for cells in np.array_split(unknown, len(unknown) // _CELLS_AT_ONCE + 1):
        triangles = mesh.find_simplex(cells[:, ::-1] * resolution)
        in_the_open[tuple(cells.T)] = (triangles < 0) | (radius[triangles] > OPEN_RADIUS)
        inside = (triangles >= 0) & is_ground[triangles]
        cells = cells[inside]
        triangles = triangles[inside]
        at = tuple(cells.T)
        height[at] = _interpolate(mesh, z, triangles, cells[:, ::-1] * resolution, robot.max_slope)
        sigma[at] = sigma[rows, columns][mesh.simplices[triangles]].max(axis=1)
        filled_from.append(median[triangles])
    if len(radii := np.concatenate(filled_from)):
        _extend_rim(height, sigma, in_the_open, RIM_REACH * np.median(radii) / resolution)


def _circumradii(corners: Array) -> Array:
    sides = corners - np.roll(corners, 1, axis=1)
    twice_area = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    return np.linalg.norm(sides, axis=2).prod(axis=1) / np.maximum(2 * twice_area, 1e-12)


def _radii_nearby(centres: Array, radius: Array) -> tuple[Array, Array]:
    """For each triangle, the lower quartile and the median of the radii around it."""
    probes = centres[::_TRIANGLES_PER_PROBE]
    _, nearby = scipy.spatial.KDTree(centres).query(
        probes, [*range(1, min(_NEARBY_TRIANGLES, len(radius)) + 1)]
    )
    quartile, median = np.quantile(radius[nearby], (0.25, 0.5), axis=1)
    _, probe = scipy.spatial.KDTree(probes).query(centres)
    return quartile[probe], median[probe]


def _is_sampling(
    mesh: "scipy.spatial.Delaunay", radius: Array, quartile: Array, median: Array
) -> Array:
    """Whether the way in which the points were sampled explains each triangle's gap."""
    spread = median - quartile
    is_usual = radius <= np.maximum(REGULAR_GAP * median, median + IRREGULAR_GAP * spread)
    wide, side = np.nonzero(~is_usual[:, None] & ~is_usual[mesh.neighbors] & (mesh.neighbors >= 0))
    pairs = (wide, mesh.neighbors[wide, side])
    links = scipy.sparse.coo_matrix((np.ones(len(wide)), pairs), (len(radius), len(radius)))
    _, gap = scipy.sparse.csgraph.connected_components(links, directed=False)
    is_chance = np.bincount(gap, radius > median + CHANCE_GAP * spread) == 0
    is_chance &= np.bincount(gap) <= CHANCE_TRIANGLES
    return (is_usual | is_chance[gap]) & (radius <= MAX_GAP_RADIUS)


def _interpolate(
    mesh: "scipy.spatial.Delaunay", z: Array, triangles: Array, xy: Array, max_slope: float
) -> Array:
    """Linear on a slope. A steeper triangle spans a step, so it takes its nearest corner."""
    transform = mesh.transform[triangles]
    corners = mesh.simplices[triangles]
    rises = z[corners[:, :2]] - z[corners[:, 2:]]
    gradient = np.einsum("ni,nij->nj", rises, transform[:, :2])
    linear = z[corners[:, 2]] + np.einsum("nj,nj->n", gradient, xy - transform[:, 2])
    closest = np.linalg.norm(mesh.points[corners] - xy[:, None], axis=2).argmin(axis=1)
    nearest = z[corners[np.arange(len(xy)), closest]]
    return np.where(np.linalg.norm(gradient, axis=1) <= np.tan(max_slope), linear, nearest)


def _extend_rim(height: Array, sigma: Array, in_the_open: Array, reach: float) -> None:
    """Continue the surface outwards by `reach` cells."""
    if reach >= 1:
        distance, nearest = scipy.ndimage.distance_transform_edt(
            np.isnan(height), return_indices=True
        )
        rim = in_the_open & (distance <= reach)
        source = tuple(nearest[:, rim])
        height[rim] = height[source]
        sigma[rim] = sigma[source]
