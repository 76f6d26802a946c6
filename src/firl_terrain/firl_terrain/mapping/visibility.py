"""What a cloud says of the space that its rays crossed: patches that are gone, and drops."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_terrain.mapping.fusion import CONFIRM_WITHIN, SAME_SURFACE, Sensing, to_map
from firl_terrain.mapping.patches import (
    CONFIRMED,
    NONE,
    OFFSET_STEPS,
    STEEP_RAYS,
    is_overlooked,
    note_level,
    remove,
)
from firl_terrain.mapping.range_image import AT_EDGE, BEYOND, SILENT, RangeImage, look_at, support
from firl_terrain.mapping.surface import MAX_PITCH

# A patch is stale once the robot has walked this far without seeing it, m.
STALE_AFTER = 4.0
# A proven drop is marked this far out from its rim, m. Further out may be floor, reached otherwise.
DROP_BAND = 0.4
# Patches are tested out to this range, m.
CLEARING_RANGE = 3.5
# A depth camera gives nothing for a surface that is too near, so silence counts from here, m.
_SILENT_FROM = 0.5
# This near, a patch that is there gets returns, so one at an edge that gets none is a blur, m.
_TRIMMING_RANGE = 1.5
# A patch is tested in every other cloud, so a return from beyond it counts for two.
_SILENCE_WEIGHT = 1
_RETURN_WEIGHT = 2
_PILE_GAP = 0.35  # m between patches of one thing, as a sparse sensor sees it
_RECENT = 0.15  # s after a return, in which a patch is not tested
_LATELY = 0.45  # s
_MAX_RAYS = 800  # of a cloud, that are followed back
_LONGEST_SHADOW = 3.0  # m
_LEAST_SUPPORT = 3  # of a return that proves a drop


@noalloc_kernel
def clear_seen_through(
    cells: Array,
    patches: Array,
    image: RangeImage,
    map_from_rays: Array,
    sensing: Sensing,
    window: Array,
    reach: float,
    forget_after: int,
    turn: int,
) -> int:
    """Count a miss for each patch that the sensor sees past, and remove those that have enough.

    `window` is the low and high column and row to look at, and `reach` the sensor's range.
    Every other row is taken, by `turn`. Returns how many patches were removed.
    """
    m = _inverse(map_from_rays)
    eye = map_from_rays[0, 3], map_from_rays[1, 3], map_from_rays[2, 3]
    removed = 0
    for row in range(window[0, 1] + (window[0, 1] + turn) % 2, window[1, 1] + 1, 2):
        for column in range(window[0, 0], window[1, 0] + 1):
            cell = cells[np.uint32(row), np.uint32(column)]
            above = NONE
            index = cell.top
            while index != NONE:
                patch = patches[np.uint32(index)]
                below = patch.below
                age = sensing.time - patch.time
                gone = patch.evidence != CONFIRMED and age > CONFIRM_WITHIN
                if patch.evidence == CONFIRMED and age > _RECENT:
                    a = (column + patch.x * (1 / OFFSET_STEPS)) * sensing.resolution - eye[0]
                    b = (row + patch.y * (1 / OFFSET_STEPS)) * sensing.resolution - eye[1]
                    c = patch.z - eye[2]
                    x = m[0][0] * a + m[0][1] * b + m[0][2] * c
                    y = m[1][0] * a + m[1][1] * b + m[1][2] * c
                    z = m[2][0] * a + m[2][1] * b + m[2][2] * c
                    weight = _miss_weight(image, x, y, z, reach)
                    stale = sensing.walked - patch.walked > STALE_AFTER
                    patch.misses += 3 * weight if stale else weight
                    gone = patch.misses >= forget_after
                if gone:
                    remove(cell, patches, above, index)
                    removed += 1
                    stood = below != NONE and patch.z - patches[below].z < _PILE_GAP
                    if stood and patch.evidence == CONFIRMED:
                        toppled, above = _topple(cell, patches, patch.z, sensing.time)
                        removed += toppled
                else:
                    above = index
                index = below
    return removed


@inline_kernel
def _inverse(m: Array) -> tuple[tuple[float, float, float], ...]:
    """Of the 3 × 3 part of a rotation with a shear, whose determinant is 1."""
    return _cross(m, 1, 2), _cross(m, 2, 0), _cross(m, 0, 1)


@inline_kernel
def _cross(m: Array, a: int, b: int) -> tuple[float, float, float]:
    return (
        m[1, a] * m[2, b] - m[2, a] * m[1, b],
        m[2, a] * m[0, b] - m[0, a] * m[2, b],
        m[0, a] * m[1, b] - m[1, a] * m[0, b],
    )


@noalloc_kernel
def _topple(cell: np.record, patches: Array, z: float, now: float) -> tuple[int, int]:
    """Remove the pile that stood on a patch at `z`, as far as it has had no return lately.

    Level rays often give no return, so the upper part of a thing that has left is seldom seen
    through. Returns how many patches went, and the lowest that is left above `z`.
    """
    count = 0
    while True:
        above = NONE
        lowest = NONE
        index = cell.top
        while index != NONE and patches[index].z > z:
            above = lowest
            lowest = index
            index = patches[index].below
        patch = patches[lowest]
        if lowest == NONE or patch.z - z > _PILE_GAP or now - patch.time < _LATELY:
            return count, lowest
        z = patch.z
        remove(cell, patches, above, lowest)
        count += 1


@inline_kernel
def _miss_weight(image: RangeImage, x: float, y: float, z: float, reach: float) -> int:
    distance = math.sqrt(x * x + y * y + z * z)
    if distance > CLEARING_RANGE:
        return 0
    seen = look_at(image, x, y, z, 1.02 * distance + 0.04)
    if seen == SILENT and _SILENT_FROM < distance < 0.7 * reach:
        return _SILENCE_WEIGHT
    if seen == AT_EDGE and distance < _TRIMMING_RANGE:
        return _RETURN_WEIGHT
    return _RETURN_WEIGHT if seen == BEYOND else 0


@noalloc_kernel
def trace_shadows(
    cells: Array,
    patches: Array,
    image: RangeImage,
    own: Array,
    map_from_rays: Array,
    sensing: Sensing,
    ground: float,
    turn: int,
) -> None:
    """Follow falling rays back over unknown ground to its rim, and note how low they passed.

    A ray that comes down at the robot's own `ground` has passed over an obstacle, behind which
    nothing is sunken. A share of the rays is taken, which changes with `turn`.
    """
    m = map_from_rays
    size = sensing.resolution
    stride = len(image.rays) // _MAX_RAYS + 1
    for k in range(turn % stride, len(image.rays), stride):
        x, y, z = to_map(m, image.rays, k)
        length = math.sqrt((x - m[0, 3]) ** 2 + (y - m[1, 3]) ** 2)
        if own[k] or z > m[2, 3] - 0.2 or length < 3.0 * size:
            continue
        back = (m[0, 3] - x) / length, (m[1, 3] - y) / length, size * (m[2, 3] - z) / length
        end = x / size + 0.5, y / size + 0.5, z
        steps = int(min(length, _LONGEST_SHADOW) / size)
        count, rim = _to_rim(cells, patches, end, back, steps, m[2, 3] - SAME_SURFACE)
        dipped = count > 1 and rim > z + SAME_SURFACE
        if dipped and support(image, k, (m[2, 0], m[2, 1], m[2, 2])) >= _LEAST_SUPPORT:
            sigma = sensing.noise + sensing.noise_per_metre * length
            _note_shadow(
                cells, end, back, count, rim, sigma, z < ground - 2 * SAME_SURFACE, sensing
            )


@inline_kernel
def _to_rim(
    cells: Array,
    patches: Array,
    end: tuple[float, float, float],
    back: tuple[float, float, float],
    steps: int,
    ceiling: float,
) -> tuple[int, float]:
    """Steps back to the first cell with a patch under `ceiling`, and the height of its top.

    The cell before the return is passed over, since a face may straddle two. There are no steps
    if the ray seems to have come from under that patch, as a reflection does.
    """
    for n in range(2, steps):
        u = end[0] + n * back[0]
        v = end[1] + n * back[1]
        z = end[2] + n * back[2]
        if not (0 <= v < cells.shape[0] and 0 <= u < cells.shape[1]):
            break
        index = cells[np.uint32(v), np.uint32(u)].top
        while index != NONE:
            patch = patches[index]
            if patch.evidence == CONFIRMED and patch.z < ceiling and not is_overlooked(patch, z):
                return n if patch.z < z + SAME_SURFACE + back[2] else 0, patch.z
            index = patch.below
    return 0, 0.0


@inline_kernel
def _note_shadow(
    cells: Array,
    end: tuple[float, float, float],
    back: tuple[float, float, float],
    count: int,
    rim: float,
    sigma: float,
    descends: bool,
    sensing: Sensing,
) -> None:
    """From the return back to the rim. Each cell learns from all of the ray that lay beyond it."""
    size = sensing.resolution
    # A ray over stairs dips under the line of their noses for less than a tread.
    dip = max(back[2] / size - MAX_PITCH, 0.0) * sensing.step_height / MAX_PITCH
    steep = rim - end[2] > sensing.ramp_grade * count * size
    sunken = drop = False
    for n in range(1, count):
        z = end[2] + n * back[2]
        run = (count - n) * size
        if rim - z > sensing.step_height + sigma:
            sunken = descends
            drop |= rim - z > MAX_PITCH * (run + size) + dip + 2.0 * sigma and run > size
        cell = cells[np.uint32(end[1] + n * back[1]), np.uint32(end[0] + n * back[0])]
        note_level(cell, rim)
        if not cell.bound < z:
            cell.bound = z
        cell.sunken |= sunken
        if sunken and steep and cell.steep < STEEP_RAYS:
            cell.steep += 1
        if drop and run <= DROP_BAND:
            cell.unseen = math.inf


@noalloc_kernel
def forget_stale_ground(
    cells: Array,
    patches: Array,
    centre: tuple[float, float, float],
    radii: tuple[float, float],
    sensing: Sensing,
) -> int:
    """Remove stale ground in a ring round a point on the ground. Returns how many patches went.

    The odometry has drifted since it was seen, so it must be seen again before it takes a foot.
    Whatever stands more than a step high stays, until it is seen through. The far face of a gap
    goes, or it would make the gap seem narrower by the drift.
    """
    size = sensing.resolution
    x, y, level = centre
    inner, outer = radii
    removed = 0
    rows, columns = cells.shape
    for row in range(max(int((y - outer) / size), 0), min(int((y + outer) / size) + 2, rows)):
        last = min(int((x + outer) / size) + 2, columns)
        for column in range(max(int((x - outer) / size), 0), last):
            if not inner <= math.hypot(column * size - x, row * size - y) <= outer:
                continue
            cell = cells[row, column]
            if _rise_near(cell, patches, level, outer) > sensing.step_height:
                continue
            above = NONE
            index = cell.top
            while index != NONE:
                patch = patches[index]
                below = patch.below
                if abs(patch.z - level) < outer and sensing.walked - patch.walked > STALE_AFTER:
                    remove(cell, patches, above, index)
                    removed += 1
                else:
                    above = index
                index = below
    return removed


@inline_kernel
def _rise_near(cell: np.record, patches: Array, level: float, within: float) -> float:
    highest = -math.inf
    lowest = math.inf
    index = cell.top
    while index != NONE:
        if abs(patches[index].z - level) < within and patches[index].evidence == CONFIRMED:
            highest = max(highest, patches[index].z)
            lowest = patches[index].z
        index = patches[index].below
    return highest - max(lowest, level)
