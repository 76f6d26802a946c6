"""Rays against the boxes that worlds are made of, and the capsules that legs are made of."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_sim.relief import Relief, relief_height

# A box is one row: centre, half sizes, its three axes in the world, and half its extent in x and y.
CENTRE, HALF, AXES, EXTENT, BOX_WIDTH = 0, 3, 6, 15, 17


class Ground(NamedTuple):
    """All that a foot can stand on."""

    boxes: Array
    relief: Relief


def pack_box(centre: Array, half: Array, rotation: Array) -> Array:
    """One row of a box table. `rotation` is world from box."""
    return np.concatenate([centre, half, rotation.T.ravel(), (np.abs(rotation) @ half)[:2]])


@kernel
def hit_box(
    boxes: Array, i: int, x: float, y: float, z: float, dx: float, dy: float, dz: float
) -> float:
    """How far the ray goes before it is inside box `i`: 0 from within, infinite on a miss."""
    x, y, z = x - boxes[i, CENTRE], y - boxes[i, CENTRE + 1], z - boxes[i, CENTRE + 2]
    enter, leave = 0.0, math.inf
    for axis in range(3):
        k = AXES + 3 * axis
        start = boxes[i, k] * x + boxes[i, k + 1] * y + boxes[i, k + 2] * z
        rate = boxes[i, k] * dx + boxes[i, k + 1] * dy + boxes[i, k + 2] * dz
        half = boxes[i, HALF + axis]
        if abs(rate) < 1e-12:
            if abs(start) > half + 1e-9:
                return math.inf
            continue
        inverse = 1.0 / rate
        a, b = (-half - start) * inverse, (half - start) * inverse
        enter, leave = max(enter, min(a, b)), min(leave, max(a, b))
        if enter > leave:
            return math.inf
    return enter


@kernel
def hit_capsule(
    capsules: Array, i: int, x: float, y: float, z: float, dx: float, dy: float, dz: float
) -> float:
    """The distance along a unit ray to capsule `i`, a row of two ends and a radius.

    The capsule is taken as the sphere on its axis that is nearest to the ray, which gives the
    exact outline and a depth within one radius.
    """
    ax, ay, az = capsules[i, 0] - x, capsules[i, 1] - y, capsules[i, 2] - z
    ux = capsules[i, 3] - capsules[i, 0]
    uy = capsules[i, 4] - capsules[i, 1]
    uz = capsules[i, 5] - capsules[i, 2]
    a_along, u_along = ax * dx + ay * dy + az * dz, ux * dx + uy * dy + uz * dz
    across = ux * ux + uy * uy + uz * uz - u_along * u_along
    s = (a_along * u_along - (ax * ux + ay * uy + az * uz)) / max(across, 1e-12)
    s = min(max(s, 0.0), 1.0)
    px, py, pz, along = ax + s * ux, ay + s * uy, az + s * uz, a_along + s * u_along
    inside = capsules[i, 6] ** 2 - (px * px + py * py + pz * pz - along * along)
    return along - math.sqrt(inside) if inside > 0 and along > 0 else math.inf


@kernel
def ground_below(ground: Ground, x: float, y: float, z: float) -> float:
    """The height of the first surface under a point; `z` itself inside the ground."""
    boxes, drop = ground.boxes, max(z - relief_height(ground.relief, x, y), 0.0)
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
def cast(boxes: Array, capsules: Array, origin: Array, directions: Array) -> Array:
    """The range of each unit ray (n, 3) from one origin; infinite where nothing is hit."""
    ranges = np.empty(len(directions))
    x, y, z = origin[0], origin[1], origin[2]
    for n in range(len(directions)):
        dx, dy, dz = directions[n, 0], directions[n, 1], directions[n, 2]
        nearest = math.inf
        for i in range(len(boxes)):
            nearest = min(nearest, hit_box(boxes, i, x, y, z, dx, dy, dz))
        for i in range(len(capsules)):
            nearest = min(nearest, hit_capsule(capsules, i, x, y, z, dx, dy, dz))
        ranges[n] = nearest
    return ranges
