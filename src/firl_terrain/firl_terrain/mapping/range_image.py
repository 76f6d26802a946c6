"""One cloud sorted by direction, which tells a surface from a stray return, and what is empty.

Directions are in the body's axes, so a bin stays on the same pixels or beams of its sensor.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel

COLUMNS = 180  # of azimuth
ROWS = 92  # of elevation, with one to spare at each end
_BINS_PER_RADIAN = COLUMNS / math.tau
# A bin's streak is 0 until it has had a return, and then one more than the clouds in a row that
# gave it one. It stays at this once there: the sensor covers that direction densely.
_STREAK = 9
# What `look_at` finds.
UNCLEAR = 0
BEYOND = 1
SILENT = 2
AT_EDGE = 3
# A ray that falls by this for each metre meets the ground. If its bin is often empty all the same,
# the sensor is sparse there, and its silence says nothing.
_FALLING = 0.25
_UNHIDDEN = 0.78  # of a point's range: a return that is nearer may hide it
_MOST_PER_BIN = 5  # neighbours that are compared
MOST_SUPPORT = 4
# The rows and columns from a bin to those round it, nearest first. Those past the adjacent ones
# count only where these hold few neighbours.
_AROUND = np.array(sorted(itertools.product(range(-3, 4), repeat=2), key=lambda s: math.hypot(*s)))
_ADJACENT = 9
_FEW_NEIGHBOURS = 3
_WRAPPED = np.arange(3 * COLUMNS) % COLUMNS


class RangeImage(NamedTuple):
    """A cloud's usable returns, and its sensor's bins."""

    rays: Array  # (n, 4): x, y and z from the sensor, and the range
    bins: Array  # (n,): the bin of each
    following: Array  # (n,): the next return in the same bin, or -1
    first: Array  # of each bin, or -1
    nearest: Array  # range in each bin; infinite if it has none
    streaks: Array  # of each bin, kept from cloud to cloud


class SensorView:
    """The bins of one sensor, and how far it has been seen to reach."""

    def __init__(self) -> None:
        self._first = np.empty(ROWS * COLUMNS, np.int32)
        self._nearest = np.empty(ROWS * COLUMNS, np.float32)
        self._streaks = np.zeros(ROWS * COLUMNS, np.uint8)
        self.reach = 0.0
        self.clouds = 0

    def take(self, points: Array, body_from_sensor: Array) -> RangeImage:
        """Sort (n, 3) float32 points in the sensor's frame. The last image is overwritten."""
        tables = self._first, self._nearest, self._streaks
        rays, bins, following, reach = _sort(points, body_from_sensor, *tables)
        self.reach = max(self.reach, reach)
        self.clouds += 1
        return RangeImage(rays, bins, following, *tables)


@inline_kernel
def _angle(y: float, x: float) -> float:
    """atan2, to a quarter of a degree."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-9)
    angle = ratio * (math.pi / 4 + 0.273 * (1.0 - ratio))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)


@inline_kernel
def direction(x: float, y: float, z: float) -> tuple[float, float]:
    """A direction's row and column, with their fractions."""
    row = _angle(z, math.sqrt(x * x + y * y)) * _BINS_PER_RADIAN + ROWS / 2
    column = _angle(y, x) * _BINS_PER_RADIAN + COLUMNS / 2
    return min(row, ROWS - 1.001), min(column, COLUMNS - 0.001)


@kernel
def _sort(
    points: Array, turn: Array, first: Array, nearest: Array, streaks: Array
) -> tuple[Array, Array, Array, float]:
    rays = np.empty((len(points), 4), np.float32)
    bins = np.empty(len(points), np.int32)
    following = np.empty(len(points), np.int32)
    first[:] = -1
    nearest[:] = np.inf
    count = 0
    reach = 0.0
    for k in range(len(points)):
        a = float(points[k, 0])
        b = float(points[k, 1])
        c = float(points[k, 2])
        distance = math.sqrt(a * a + b * b + c * c)
        if not 0.01 < distance < 1e4:
            continue
        x = turn[0, 0] * a + turn[0, 1] * b + turn[0, 2] * c
        y = turn[1, 0] * a + turn[1, 1] * b + turn[1, 2] * c
        z = turn[2, 0] * a + turn[2, 1] * b + turn[2, 2] * c
        row, column = direction(x, y, z)
        index = np.uint32(int(row) * COLUMNS + int(column))
        rays[count, 0] = x
        rays[count, 1] = y
        rays[count, 2] = z
        rays[count, 3] = distance
        bins[count] = index
        following[count] = first[index]
        first[index] = count
        nearest[index] = min(nearest[index], distance)
        reach = max(reach, distance)
        count += 1
    for k in range(len(streaks)):  # with no branch, so that it is vectorised
        streak = streaks[k]
        longer = np.uint8(min(max(streak, 1) + 1, _STREAK))
        broken = np.uint8(1) if (streak > 1) & (streak < _STREAK) else streak
        streaks[k] = longer if first[k] >= 0 else broken
    return rays[:count], bins[:count], following[:count], reach


