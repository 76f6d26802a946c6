"""A sweep against a site: point-to-plane ICP with a prior, and how well the two then agree.

A *pose* here is the x, y and z of the body in the site, and the yaw of the odometry's frame there.
small_gicp thins the clouds, fits their normals and finds neighbours. Its own `align` takes no
prior, so it slides along a corridor, and the step is solved here.
"""

import math
from typing import NamedTuple

import numpy as np
import small_gicp
from scipy.spatial.transform import Rotation

from firl_core.site import yaw_matrix
from firl_geometry.arrays import Array
from firl_site.localisation.site_cloud import Patch, cube_keys, have_company, thinned, with_normals

MAX_RANGE = 10.0  # m
UPRIGHT = 0.5  # a surface is a wall if its normal's z is less than this
BAND = (0.25, 1.2)  # m over the ground, in which walls are compared
CELL = 0.2  # m; agreement is counted in squares of this side
WIDE = (0.35, 0.35, 0.25, 0.18, 0.12, 0.08, 0.06)  # m: the robust loss's scale in each iteration
_HEIGHTS = (-2.0, 2.0)  # m from the body
_MOST_WALL_POINTS = 600
_MOST_GROUND_POINTS = 200
_GROUND_RANGE = 2.5  # m; further off, a sensor's tilt counts for more than the ground's height
# A neighbour is sought this far in front of a wall and of the ground, so that of the two faces of
# a thin one the near one is matched, m.
_TOWARDS_SENSOR = (0.06, 0.12)
_SIGMA = 0.12  # m, of a point
_INDEPENDENT = 50  # however many points a sweep has, since they share their errors
_TILT_SIGMA = 0.1  # rad
_LEVER = 2.0  # m that a radian of yaw is worth
_FEWEST_FACING = 8.0  # points that must face along a direction for it to be measured
AGREES = 0.18  # m
KNOWN_GROUND = 0.35  # m from a point of the site
_BEARINGS = 120
_MISSED_WITHIN = 3.0  # m
_SEEN_PAST = 0.5  # m
_BENEFIT = 10.0  # squares that count as agreeing, so that a few prove nothing
_EXTRA_WORTH = 0.5  # things are put down more often than walls go


class Scan(NamedTuple):
    """A thinned sweep, from the body along the odometry's axes. `ground` is a height in that."""

    points: Array
    normals: Array
    ground: float

    @classmethod
    def of(cls, sweep: Array, body: Array, ground: float) -> "Scan":
        """From (n, 3) returns, the body's position and the ground's height, all in one frame."""
        points = sweep - body
        near = np.abs(points[:, :2]).max(axis=1, initial=0) < MAX_RANGE
        points = thinned(points[near & (points[:, 2] > _HEIGHTS[0]) & (points[:, 2] < _HEIGHTS[1])])
        return cls(*with_normals(points[have_company(points)]), ground - float(body[2]))

    @property
    def reach(self) -> float:
        """To its furthest point, m."""
        return float(np.hypot(*self.points[:, :2].T).max(initial=_MISSED_WITHIN))

    @property
    def walls(self) -> Array:
        """The upright points in the band."""
        return np.asarray(self.points[in_band(self, self.ground)])


class Reference:
    """A part of the site, ready for searches of neighbours."""

    def __init__(self, patch: Patch) -> None:
        self.points = patch.points
        self.normals = patch.normals
        self._centre = self.points[0] if len(self.points) else np.zeros(3)
        self._tree = small_gicp.KdTree(self.points - self._centre) if len(self.points) else None

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """The index of the point nearest to each of (n, 3), and metres to it."""
        if self._tree is None or not len(points):
            return np.zeros(len(points), int), np.full(len(points), math.inf)
        indices, squares = self._tree.batch_nearest_neighbor_search(points - self._centre)
        return np.array(indices), np.sqrt(squares)


class Match(NamedTuple):
    """`information` (4, 4) is the sweep's alone. It is `firm` if that fixes x, y and yaw."""

    pose: Array
    tilt: Array  # about x and y, rad
    information: Array
    firm: bool
    agreeing: int  # squares of wall that both have
    extra: int  # those that only the sweep has
    missing: Array  # (n, 2) from the body: a point of each of the site's that rays passed through

    @property
    def rotation(self) -> Array:
        """(3, 3), from the sweep's axes to the site's."""
        return _rotation(np.append(self.pose, self.tilt))

    @property
    def conflicts(self) -> float:
        """Squares of wall that only one has."""
        return _EXTRA_WORTH * self.extra + len(self.missing)

    @property
    def fit(self) -> float:
        """From 0 to 1. With nothing to compare it is 1."""
        return (self.agreeing + _BENEFIT) / (self.agreeing + _BENEFIT + self.conflicts)


def heights_round(pose: Array) -> tuple[float, float]:
    """Those of the site that a scan from this pose can meet."""
    return float(pose[2] + _HEIGHTS[0] - 0.5), float(pose[2] + _HEIGHTS[1] + 0.5)


def in_band(patch: Patch | Scan | Reference, ground: float) -> Array:
    """Whether each point is upright, and in the band over a ground."""
    over = patch.points[:, 2] - ground
    return np.asarray((np.abs(patch.normals[:, 2]) < UPRIGHT) & (over > BAND[0]) & (over < BAND[1]))


