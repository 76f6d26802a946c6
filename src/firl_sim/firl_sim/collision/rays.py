"""Rays against the boxes that worlds are made of, and the capsules that legs are made of."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_sim.worlds.heightfield import HeightField, height_field_at

# A box is one row: centre, half sizes, its three axes in the world, and half its extent in x and y.
CENTRE = 0
HALF = 3
AXES = 6
EXTENT = 15
BOX_WIDTH = 17
NO_BOXES = np.empty((0, BOX_WIDTH))
_SECTORS = 128  # of azimuth, into which a cast sorts its rays


class Ground(NamedTuple):
    """All that a foot can stand on."""

    boxes: Array
    relief: HeightField


def pack_box(centre: Array, half: Array, rotation: Array) -> Array:
    """One row of a box table. `rotation` is world from box.

    `centre` (3,) is in the world, and `half` (3,) is half of each side, m.
    """
    return np.concatenate([centre, half, rotation.T.ravel(), (np.abs(rotation) @ half)[:2]])


@inline_kernel
def hit_box(
    boxes: Array, i: int, x: float, y: float, z: float, dx: float, dy: float, dz: float
) -> float:
    """How far the ray goes before it is inside box `i`: 0 from within, infinite on a miss."""
    x = x - boxes[i, CENTRE]
    y = y - boxes[i, CENTRE + 1]
    z = z - boxes[i, CENTRE + 2]
    enter = 0.0
    leave = math.inf
    for axis in range(3):
        k = AXES + 3 * axis
        start = boxes[i, k] * x + boxes[i, k + 1] * y + boxes[i, k + 2] * z
        rate = boxes[i, k] * dx + boxes[i, k + 1] * dy + boxes[i, k + 2] * dz
        half = boxes[i, HALF + axis]
        inverse = 1.0 / rate
        a = (-half - start) * inverse
        b = (half - start) * inverse
        parallel = abs(rate) < 1e-12  # selects, and no branches, so that `cast` is vectorised
        beside = math.inf if abs(start) > half + 1e-9 else 0.0
        enter = max(enter, beside if parallel else min(a, b))
        leave = min(leave, math.inf if parallel else max(a, b))
    return math.inf if enter > leave else enter


@inline_kernel
def hit_capsule(
    capsules: Array, i: int, x: float, y: float, z: float, dx: float, dy: float, dz: float
) -> float:
    """The distance along a unit ray to capsule `i`, a row of two ends and a radius.

    The capsule is taken as the sphere on its axis that is nearest to the ray, which gives the
    exact outline and a depth within one radius.
    """
    ax = capsules[i, 0] - x
    ay = capsules[i, 1] - y
    az = capsules[i, 2] - z
    ux = capsules[i, 3] - capsules[i, 0]
    uy = capsules[i, 4] - capsules[i, 1]
    uz = capsules[i, 5] - capsules[i, 2]
    a_along = ax * dx + ay * dy + az * dz
    u_along = ux * dx + uy * dy + uz * dz
    across = ux * ux + uy * uy + uz * uz - u_along * u_along
    s = (a_along * u_along - (ax * ux + ay * uy + az * uz)) / max(across, 1e-12)
    s = min(max(s, 0.0), 1.0)
    px = ax + s * ux
    py = ay + s * uy
    pz = az + s * uz
    along = a_along + s * u_along
    inside = capsules[i, 6] ** 2 - (px * px + py * py + pz * pz - along * along)
    depth = along - math.sqrt(inside)
    return depth if (inside > 0) & (along > 0) else math.inf


@noalloc_kernel
def ground_below(ground: Ground, x: float, y: float, z: float) -> float:
    """The height of the first surface under a point; `z` itself inside the ground."""
    boxes = ground.boxes
    drop = max(z - height_field_at(ground.relief, x, y), 0.0)
    for i in range(len(boxes)):
        near_x = abs(x - boxes[i, CENTRE]) <= boxes[i, EXTENT] + 1e-9
        if near_x and abs(y - boxes[i, CENTRE + 1]) <= boxes[i, EXTENT + 1] + 1e-9:
            drop = min(drop, hit_box(boxes, i, x, y, z, 0.0, 0.0, -1.0))
    return z - drop


@kernel
def grounds_below(ground: Ground, xy: Array, z: float) -> Array:
    """`ground_below` for points (n, 2)."""
    heights = np.empty(len(xy))
    for n in range(len(xy)):
        heights[n] = ground_below(ground, xy[n, 0], xy[n, 1], z)
    return heights


@kernel
def boxes_near(boxes: Array, place: Array, reach: float) -> Array:
    """The rows whose bounds come within `reach` of a place, along x and along y.

    `boxes` is a box table, and `place` begins with x and y in the world.
    """
    near = np.empty(len(boxes), np.bool_)
    for i in range(len(boxes)):
        gap_x = abs(place[0] - boxes[i, CENTRE]) - boxes[i, EXTENT]
        gap_y = abs(place[1] - boxes[i, CENTRE + 1]) - boxes[i, EXTENT + 1]
        near[i] = max(gap_x, gap_y) < reach
    return boxes[near]


@inline_kernel
def nearest_in_box(
    boxes: Array, i: int, axis: int, x: float, y: float, z: float
) -> tuple[float, float]:
    """Along one of box `i`'s axes: where its nearest point to (x, y, z) is, and how far off."""
    k = AXES + 3 * axis
    along = boxes[i, k] * (x - boxes[i, CENTRE]) + boxes[i, k + 1] * (y - boxes[i, CENTRE + 1])
    along += boxes[i, k + 2] * (z - boxes[i, CENTRE + 2])
    nearest = min(max(along, -boxes[i, HALF + axis]), boxes[i, HALF + axis])
    return nearest, along - nearest


