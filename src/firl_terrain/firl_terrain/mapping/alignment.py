"""Errors in the height and tilt of a cloud, estimated from level ground and taken out.

Odometry sinks, and no sensor is mounted quite as drawn. Left in, those errors make steps where
old heights meet new ones. The correction of a return at (u, v) from the sensor, ahead and to the
left, is offset + tilt · (u, v).
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_terrain.mapping.fusion import Sensing, height_error, nearest_patch, to_map
from firl_terrain.mapping.patches import CONFIRMED, NONE

_SAMPLES = 300  # returns of a cloud that are fitted
_RANGE = 2.5  # m
_GATE = 0.15  # m from a return to the patch that it is compared with
# A cloud's errors are not independent: however many returns it has, it counts as this many.
_INDEPENDENT = 40.0
# How far the offset (m) and the tilt (rad) may be from those that were expected.
_PRIOR = np.diag(np.array([0.01, 0.012, 0.012]) ** -2.0)
_OFFSET_GAIN = 0.5
_SWAY_GAIN = 0.3
_SWAY_DECAY = 0.9
# Ground that seems flat, and tilted by less than this, is taken to be level, rad.
_MOST_TILT = 0.08
_LEAST_MOUNT_GAIN = 0.004


class SensorTilt:
    """One sensor's tilt: a lasting part, and one that follows the map from cloud to cloud."""

    def __init__(self) -> None:
        self._mount = np.zeros(2)
        self._sway = np.zeros(2)
        self._calibrations = 0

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
        `ground` is the height under the robot.
        """
        tilt = _floor_tilt(rays, pose, ground)
        if math.hypot(*tilt) < _MOST_TILT:
            self._calibrations += 1
            self._mount += max(1 / self._calibrations, _LEAST_MOUNT_GAIN) * (tilt - self._mount)
        self._sway *= _SWAY_DECAY
        expected = _corrected(pose, 0.0, self._mount + self._sway)
        error = _misfit(cells, patches, rays, expected, sensing)
        self._sway += _SWAY_GAIN * error[1:]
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
            sigma = math.sqrt(height_error(sensing, rays[k, 3]) ** 2 + patch.variance)
            _row(rows, count, pose, x, y, z - patch.z, sigma)
            count += 1
    return rows[:count]


@kernel
def _misfit(cells: Array, patches: Array, rays: Array, pose: Array, sensing: Sensing) -> Array:
    return _fit_plane(_residuals(cells, patches, rays, pose, sensing), _PRIOR)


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
    plane = _fit_plane(rows[:count], np.eye(3))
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
            u, v, z, sigma = rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3]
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
        n += prior[0, 0]
        uu += prior[1, 1] - su * su / n
        vv += prior[2, 2] - sv * sv / n
        uv -= su * sv / n
        uz -= su * sz / n
        vz -= sv * sz / n
        plane[1] = (uz * vv - vz * uv) / (uu * vv - uv * uv)
        plane[2] = (vz * uu - uz * uv) / (uu * vv - uv * uv)
        plane[0] = (sz - plane[1] * su - plane[2] * sv) / n
    return plane