def match(
    scan: Scan, reference: Reference, guess: Array, prior: Array, scales: tuple[float, ...] = WIDE
) -> Match:
    """The best pose near a `guess`, whose information matrix is `prior`."""
    upright = np.abs(scan.normals[:, 2]) < UPRIGHT
    ground = ~upright & (np.hypot(*scan.points[:, :2].T) < _GROUND_RANGE)
    walls = _some(np.flatnonzero(upright), _MOST_WALL_POINTS)
    chosen = np.append(walls, _some(np.flatnonzero(ground), _MOST_GROUND_POINTS))
    sample = Patch(scan.points[chosen], scan.normals[chosen])
    start = np.append(guess, [0.0, 0.0])
    priors = np.diag([0.0] * 4 + [_TILT_SIGMA**-2] * 2)
    priors[:4, :4] = prior
    estimate = start.copy()
    hessian = np.zeros((6, 6))
    firm = False
    for scale in scales if len(chosen) and len(reference.points) else ():
        hessian, gradient, firm = _linearise(sample, len(walls), reference, estimate, scale)
        estimate -= np.linalg.solve(hessian + priors, gradient + priors @ (estimate - start))
    tilts = np.linalg.solve(hessian[4:, 4:] + priors[4:, 4:], hessian[4:, :4])
    information = hessian[:4, :4] - hessian[:4, 4:] @ tilts
    return Match(
        estimate[:4], estimate[4:], information, firm, *_compare(scan, reference, estimate)
    )


def _some(indices: Array, most: int) -> Array:
    if len(indices) <= most:
        return indices
    return np.random.default_rng(0).choice(indices, most, replace=False)


def _rotation(estimate: Array) -> Array:
    yaw = np.eye(3)
    yaw[:2, :2] = yaw_matrix(estimate[3])
    return np.asarray(Rotation.from_rotvec([*estimate[4:], 0.0]).as_matrix() @ yaw)


def _linearise(
    sample: Patch, walls: int, reference: Reference, estimate: Array, scale: float
) -> tuple[Array, Array, bool]:
    """Gauss-Newton's matrix and gradient. Only the first `walls` points say where x and y are."""
    turn = _rotation(estimate)
    arms = sample.points @ turn.T
    facing = sample.normals @ turn.T
    points = arms + estimate[:3]
    towards = np.repeat(_TOWARDS_SENSOR, [walls, len(points) - walls])[:, None]
    nearest, apart = reference.nearest(points + towards * facing)
    normals = reference.normals[nearest]
    residuals = ((points - reference.points[nearest]) * normals).sum(axis=1)
    alike = (np.abs((normals * facing).sum(axis=1)) > 0.7) & (apart < 0.2 + 2 * scale)
    weights = alike / (1 + (residuals / scale) ** 2) ** 2
    moments = np.cross(arms, normals)
    jacobian = np.column_stack([normals, moments[:, 2], moments[:, :2]])
    planar, firm = _measured(jacobian[:walls][:, [0, 1, 3]], weights[:walls])
    jacobian[:walls, [0, 1, 3]] = planar
    jacobian[:walls, 2] = 0.0
    jacobian[walls:, [0, 1, 3]] = 0.0
    for part in (weights[:walls], weights[walls:]):
        part *= min(1.0, _INDEPENDENT / max(part.sum(), 1.0)) / _SIGMA**2
    weighted = jacobian.T * weights
    return weighted @ jacobian, weighted @ residuals, firm


def _measured(rows: Array, weights: Array) -> tuple[Array, bool]:
    """Rows for x, y and yaw, less each direction that only the normals' noise speaks of."""
    units = np.array([1.0, 1.0, _LEVER])
    scaled = rows / units
    directions = np.linalg.eigh(scaled.T * weights @ scaled)[1]
    along = scaled @ directions
    measured = weights @ (np.abs(along) > 0.4) >= _FEWEST_FACING
    return (along * measured) @ directions.T * units, bool(measured.all())


def _compare(scan: Scan, reference: Reference, estimate: Array) -> tuple[int, int, Array]:
    """A `Match`'s last three. A wall conflicts with the site's floor, or with rays through it."""
    arms = scan.points @ _rotation(estimate).T
    ground = estimate[2] + scan.ground
    walls = arms[in_band(scan, scan.ground)] + estimate[:3]
    squares, first = np.unique(cube_keys(walls[:, :2] / CELL), return_index=True)
    agree = reference.nearest(walls)[1] < AGREES
    agreeing = np.isin(squares, cube_keys(walls[agree, :2] / CELL))
    extra = walls[first[~agreeing]]
    extra = extra[reference.nearest(extra * [1, 1, 0] + [0, 0, ground])[1] < KNOWN_GROUND]
    expected = reference.points[in_band(reference, ground), :2] - estimate[:2]
    return int(agreeing.sum()), len(extra), _missing(arms, scan.ground, expected)


def _missing(arms: Array, ground: float, expected: Array) -> Array:
    """Squares of the nearest `expected` wall on each bearing that the sweep has passed through."""
    ranges = np.hypot(*expected.T)
    order = np.argsort(ranges)[: int((ranges < _MISSED_WITHIN).sum())]
    bearings, first = np.unique(_bearings(expected[order]), return_index=True)
    nearest = expected[order[first]]
    furthest = np.zeros(_BEARINGS)
    np.maximum.at(furthest, _bearings(arms), np.hypot(arms[:, 0], arms[:, 1]))
    passed = nearest[furthest[bearings] > np.hypot(*nearest.T) + _SEEN_PAST]
    raised = cube_keys(arms[arms[:, 2] > ground + BAND[0] / 2, :2] / CELL)
    round_each = passed[:, None] / CELL + (np.array(list(np.ndindex(3, 3))) - 1)
    present = np.isin(cube_keys(round_each.reshape(-1, 2)), raised).reshape(-1, 9).any(axis=1)
    gone = passed[~present]
    return np.asarray(gone[np.unique(cube_keys(gone / CELL), return_index=True)[1]])


def _bearings(points: Array) -> Array:
    turns = np.arctan2(points[:, 1], points[:, 0]) / math.tau
    return np.asarray(np.floor(turns * _BEARINGS).astype(int) % _BEARINGS)
