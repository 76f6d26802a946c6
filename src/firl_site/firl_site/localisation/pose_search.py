"""Poses at which a scan might fit a site, from the correlation of their walls seen from above."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import fft, ndimage

from firl_core.site import yaw_matrix
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_site.localisation.matching import (
    BAND,
    CELL,
    UPRIGHT,
    Match,
    Reference,
    Scan,
    heights_round,
    in_band,
    match,
)
from firl_site.localisation.site_cloud import SiteCloud

_YAW_STEP = 0.1  # rad
_BLUR = 1.2  # cells
_PEAKS_PER_YAW = 4
_FEWEST_WALLS = 20  # points
_WORTHY = 0.7  # of the best correlation
_APART = (0.45, 0.2)  # m and rad, past which two poses are different answers
_LOOSE = np.diag(np.array([2.0, 2.0, 1.0, 1.0]) ** -2)
_ON_GROUND = 0.3  # m


def are_apart(a: Array, b: Array) -> bool:
    """Whether two poses are different answers."""
    return bool(math.dist(a[:3], b[:3]) > _APART[0] or abs(se2.wrap(a[3] - b[3])) > _APART[1])


def search(
    scan: Scan, cloud: SiteCloud, centres: Iterable[Array], reach: float, turn: float, most: int
) -> list[Match]:
    """Up to `most` different matches, the best fit first.

    They begin within `reach` metres and `turn` radians of one of the poses `centres`.
    """
    if len(scan.walls) < _FEWEST_WALLS:
        return []
    peaks = [peak for centre in centres for peak in _peaks(scan, cloud, centre, reach, turn)]
    peaks.sort(key=lambda peak: -peak[0])
    tried: list[Array] = []
    found: list[Match] = []
    for score, pose in peaks:
        if len(tried) == most or score < _WORTHY * peaks[0][0]:
            break
        if all(are_apart(pose, other) for other in tried):
            tried.append(pose)
            patch = cloud.within(pose, scan.reach + 1, heights_round(pose))
            found.append(match(scan, Reference(patch), pose, _LOOSE))
    distinct: list[Match] = []
    for candidate in sorted(found, key=lambda candidate: -candidate.fit):
        if all(are_apart(candidate.pose, other.pose) for other in distinct):
            distinct.append(candidate)
    return distinct


def _peaks(
    scan: Scan, cloud: SiteCloud, centre: Array, reach: float, turn: float
) -> Iterator[tuple[float, Array]]:
    """The share of the scan's walls that meet the site's, and the pose."""
    ground = centre[2] + scan.ground
    half = math.ceil((reach + scan.reach) / CELL) + 1
    side = fft.next_fast_len(2 * half + 1, real=True)
    patch = cloud.within(centre, (half - 1) * CELL, (ground - _ON_GROUND, ground + BAND[1]))
    is_floor = (np.abs(patch.normals[:, 2]) > UPRIGHT) & (patch.points[:, 2] < ground + _ON_GROUND)
    walls = _image(patch.points[in_band(patch, ground), :2] - centre[:2], side, half)
    floor = _image(patch.points[is_floor, :2] - centre[:2], side, half)
    allowed = ndimage.binary_dilation(floor, iterations=2) & ~walls
    allowed &= np.hypot(*(np.indices(walls.shape) - half)) <= reach / CELL
    if not walls.any() or not allowed.any():
        return
    likelihood = np.exp(-0.5 * (ndimage.distance_transform_edt(~walls) / _BLUR) ** 2)
    spectrum = fft.rfft2(likelihood.astype(np.float32))
    seen = scan.walls[:, :2]
    steps = int(min(turn, math.pi) / _YAW_STEP)
    for yaw in centre[3] + _YAW_STEP * np.arange(-steps, steps + 1):
        image = _image(seen @ yaw_matrix(yaw).T, side, 0).astype(np.float32)
        scores = allowed * fft.irfft2(spectrum * fft.rfft2(image).conj(), walls.shape) / image.sum()
        for _ in range(_PEAKS_PER_YAW):
            i, j = divmod(int(scores.argmax()), side)
            if scores[i, j] > 0:
                shift = CELL * (np.array([i, j]) - half)
                yield float(scores[i, j]), np.array([*(centre[:2] + shift), centre[2], yaw])
            scores[max(i - 4, 0) : i + 5, max(j - 4, 0) : j + 5] = 0


def _image(points: Array, side: int, origin: int) -> Array:
    """The cells of (n, 2) points, wrapped round, with (0, 0) in the cell (origin, origin)."""
    image = np.zeros((side, side), bool)
    image[tuple(((np.rint(points / CELL).astype(int) + origin) % side).T)] = True
    return image