@noalloc_kernel
def support(image: RangeImage, k: int, up: tuple[float, float, float]) -> int:
    """How many returns beside return `k` lie on the same surface, up to `MOST_SUPPORT`.

    Dust and reflections have none. Nor has a flying pixel, which hangs between an edge and what
    lies behind it: at an edge, only returns that are at least as far away count.
    `up` is in the body's axes.
    """
    rays = image.rays
    distance = rays[k, 3]
    noise = 0.012 + 0.004 * distance * distance
    descent = -(up[0] * rays[k, 0] + up[1] * rays[k, 1] + up[2] * rays[k, 2]) / distance
    slant = 0.12 * distance
    row, column = divmod(image.bins[k], COLUMNS)
    compared = same = behind = nearer = further = 0
    for n in range(len(_AROUND)):
        if n == _ADJACENT and compared >= _FEW_NEIGHBOURS:
            break
        i = row + _AROUND[n, 0]
        j = _WRAPPED[np.uint32(column + _AROUND[n, 1] + COLUMNS)]
        other = image.first[np.uint32(i * COLUMNS + j)] if 0 <= i < ROWS else -1
        for _ in range(_MOST_PER_BIN):
            if other < 0:
                break
            at = np.uint32(other)
            if other != k:
                dx = rays[at, 0] - rays[k, 0]
                dy = rays[at, 1] - rays[k, 1]
                dz = rays[at, 2] - rays[k, 2]
                along = rays[at, 3] - distance
                across = math.sqrt(max(dx * dx + dy * dy + dz * dz - along * along, 0.0))
                rise = abs(up[0] * dx + up[1] * dy + up[2] * dz)
                level = (rise < min(0.2 * descent * abs(along), 0.015)) & (abs(along) < slant)
                alike = level | (abs(along) < noise + 0.5 * across)
                compared += 1
                same += alike
                behind += alike & (along > -noise)
                further += (not alike) & (along > 0.0)
                nearer += (not alike) & (along < 0.0)
            other = image.following[at]
        if behind > MOST_SUPPORT:  # no other neighbour can then bring it lower
            break
    return min(max(behind - (nearer > 0), 0) if further else same, MOST_SUPPORT)


@inline_kernel
def look_at(image: RangeImage, x: float, y: float, z: float, distance: float) -> int:
    """Whether the sensor sees past a point: BEYOND, or SILENT if it gets no return there.

    Rays must pass on both sides of it, with none ending short of `distance`. So a ray that grazes
    a wall, or passes under a rail at the edge of the view, proves nothing. The point is AT_EDGE
    if it is in full view and not hidden, and some of the rays round it pass and others do not.
    """
    row, column = direction(x, y, z)
    lower = int(row - 0.5) * COLUMNS
    left = int(column + COLUMNS - 0.5) % COLUMNS
    right = (left + 1) % COLUMNS
    a = lower + left
    b = lower + right
    c = a + COLUMNS
    d = b + COLUMNS
    nearest = image.nearest
    streaks = image.streaks
    streak = min(streaks[a], streaks[b], streaks[c], streaks[d])
    least = min(nearest[a], nearest[b], nearest[c], nearest[d])
    if least < distance:
        passed = max(nearest[a], nearest[b], nearest[c], nearest[d]) > distance
        return AT_EDGE if streak == _STREAK and passed and least > _UNHIDDEN * distance else UNCLEAR
    if max(nearest[a], nearest[d]) < math.inf or max(nearest[b], nearest[c]) < math.inf:
        return BEYOND
    if z < -_FALLING * distance:
        return SILENT if streak == _STREAK else UNCLEAR
    in_view = max(min(streaks[a], streaks[d]), min(streaks[b], streaks[c])) > 0
    return SILENT if in_view else UNCLEAR
