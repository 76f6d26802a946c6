"""Errors in the height and tilt of a cloud, estimated from level ground and taken out.

Odometry sinks, and no sensor is mounted quite as drawn. Left in, those errors make steps where
old heights meet new ones. The correction of a return at (u, v) from the sensor, ahead and to the
left, is offset + tilt · (u, v).
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_terrain.mapping.fusion import Sensing, aged_variance, height_error, nearest_patch, to_map
from firl_terrain.mapping.patches import CONFIRMED, NONE

_SAMPLES = 300  # returns of a cloud that are fitted
_RANGE = 2.5  # m
_GATE = 0.15  # m from a return to the patch that it is compared with
# A cloud's errors are not independent: however many returns it has, it counts as this many.
_INDEPENDENT = 40.0
# Weights on the offset (m) and the tilts (rad) being what was expected: where the floor has given
# the tilt, and where only the map can.
_LEVELLED = np.array([0.02, 1e-5, 1e-5]) ** -2.0
_UNLEVELLED = np.array([0.02, 0.006, 0.006]) ** -2.0
_NO_PRIOR = np.ones(3)
_OFFSET_GAIN = 0.5
# A flat floor is taken to be level if it seems tilted by less than the first of these, rad, and is
# within the second of the sensor's usual tilt. Otherwise it is a slope.
_MOST_TILT = 0.085
_MOST_SWAY = 0.025
_LEAST_GAIN = 0.01  # of the usual tilt; a tenth of it on a slope


class SensorTilt:
    """One sensor's usual tilt, as level floors show it."""

    def __init__(self) -> None:
        self._usual = np.zeros(2)
        self._floors = 0

    def align(
        self,
        cells: Array,
        patches: Array,
        rays: Array,
        pose: Array,
        sensing: Sensing,
        ground: float,
    ) -> tuple[Array, float]:
        """The corrected `map_from_rays`, and by how much the odometry's height has risen.

        `rays` are those of a `RangeImage`, `pose` is `map_from_rays` as the odometry has it, and
        `ground` is the height under the robot. A tilt that came from the map is never kept, since
        the map would then bend further with every cloud.
        """
        tilt = _floor_tilt(rays, pose, ground)
        level = False
        if math.hypot(*tilt) < _MOST_TILT:
            self._floors += 1
            level = self._floors == 1 or math.dist(tilt, self._usual) < _MOST_SWAY
            gain = max(1 / self._floors, _LEAST_GAIN if level else _LEAST_GAIN / 10)
            self._usual += gain * (tilt - self._usual)
        expected = _corrected(pose, 0.0, tilt if level else self._usual)
        rows = _residuals(cells, patches, rays, expected, sensing)
        error = _fit_plane(rows, _LEVELLED if level else _UNLEVELLED)
        return _corrected(expected, error[0], error[1:]), _OFFSET_GAIN * float(error[0])


def height_misfit(cells: Array, patches: Array, points: Array, sensing: Sensing) -> float:
    """By how much (n, 3) heights from another map lie above this one."""
    rays = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
    rows = _residuals(cells, patches, rays, np.eye(4), sensing)
    return float(np.median(rows[:, 2])) if len(rows) > _INDEPENDENT else 0.0


@kernel
def _heading(pose: Array) -> tuple[float, float]:
    size = max(math.hypot(pose[0, 0], pose[1, 0]), 1e-9)
    return pose[0, 0] / size, pose[1, 0] / size


@kernel
def _corrected(pose: Array, offset: float, tilt: Array) -> Array:
    cos, sin = _heading(pose)
    east = cos * tilt[0] - sin * tilt[1]
    north = sin * tilt[0] + cos * tilt[1]
    out = pose.copy()
    for k in range(3):
        out[2, k] -= east * pose[0, k] + north * pose[1, k]
    out[2, 3] -= offset
    return out


@kernel
def _row(
    rows: Array, k: int, pose: Array, x: float, y: float, residual: float, sigma: float
) -> None:
    cos, sin = _heading(pose)
    rows[k, 0] = cos * (x - pose[0, 3]) + sin * (y - pose[1, 3])
    rows[k, 1] = cos * (y - pose[1, 3]) - sin * (x - pose[0, 3])
    rows[k, 2] = residual
    rows[k, 3] = sigma


