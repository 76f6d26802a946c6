"""Distances between the robot's solids and boxes."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_sim.collision.rays import AXES, CENTRE, HALF, box_corner, box_distance, nearest_in_box

_GOLDEN = (math.sqrt(5) - 1) / 2
_SECTIONS = 20  # leave under a ten-thousandth of a segment


@noalloc_kernel
def touches_above(boxes: Array, capsules: Array, within: float, height: float) -> bool:
    """Whether a capsule comes `within` a box whose top, at that place, is above `height`.

    `boxes` is a box table. Each row of `capsules` is two ends and a radius, in the world.
    """
    for i in range(len(boxes)):
        for j in range(len(capsules)):
            x, y, z = _point(capsules, j, 0.5)
            ax, ay, az = _point(capsules, j, 0.0)
            half_length = math.sqrt((x - ax) ** 2 + (y - ay) ** 2 + (z - az) ** 2)
            if box_distance(boxes, i, x, y, z) > half_length + capsules[j, 6] + within:
                continue
            gap, fraction = _capsule_gap(boxes, i, capsules, j)
            x, y, z = _point(capsules, j, fraction)
            if gap <= within and _top_beside(boxes, i, x, y, z) > height:
                return True
    return False


@kernel
def robot_gap(boxes: Array, i: int, torso: Array, capsules: Array) -> float:
    """From box `i` to the nearest of the capsules and the one box in `torso`; 0 on contact.

    Two boxes are nearest at an edge of one or the other.
    """
    gap = math.inf
    for j in range(len(capsules)):
        gap = min(gap, _capsule_gap(boxes, i, capsules, j)[0])
    own = _edges(torso, 0)
    theirs = _edges(boxes, i)
    for j in range(12):
        gap = min(gap, _capsule_gap(boxes, i, own, j)[0], _capsule_gap(torso, 0, theirs, j)[0])
    return max(gap, 0.0)


@kernel
def _edges(boxes: Array, i: int) -> Array:
    """As twelve capsules of no radius."""
    edges = np.zeros((12, 7))
    row = 0
    for corner in range(8):
        for axis in range(3):
            if corner >> axis & 1:
                continue
            for coordinate in range(3):
                edges[row, coordinate] = box_corner(boxes, i, corner, coordinate)
                edges[row, 3 + coordinate] = box_corner(boxes, i, corner | 1 << axis, coordinate)
            row += 1
    return edges


@noalloc_kernel
def _capsule_gap(boxes: Array, i: int, capsules: Array, j: int) -> tuple[float, float]:
    """The gap, and the share of the capsule's axis at which it is least. It is convex in that."""
    low = 0.0
    high = 1.0
    for _ in range(_SECTIONS):
        section = _GOLDEN * (high - low)
        left = _distance_at(boxes, i, capsules, j, high - section)
        if left < _distance_at(boxes, i, capsules, j, low + section):
            high = low + section
        else:
            low = high - section
    return _distance_at(boxes, i, capsules, j, low) - capsules[j, 6], low


@noalloc_kernel
def _distance_at(boxes: Array, i: int, capsules: Array, j: int, fraction: float) -> float:
    x, y, z = _point(capsules, j, fraction)
    return box_distance(boxes, i, x, y, z)


@inline_kernel
def _point(capsules: Array, j: int, fraction: float) -> tuple[float, float, float]:
    return (
        capsules[j, 0] + fraction * (capsules[j, 3] - capsules[j, 0]),
        capsules[j, 1] + fraction * (capsules[j, 4] - capsules[j, 1]),
        capsules[j, 2] + fraction * (capsules[j, 5] - capsules[j, 2]),
    )


@noalloc_kernel
def _top_beside(boxes: Array, i: int, x: float, y: float, z: float) -> float:
    """The height of box `i`'s top face, where that is nearest to a point."""
    top = boxes[i, CENTRE + 2] + boxes[i, HALF + 2] * boxes[i, AXES + 8]
    for axis in range(2):
        top += nearest_in_box(boxes, i, axis, x, y, z)[0] * boxes[i, AXES + 3 * axis + 2]
    return float(top)
