"""How a cloud's returns build the map. A patch counts only once enough of them agree on it."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_terrain.mapping.patches import (
    CONFIRMED,
    NONE,
    OFFSET_STEPS,
    STOREY,
    clear_notes,
    insert,
    note_level,
    remove,
)
from firl_terrain.mapping.range_image import RangeImage, support

# Returns within this of a patch belong to it, m. Its own error widens that, up to twice.
SAME_SURFACE = 0.05
# The variance of a patch's height grows by this for each metre walked, m²/m.
DRIFT_VARIANCE = 0.02**2
# Evidence must add up within this time, s.
CONFIRM_WITHIN = 1.5
# A return brings as much evidence as it has `support`. What a patch needs; and where dust could
# strike one place twice: near the sensor, and while the rays stay on the same cells.
_EVIDENCE = (6, 9)
_DUST_WITHIN = 1.0  # m
# The error in a sensor's tilt that alignment leaves, rad.
_TILT_ERROR = 0.006
_BLURRED_FROM = 1.5  # m of range, past which noise and late stamps move an edge by a cell
_MERGE_WITHIN = 0.03  # m
_MISSED_FOR = 0.45  # s without a return, after which those on the ground under a patch count
_MOST_MISSES = 100
_SMOOTHING = 0.15  # the least gain of a patch's spread and centroid


class Sensing(NamedTuple):
    """One cloud's circumstances. Positions are in metres from the centre of cell [0, 0]."""

    time: float  # since the map began
    walked: float  # the odometer
    resolution: float
    max_range: float
    noise: float
    noise_per_metre: float
    step_height: float
    ramp_grade: float  # unseen ground that falls no more steeply than this may be a ramp
    at_rest: bool


@inline_kernel
def to_map(map_from_rays: Array, rays: Array, k: int) -> tuple[float, float, float]:
    """One row of `rays`, through an affine transform."""
    m = map_from_rays
    return (
        m[0, 0] * rays[k, 0] + m[0, 1] * rays[k, 1] + m[0, 2] * rays[k, 2] + m[0, 3],
        m[1, 0] * rays[k, 0] + m[1, 1] * rays[k, 1] + m[1, 2] * rays[k, 2] + m[1, 3],
        m[2, 0] * rays[k, 0] + m[2, 1] * rays[k, 1] + m[2, 2] * rays[k, 2] + m[2, 3],
    )


@inline_kernel
def height_error(sensing: Sensing, distance: float) -> float:
    """Of a return at this range, m."""
    return sensing.noise + (sensing.noise_per_metre + _TILT_ERROR) * distance


@inline_kernel
def nearest_patch(cell: np.record, patches: Array, z: float) -> tuple[int, int]:
    """The patch nearest to a height, and the lowest one above that height. Either may be NONE."""
    above = NONE
    below = cell.top
    while below != NONE and patches[below].z > z:
        above = below
        below = patches[below].below
    if above == NONE or (below != NONE and z - patches[below].z < patches[above].z - z):
        return below, above
    return above, above


@noalloc_kernel
def add_returns(
    cells: Array,
    patches: Array,
    image: RangeImage,
    own: Array,
    map_from_rays: Array,
    sensing: Sensing,
    extent: Array,
) -> int:
    """Fuse every return that is not `own`. Returns how many more patches are then in use.

    `extent`, the low and high column and row, grows to hold the cells that were given a return.
    """
    up = map_from_rays[2, 0], map_from_rays[2, 1], map_from_rays[2, 2]
    eye = map_from_rays[2, 3]
    added = 0
    for k in range(len(image.rays)):
        distance = image.rays[k, 3]
        if own[k] or distance > sensing.max_range:
            continue
        x, y, z = to_map(map_from_rays, image.rays, k)
        u = x / sensing.resolution + 0.5
        v = y / sensing.resolution + 0.5
        if not (0 <= v < cells.shape[0] and 0 <= u < cells.shape[1]):
            continue
        cell = cells[np.uint32(v), np.uint32(u)]
        index, above = _matching(cell, patches, z, sensing)
        sigma = height_error(sensing, distance)
        dusty = distance < _DUST_WITHIN
        if index == NONE or patches[index].evidence != CONFIRMED:
            evidence = support(image, k, up)
            if not evidence or (distance > _BLURRED_FROM and _is_over_hollow(cell, z)):
                continue
            if index == NONE:
                index = _begin(cell, patches, above, z, sensing)
                added += 1
            needed = _EVIDENCE[int(dusty or sensing.at_rest)]
            _vouch(cell, patches[index], evidence, needed, sensing)
        elif dusty and abs(z - patches[index].z) > sigma and not support(image, k, up):
            continue  # so near a return weighs much, and a few motes would lift a riser to a wall
        added -= _update(cell, patches, index, u - int(u), v - int(v), z, sigma, eye, sensing)
        _cover(extent, int(u), int(v))
    return added


@noalloc_kernel
def add_heights(
    cells: Array, patches: Array, points: Array, eye: float, sensing: Sensing, extent: Array
) -> int:
    """The same for (n, 3) heights from the robot's own map, which has weighed them already.

    They say nothing of the space above them. They do end the marks that are older than they are.
    """
    added = 0
    for k in range(len(points)):
        u = points[k, 0] / sensing.resolution + 0.5
        v = points[k, 1] / sensing.resolution + 0.5
        z = points[k, 2]
        if not (0 <= v < cells.shape[0] and 0 <= u < cells.shape[1] and math.isfinite(z)):
            continue
        cell = cells[int(v), int(u)]
        if cell.marked < np.float32(sensing.time):
            cell.mark = 0
        index, above = _matching(cell, patches, z, sensing)
        if index == NONE:
            index = _begin(cell, patches, above, z, sensing)
            added += 1
        if patches[index].evidence != CONFIRMED:
            _vouch(cell, patches[index], 1, 1, sensing)
        sigma = height_error(sensing, 1.0)
        added -= _update(cell, patches, index, u - int(u), v - int(v), z, sigma, eye, sensing)
        _cover(extent, int(u), int(v))
    return added


