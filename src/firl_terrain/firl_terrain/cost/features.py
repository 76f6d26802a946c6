"""What the heights mean to a walking robot: gaps, edges and risers."""

import math
from typing import NamedTuple

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import SUNKEN, TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_terrain.cost.bridging import bridge_gaps
from firl_terrain.cost.voids import join_voids
from firl_terrain.grids import box_max, box_min, cells
from firl_terrain.mapping.surface import DIPPED, MAX_TREAD, MIN_RISER, STEP_RADIUS

# A riser ends in level ground within this distance, on both sides, m.
RISER_REACH = 0.2
# Ground is level where it rises less steeply than this.
TREAD_GRADE = 0.3
NO_RISER, LONE_RISER, FLIGHT_RISER = range(3)


class Features(NamedTuple):
    """(ny, nx) grids."""

    ground: Array  # the height, with gaps bridged
    gap: Array  # bridged, and known to be deep
    step: Array  # between the highest and lowest ground beside each cell
    walkable: Array  # the ground, but NaN beside a step that is too high
    wall: Array  # on the upper side of such a step
    unsupported: Array  # on its lower side, or over a void
    sunken: Array  # unknown, and lower than its rim: a drop, stairs or a ramp
    riser: Array  # NO_RISER, LONE_RISER or FLIGHT_RISER
    top: Array  # the highest ground beside each cell


def find_features(terrain: TerrainMap, robot: RobotConfig) -> Features:
    """Classify every cell of a map whose outermost cells are unknown."""
    resolution = terrain.resolution
    limit = robot.step_height
    ground, gap = bridge_gaps(terrain, robot)
    void = join_voids(terrain, ground, gap, robot)
    ground[void] = np.nan
    gap &= ~void
    unknown = np.isnan(ground)
    radius = cells(STEP_RADIUS, resolution)
    top = box_max(ground, radius)
    step = np.where(unknown, 0, top - box_min(ground, radius))
    # A step is too high once it is so by more than its heights' error.
    sigma = np.where(np.isnan(terrain.height), np.float32(MIN_RISER), terrain.height_sigma)
    low = box_min(ground + sigma, radius)
    high = box_max(ground - sigma, radius)
    edge = ~unknown & (high - low > limit)
    # A vertical face is an edge too, even if the ground at its foot has not been seen.
    face = (terrain.span > limit + 2 * terrain.height_sigma) & _beside(unknown)
    lower_side = edge & (ground < high - limit / 2)
    # A tread beside a rail is a step above the tread before it, but no part of the rail.
    wall = face | (edge & (ground > low + np.where(lower_side, limit, limit / 2)))
    unsupported = lower_side | (unknown & _beside(face)) | void
    sunken = unknown & ((terrain.void == SUNKEN) | (terrain.void == DIPPED))
    walkable = np.where(edge | face, np.float32(np.nan), ground)
    riser = _risers(walkable, step, resolution, limit)
    return Features(ground, gap, step, walkable, wall, unsupported, sunken, riser, top)


def _beside(marked: Array) -> Array:
    out = marked.copy()
    out[1:] |= marked[:-1]
    out[:-1] |= marked[1:]
    out[:, 1:] |= marked[:, :-1]
    out[:, :-1] |= marked[:, 1:]
    return out


@kernel
def gradient(ground: Array, i: int, j: int) -> tuple[float, float]:
    """Sobel's rise per cell in x and y. Unknown neighbours on a line leave that line out."""
    east = north = east_weight = north_weight = 0.0
    for k in range(-1, 2):
        weight = 2.0 - abs(k)
        rise = ground[i + k, j + 1] - ground[i + k, j - 1]
        if rise == rise:
            east = east + weight * rise
            east_weight = east_weight + 2.0 * weight
        rise = ground[i + 1, j + k] - ground[i - 1, j + k]
        if rise == rise:
            north = north + weight * rise
            north_weight = north_weight + 2.0 * weight
    return east / max(east_weight, 1.0), north / max(north_weight, 1.0)


@kernel
def _risers(ground: Array, step: Array, resolution: float, step_height: float) -> Array:
    """A riser has level ground on both sides. One of a flight has another a tread away."""
    riser = np.zeros(ground.shape, np.uint8)
    for i in range(1, ground.shape[0] - 1):
        for j in range(1, ground.shape[1] - 1):
            if step[i, j] < MIN_RISER or math.isnan(ground[i, j]):
                continue
            east, north = gradient(ground, i, j)
            size = math.sqrt(east * east + north * north)
            if not size > 0.0:
                continue
            di = round(1.3 * north / size)
            dj = round(1.3 * east / size)
            upper, highest = _walk(ground, i, j, di, dj, resolution, 1.0)
            lower, lowest = _walk(ground, i, j, -di, -dj, resolution, -1.0)
            if upper - lower >= 0.75 * MIN_RISER:
                second = highest - upper >= MIN_RISER or lower - lowest >= MIN_RISER
                flight = second and highest - lowest > step_height
                riser[i, j] = FLIGHT_RISER if flight else LONE_RISER
    return riser


@kernel
def _walk(
    ground: Array, i: int, j: int, di: int, dj: int, resolution: float, sign: float
) -> tuple[float, float]:
    """Walk up (`sign` 1) or down a riser. Returns the height of the level ground at its end, or
    NaN if there is none; and the height that one more riser, within a tread, leads to.
    """
    stride = resolution * math.sqrt(di * di + dj * dj)
    tread = math.nan
    last = ground[i, j]
    before = ground[i, j]
    for k in range(1, int((MAX_TREAD + 2.0 * STEP_RADIUS) / stride) + 2):
        here = ground[i + k * di, j + k * dj]
        if math.isnan(here):  # also at the map's rim
            tread = last if math.isnan(tread) else tread
            break
        if math.isnan(tread):
            if k > 1 and sign * (here - last) < TREAD_GRADE * stride:
                tread = last
            elif k * stride > RISER_REACH + stride:
                break
        elif sign * (here - before) >= 0.75 * MIN_RISER and sign * (here - tread) >= MIN_RISER:
            return tread, here
        before = last
        last = here
    return tread, tread
