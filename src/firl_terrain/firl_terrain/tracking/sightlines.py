"""A sensor's last few range images, which tell whether a place was empty when it looked.

Only the last two seconds are compared, so the odometry's drift plays no part.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_terrain.mapping.range_image import COLUMNS, ROWS, RangeImage, direction

SIGHTINGS = np.dtype(
    [
        ("empty", "i8"),  # how many images saw past the place
        ("last_empty", "f8"),  # the stamp of the newest of those
        ("first_filled", "f8"),  # that of the oldest with a return from the place
        ("skirted", "i8"),  # how many saw past it on one side, and had their edge on the other
    ]
)
_IMAGE = np.dtype([("stamp", "f8"), ("reach", "f8"), ("turn_rate", "f8")])
_RECENT = 4  # images that are all kept
_OLDER = 4  # of which one in `_RECENT` is
_SPACING = 0.07  # s, the least between them
_LONGEST_PERIOD = 0.7  # s
_BIN = math.tau / COLUMNS
# Rays must pass this far to either side of a place, m; and more for a late stamp in a turn, s.
_BERTH = 0.07
_STAMP_ERROR = 0.05
_MOST_ROWS = 4  # above and below
_MOST_COLUMNS = 8
# A sparse sensor can miss a wall by chance, so the window is widened until this many rays cross it.
_LEAST_RAYS = 12.0
_FIRST_GAPS = 3.0  # that each row is taken to have filled, before any is seen
_SURE_REACH = 0.94  # of the longest range, within which no return means nothing there
_FURTHEST_SILENCE = 6.0  # m
_EMPTY, _FILLED, _SKIRTED, _UNSEEN = range(4)


def no_sightings(count: int) -> Array:
    """Records for `Sightlines.look_up` to fill."""
    return np.full(count, np.array((0, -math.inf, math.inf, 0), SIGHTINGS))


class Sightlines:
    """Of one sensor. `period` is the time between its last two images, s."""

    def __init__(self) -> None:
        slots = _RECENT + _OLDER
        self._nearest = np.empty((slots, ROWS * COLUMNS), np.float32)
        self._rays_from_world = np.zeros((slots, 4, 4))
        self._images = np.zeros(slots, _IMAGE)
        self._images["stamp"] = -math.inf
        self._streaks = np.zeros(ROWS * COLUMNS, np.uint8)
        self._gaps = np.full((2, ROWS), _FIRST_GAPS)  # of each row: all so far, and the filled
        self._count = 0
        self.period = 0.0
        self._newest = -math.inf

    def add(
        self, stamp: float, image: RangeImage, world_from_rays: Array, reach: float, turn: float
    ) -> None:
        """Keep an image, with its 4 × 4 pose, the sensor's range and the body's rate of turn."""
        if abs(stamp - self._newest) < _SPACING:
            return
        rounds, slot = divmod(self._count, _RECENT)
        if slot == 0:
            _count_gaps(image.nearest, self._gaps)
            for table in (self._nearest, self._rays_from_world, self._images):
                table[_RECENT + rounds % _OLDER] = table[0]
        self._nearest[slot] = image.nearest
        self._rays_from_world[slot] = np.linalg.inv(world_from_rays)
        self._images[slot] = stamp, min(_SURE_REACH * reach, _FURTHEST_SILENCE), turn
        self._streaks = image.streaks
        self.period = min(abs(stamp - self._newest), _LONGEST_PERIOD) if self._count else 0.0
        self._count += 1
        self._newest = stamp

    def look_up(self, uprights: Array, since: float, until: float, sightings: Array) -> None:
        """Add to `sightings` what the images between two stamps show at each upright's place."""
        tables = self._nearest, self._rays_from_world, self._images, self._streaks, self._gaps
        _look_up(*tables, uprights, since, until, sightings)


@noalloc_kernel
def _count_gaps(nearest: Array, gaps: Array) -> None:
    """A gap is a bin between two that have returns. How many have one too is the rays' density."""
    for row in range(ROWS):
        for at in range(row * COLUMNS + 1, (row + 1) * COLUMNS - 1):
            if max(nearest[at - 1], nearest[at + 1]) < math.inf:
                gaps[0, row] += 1.0
                gaps[1, row] += nearest[at] < math.inf


@noalloc_kernel
def _look_up(
    nearest: Array,
    rays_from_world: Array,
    images: Array,
    streaks: Array,
    gaps: Array,
    uprights: Array,
    since: float,
    until: float,
    sightings: Array,
) -> None:
    for slot in range(len(images)):
        image = images[slot]
        if not since <= image.stamp < until:
            continue
        for k in range(len(uprights)):
            seen = _seen(nearest[slot], rays_from_world[slot], image, streaks, gaps, uprights[k])
            sighting = sightings[k]
            if seen == _EMPTY:
                sighting.empty += 1
                sighting.last_empty = max(sighting.last_empty, image.stamp)
            elif seen == _FILLED:
                sighting.first_filled = min(sighting.first_filled, image.stamp)
            elif seen == _SKIRTED:
                sighting.skirted += 1


@inline_kernel
def _seen(
    nearest: Array, m: Array, image: np.record, streaks: Array, gaps: Array, place: np.record
) -> int:
    """Every ray round the place must pass it, but for one that dust may have stopped early."""
    x = m[0, 0] * place.x + m[0, 1] * place.y + m[0, 2] * place.z + m[0, 3]
    y = m[1, 0] * place.x + m[1, 1] * place.y + m[1, 2] * place.z + m[1, 3]
    z = m[2, 0] * place.x + m[2, 1] * place.y + m[2, 2] * place.z + m[2, 3]
    distance = math.sqrt(x * x + y * y + z * z)
    if not 0.2 < distance < 1e3:
        return _UNSEEN
    elevation, azimuth = direction(x, y, z)
    row = int(elevation)
    column = int(azimuth) + COLUMNS
    if not _MOST_ROWS <= row < ROWS - _MOST_ROWS:
        return _UNSEEN
    in_view = 0
    for aside in (0, -1, 1):
        at = row * COLUMNS + (column + aside) % COLUMNS
        in_view += max(streaks[at], min(streaks[at - COLUMNS], streaks[at + COLUMNS])) > 0
    if not in_view:
        return _UNSEEN
    wide = int((_BERTH / distance + _STAMP_ERROR * image.turn_rate) / _BIN) + 1
    high = min(max(int(0.5 * (place.z - place.bottom) / distance / _BIN), 1), _MOST_ROWS)
    rays_a_column = -(2 * high + 1) * math.log(1.0 - gaps[1, row] / (gaps[0, row] + 1e-3))
    wide = min(max(wide, int(0.5 * _LEAST_RAYS / rays_a_column)), _MOST_COLUMNS)
    depth = 0.09 + 0.005 * distance * distance
    stopped = passed = 0
    for i in range(row - high, row + high + 1):
        for j in range(column - wide, column + wide + 1):
            beyond = nearest[i * COLUMNS + j % COLUMNS] - distance
            if abs(beyond) <= depth:
                return _FILLED
            stopped += beyond < 0.0
            passed += 0.0 < beyond < math.inf
    if stopped > 1:
        return _UNSEEN
    if in_view < 3:
        return _SKIRTED if passed > high else _UNSEEN
    return _UNSEEN if distance > image.reach and passed <= high * wide else _EMPTY