@inline_kernel
def box_distance(boxes: Array, i: int, x: float, y: float, z: float) -> float:
    """From a point to box `i`; 0 from within."""
    square = 0.0
    for axis in range(3):
        square += nearest_in_box(boxes, i, axis, x, y, z)[1] ** 2
    return math.sqrt(square)


@inline_kernel
def box_corner(boxes: Array, i: int, corner: int, coordinate: int) -> float:
    """The x, y or z of a corner of box `i`. Bit k of `corner` is its side along axis k."""
    value = boxes[i, CENTRE + coordinate]
    for axis in range(3):
        side = 1.0 if corner >> axis & 1 else -1.0
        value += side * boxes[i, HALF + axis] * boxes[i, AXES + 3 * axis + coordinate]
    return float(value)


def cast(boxes: Array, capsules: Array, origin: Array, directions: Array) -> Array:
    """The range of each unit ray (n, 3) from one origin; infinite where nothing is hit.

    The rays are sorted into sectors of azimuth, and each solid is tried on those that it spans.
    """
    count = len(directions)
    places = np.empty(count, np.uint32)
    starts = np.zeros(_SECTORS + 2, np.uint32)
    rays = np.empty((3, count))
    ranges = np.full(count, math.inf)
    _sort_into_sectors(directions, places, starts, rays)
    _cast_sorted(boxes, capsules, origin, starts, rays, ranges)
    return ranges.take(places)


@noalloc_kernel
def _sort_into_sectors(directions: Array, places: Array, starts: Array, rays: Array) -> None:
    """Ray n goes to column `places[n]` of `rays`, in which sector k begins at `starts[k]`."""
    for n in range(len(directions)):
        places[n] = math.floor(_bearing(directions[n, 0], directions[n, 1])) % _SECTORS + 1
    for n in range(len(directions)):
        starts[places[n] + 1] += 1
    for k in range(1, len(starts)):
        starts[k] += starts[k - 1]
    for n in range(len(directions)):
        sector = places[n]
        place = places[n] = starts[sector]
        starts[sector] += 1
        for axis in range(3):
            rays[axis, place] = directions[n, axis]


@noalloc_kernel
def _cast_sorted(
    boxes: Array, capsules: Array, origin: Array, starts: Array, rays: Array, ranges: Array
) -> None:
    x, y, z = origin[0], origin[1], origin[2]
    for i in range(len(boxes) + len(capsules)):
        first, last = _sectors_of(boxes, capsules, i, x, y)
        for lap in range(first // _SECTORS * _SECTORS, last + 1, _SECTORS):
            begin = starts[max(first - lap, 0)]
            end = starts[min(last + 1 - lap, _SECTORS)]
            dx = rays[0][begin:end]
            dy = rays[1][begin:end]
            dz = rays[2][begin:end]
            nearest = ranges[begin:end]
            if i < len(boxes):
                for n in range(len(nearest)):
                    nearest[n] = min(nearest[n], hit_box(boxes, i, x, y, z, dx[n], dy[n], dz[n]))
            else:
                j = i - len(boxes)
                for n in range(len(nearest)):
                    hit = hit_capsule(capsules, j, x, y, z, dx[n], dy[n], dz[n])
                    nearest[n] = min(nearest[n], hit)


@kernel
def ray_ends(directions: Array, ranges: Array) -> Array:
    """Float32 points (m, 3), for those of the unit rays (n, 3) whose range is finite."""
    points = np.empty((len(ranges), 3), np.float32)
    count = 0
    for n in range(len(ranges)):
        for axis in range(3):
            points[count, axis] = directions[n, axis] * ranges[n]
        count += math.isfinite(ranges[n])
    return points[:count]


@inline_kernel
def _bearing(x: float, y: float) -> float:
    """A cheap stand-in for azimuth, in sectors. Opposite directions are half of them apart."""
    fraction = y / max(abs(x) + abs(y), 1e-30)
    return _SECTORS / 4 * (fraction if x >= 0 else 2 - fraction)


@noalloc_kernel
def _sectors_of(boxes: Array, capsules: Array, i: int, x: float, y: float) -> tuple[int, int]:
    """The first and last sector that eight corners span; all, if they surround (x, y)."""
    base = least = most = 0.0
    for corner in range(8):
        if i < len(boxes):
            px = box_corner(boxes, i, corner, 0)
            py = box_corner(boxes, i, corner, 1)
        else:
            j = i - len(boxes)
            end = 3 * (corner >> 2)
            px = capsules[j, end] + (1 if corner & 1 else -1) * capsules[j, 6]
            py = capsules[j, end + 1] + (1 if corner & 2 else -1) * capsules[j, 6]
        if abs(px - x) + abs(py - y) < 1e-9:
            return 0, _SECTORS - 1
        bearing = _bearing(px - x, py - y)
        if corner == 0:
            base = bearing
        offset = (bearing - base + _SECTORS / 2) % _SECTORS - _SECTORS / 2
        least = min(least, offset)
        most = max(most, offset)
    if most - least > _SECTORS / 2 - 1e-6:
        return 0, _SECTORS - 1
    return math.floor(base + least - 1e-6), math.floor(base + most + 1e-6)