@kernel
def _residuals(cells: Array, patches: Array, rays: Array, pose: Array, sensing: Sensing) -> Array:
    """Rows of u, v, the height above the map, and its error, for returns on level patches."""
    rows = np.empty((_SAMPLES, 4))
    count = 0
    for k in range(0, len(rays), len(rays) // _SAMPLES + 1):
        x, y, z = to_map(pose, rays, k)
        u = x / sensing.resolution + 0.5
        v = y / sensing.resolution + 0.5
        if rays[k, 3] > _RANGE or not (0 <= v < cells.shape[0] and 0 <= u < cells.shape[1]):
            continue
        cell = cells[int(v), int(u)]
        index = nearest_patch(cell, patches, z)[0]
        patch = patches[index]
        if index == NONE or patch.evidence != CONFIRMED or abs(z - patch.z) > _GATE:
            continue
        over = nearest_patch(cell, patches, patch.z)[1]
        covered = over != NONE and patches[over].z < patch.z + 2 * _GATE
        if not covered and (patch.below == NONE or patches[patch.below].z < patch.z - 2 * _GATE):
            sigma = math.sqrt(
                height_error(sensing, rays[k, 3]) ** 2 + aged_variance(patch, sensing)
            )
            _row(rows, count, pose, x, y, z - patch.z, sigma)
            count += 1
    return rows[:count]


@kernel
def _floor_tilt(rays: Array, pose: Array, ground: float) -> Array:
    """The tilt of the floor in one cloud; NaN unless most of what lies low is one broad plane."""
    rows = np.empty((_SAMPLES, 4))
    count = 0
    for k in range(0, len(rays), len(rays) // _SAMPLES + 1):
        x, y, z = to_map(pose, rays, k)
        if rays[k, 3] < _RANGE and abs(z - ground) < 0.05 + 0.1 * rays[k, 3]:
            _row(rows, count, pose, x, y, z - ground, 0.004 + 0.003 * rays[k, 3])
            count += 1
    plane = _fit_plane(rows[:count], _NO_PRIOR.copy())
    on = 0
    low = np.full(2, np.inf)
    high = np.full(2, -np.inf)
    for k in range(count):
        if (
            abs(rows[k, 2] - plane[0] - plane[1] * rows[k, 0] - plane[2] * rows[k, 1])
            < 2 * rows[k, 3]
        ):
            on += 1
            for axis in range(2):
                low[axis] = min(low[axis], rows[k, axis])
                high[axis] = max(high[axis], rows[k, axis])
    broad = min(high[0] - low[0], high[1] - low[1]) > 0.8
    return plane[1:] if broad and on > max(0.75 * count, _INDEPENDENT) else np.full(2, np.nan)


@kernel
def _fit_plane(rows: Array, prior: Array) -> Array:
    """Offset and tilt that explain rows of u, v, residual and error, under a Cauchy loss."""
    plane = np.zeros(3)
    fraction = min(1.0, _INDEPENDENT / max(len(rows), 1))
    for widening in (6.0, 2.5, 1.2):
        n = su = sv = uu = uv = vv = sz = uz = vz = 0.0
        for k in range(len(rows)):
            u = rows[k, 0]
            v = rows[k, 1]
            z = rows[k, 2]
            sigma = rows[k, 3]
            off = (z - plane[0] - plane[1] * u - plane[2] * v) / (widening * sigma)
            weight = fraction / (sigma * sigma * (1.0 + off * off))
            n += weight
            su += weight * u
            sv += weight * v
            uu += weight * u * u
            uv += weight * u * v
            vv += weight * v * v
            sz += weight * z
            uz += weight * u * z
            vz += weight * v * z
        # Eliminate the offset, and solve for the two tilts.
        n += prior[0]
        uu += prior[1] - su * su / n
        vv += prior[2] - sv * sv / n
        uv -= su * sv / n
        uz -= su * sz / n
        vz -= sv * sz / n
        plane[1] = (uz * vv - vz * uv) / (uu * vv - uv * uv)
        plane[2] = (vz * uu - uz * uv) / (uu * vv - uv * uv)
        plane[0] = (sz - plane[1] * su - plane[2] * sv) / n
    return plane