@noalloc_kernel
def add_marks(cells: Array, points: Array, mark: int, sensing: Sensing, extent: Array) -> None:
    """Take the robot's word for obstacles, or ground that takes no foot, at (n, 3) points."""
    for k in range(len(points)):
        u = points[k, 0] / sensing.resolution + 0.5
        v = points[k, 1] / sensing.resolution + 0.5
        if 0 <= v < cells.shape[0] and 0 <= u < cells.shape[1] and math.isfinite(points[k, 2]):
            cell = cells[int(v), int(u)]
            note_level(cell, points[k, 2])
            cell.level = points[k, 2]
            cell.mark = mark | (cell.mark if cell.marked == np.float32(sensing.time) else 0)
            cell.marked = sensing.time
            _cover(extent, int(u), int(v))


@inline_kernel
def _is_over_hollow(cell: np.record, z: float) -> bool:
    """Whether a return would carry a rim out over a hollow that was looked into from close by."""
    at_rim = abs(z - cell.level) < 2.0 * SAME_SURFACE
    return bool(at_rim and cell.unseen > 0.0 and cell.bound < cell.level - SAME_SURFACE)


@inline_kernel
def _cover(extent: Array, column: int, row: int) -> None:
    extent[0, 0] = min(extent[0, 0], column)
    extent[0, 1] = min(extent[0, 1], row)
    extent[1, 0] = max(extent[1, 0], column)
    extent[1, 1] = max(extent[1, 1], row)


@inline_kernel
def aged_variance(patch: np.record, sensing: Sensing) -> float:
    """Of a patch's height, after the walking since it was last seen."""
    return float(patch.variance + DRIFT_VARIANCE * max(sensing.walked - patch.walked, 0.0))


@inline_kernel
def _matching(cell: np.record, patches: Array, z: float, sensing: Sensing) -> tuple[int, int]:
    """The patch that a return belongs to, or NONE; and the lowest one above the return."""
    index, above = nearest_patch(cell, patches, z)
    if index != NONE:
        excess = abs(z - patches[index].z) - SAME_SURFACE
        if excess > 0.0 and excess**2 > min(
            aged_variance(patches[index], sensing), SAME_SURFACE**2
        ):
            index = NONE
    return index, above


@inline_kernel
def _begin(cell: np.record, patches: Array, above: int, z: float, sensing: Sensing) -> int:
    index = insert(cell, patches, above)
    patch = patches[index]
    patch.z = z
    patch.variance = 1.0
    patch.spread = 0.0
    patch.x = patch.y = 0
    patch.eye = -math.inf
    patch.time = sensing.time
    patch.walked = sensing.walked
    patch.evidence = 0
    return index


@inline_kernel
def _vouch(cell: np.record, patch: np.record, evidence: int, needed: int, sensing: Sensing) -> None:
    if sensing.time - patch.time > CONFIRM_WITHIN:
        patch.time = sensing.time
        patch.evidence = 0
    patch.evidence += evidence
    if patch.evidence >= needed:
        patch.evidence = CONFIRMED
        if abs(patch.z - cell.level) < STOREY:
            clear_notes(cell)


@inline_kernel
def _update(
    cell: np.record,
    patches: Array,
    index: int,
    u: float,
    v: float,
    z: float,
    sigma: float,
    eye: float,
    sensing: Sensing,
) -> int:
    """Average a return into a patch; `u` and `v` are its place in the cell, from 0 to 1.

    The variance grows only with walking, so a map that is seen at rest stays where it is.
    Returns 1 if the patch has thereby swallowed the one under it.
    """
    patch = patches[index]
    variance = aged_variance(patch, sensing)
    gain = variance / (variance + sigma * sigma)
    smoothing = max(gain, _SMOOTHING)
    patch.spread += _SMOOTHING * (abs(z - patch.z) - patch.spread)
    patch.z += gain * (z - patch.z)
    patch.variance = (1.0 - gain) * variance
    patch.x += int(smoothing * ((u - 0.5) * OFFSET_STEPS - patch.x))
    patch.y += int(smoothing * ((v - 0.5) * OFFSET_STEPS - patch.y))
    patch.eye = max(patch.eye, eye)
    patch.walked = sensing.walked
    patch.misses = 0
    if patch.evidence != CONFIRMED:
        return 0
    patch.time = sensing.time
    if patch.below != NONE and patch.z - patches[patch.below].z < _MERGE_WITHIN:
        remove(cell, patches, index, patch.below)
        return 1
    if patch.below == NONE and cell.top != index:
        _vote_against(patches[cell.top], patch, index)
    return 0


@inline_kernel
def _vote_against(top: np.record, ground: np.record, index: int) -> None:
    """A patch just over the ground may be that same ground, as an error in tilt put it from afar.

    No ray ends far enough beyond it to see through it, so returns on the ground are its misses.
    """
    close = top.below == index and top.z - ground.z < 2.0 * SAME_SURFACE
    outdated = ground.variance < top.variance and ground.time - top.time > _MISSED_FOR
    if close and outdated and top.misses < _MOST_MISSES:
        top.misses += 1
