"""What sensors meet and feet do not: grass, and ground that gives no return."""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_sim.collision.rays import box_distance, hit_box

FREE_PATH = 0.15  # m that a ray goes into grass, on average


class Cover(NamedTuple):
    """Two box tables: the space that grass fills, and the space from which nothing returns."""

    grass: Array
    dark: Array


def apply_cover(
    cover: Cover, origin: Array, rays: Array, ranges: Array, random: np.random.Generator
) -> None:
    """End some of the unit rays (n, 3) in the grass, and make lost `ranges` NaN, in place.

    `origin` (3,) and `rays` are in the world.
    """
    if len(cover.grass) or len(cover.dark):
        _apply(cover, origin, rays, ranges, random.exponential(FREE_PATH, len(rays)))


@kernel
def _apply(cover: Cover, origin: Array, rays: Array, ranges: Array, paths: Array) -> None:
    x, y, z = origin[0], origin[1], origin[2]
    for n in range(len(rays)):
        dx, dy, dz = rays[n, 0], rays[n, 1], rays[n, 2]
        for i in range(len(cover.grass)):
            end = hit_box(cover.grass, i, x, y, z, dx, dy, dz) + paths[n]
            if end < ranges[n] and _holds(cover.grass, i, origin, rays, n, end):
                ranges[n] = end
        for i in range(len(cover.dark)):
            if ranges[n] < math.inf and _holds(cover.dark, i, origin, rays, n, ranges[n]):
                ranges[n] = math.nan


@kernel
def _holds(boxes: Array, i: int, origin: Array, rays: Array, n: int, along: float) -> bool:
    x = origin[0] + along * rays[n, 0]
    y = origin[1] + along * rays[n, 1]
    return box_distance(boxes, i, x, y, origin[2] + along * rays[n, 2]) == 0
