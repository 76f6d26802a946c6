"""What unknown ground must hide: between known places of different height, a climb or a descent.

Unknown ground is taken to be as high as the known ground that is nearest without crossing a wall.
Where two such heights meet there may be no way at all, and that is priced. Without this, a goal at
the top of a flight would seem cheaper to reach round the back of it.
"""

import numpy as np
import scipy

from firl_geometry.arrays import Array
from firl_geometry.jit import noalloc_kernel
from firl_terrain.cost.dijkstra import cheapest_parents
from firl_terrain.cost.features import Features
from firl_terrain.cost.flights import Flights
from firl_terrain.grids import block_sums, cells

_BLOCK = 0.2  # m: the side of the coarse cells that it is worked out on
# At the default weights, a hidden metre of height then costs about twice one by the narrowest
# flight that is in view.
_RISK_PER_GRADE = 150.0
_HARMLESS_RISE = 0.1  # m between two blocks
# A flight leads somewhere. It may go on this far unseen, m, until this much else has been seen.
_FLIGHT_GOES_ON = 3.0
_LANDING = 0.8
# The ground at its ends counts as this much nearer than any other, m.
_HEAD_START = 4.5


def hidden_climb(features: Features, flights: Flights, resolution: float) -> Array:
    """A risk for each unknown cell, from the change of height that the known cells imply."""
    stride = cells(_BLOCK, resolution)
    size = stride * resolution
    known = np.isfinite(features.walkable)
    count = block_sums(known, stride)
    heights = block_sums(np.where(known, features.walkable, 0), stride) / np.maximum(count, 1)
    barred = block_sums(features.wall | features.unsupported, stride) > 0
    stairs = np.zeros_like(known)
    stairs.flat[flights.cells] = True
    # Ground fills a block, which the top of a wall does not. A flight may be seen in stripes.
    needed = np.where(block_sums(stairs, stride) > 0, 0.5, 0.9) * stride**2
    heights[barred | (count < needed)] = np.nan
    if np.isnan(heights).all() or np.nanmax(heights) - np.nanmin(heights) <= _HARMLESS_RISE:
        return np.zeros(known.shape, np.float32)
    unseen = np.isnan(heights) & ~barred
    blocks = np.array(np.divmod(flights.cells, known.shape[1])) // stride
    first = np.unique(np.ravel_multi_index(tuple(blocks), barred.shape), return_index=True)[1]
    blocks = blocks[:, first]
    on_flight = np.zeros_like(barred)
    on_flight[tuple(blocks)] = True
    on_flight &= np.isfinite(heights)
    past_end = _extend_flights(heights, barred, on_flight, blocks, flights.up[first], size)
    starts = np.minimum(past_end - _HEAD_START, 0)
    implied = _spread_heights(heights, barred | on_flight, starts, size)
    free = on_flight | np.isfinite(past_end)
    # Spread twice as wide, so that no move of a search steps over it.
    rises = scipy.ndimage.maximum_filter(_hidden_rises(implied, unseen, free), 3) / 2
    risk = _RISK_PER_GRADE / size * rises
    fine = risk * ~free
    for axis, length in enumerate(known.shape):
        fine = fine.repeat(stride, axis)[(slice(None),) * axis + (slice(length),)]
        fine = scipy.ndimage.uniform_filter1d(fine, stride, axis)
    return np.asarray(fine * np.isnan(features.ground))


def _extend_flights(
    heights: Array, barred: Array, on_flight: Array, blocks: Array, up: Array, size: float
) -> Array:
    """How far each block lies straight past the end of a flight, m; infinite if it does not.

    Those that are unknown get that end's height in `heights`.
    `blocks` (2, n) are the rows and columns of the flights' cells, and `up` (n, 2) their x and y.
    """
    past_end = np.full(heights.shape, np.inf)
    other_ground = np.isfinite(heights) & ~on_flight
    going = on_flight[tuple(blocks)]
    blocks = blocks.T[going]
    for sign in (1, -1):
        levels = np.full(heights.shape, -np.inf)
        tops = sign * heights[tuple(blocks.T)]
        _walk_on(blocks, sign * up[going], tops, barred, other_ground, size, levels, past_end)
        beyond = np.isfinite(levels) & ~on_flight
        if not beyond.any():
            continue
        labels, count = scipy.ndimage.label(beyond & np.isnan(heights))
        furthest = np.full(count + 1, -np.inf)
        np.maximum.at(furthest, labels[labels > 0], levels[labels > 0])
        heights[labels > 0] = sign * furthest[labels[labels > 0]]
    return past_end


@noalloc_kernel
def _walk_on(
    blocks: Array,
    ways: Array,
    tops: Array,
    barred: Array,
    other_ground: Array,
    size: float,
    levels: Array,
    past_end: Array,
) -> None:
    """Carry each of `tops` from its row and column in `blocks`, along its x and y in `ways`."""
    rows, columns = barred.shape
    for k in range(len(blocks)):
        seen = 0.0
        for step in range(1, round(_FLIGHT_GOES_ON / size) + 1):
            i = min(max(round(blocks[k, 0] + np.float32(step) * ways[k, 1]), 0), rows - 1)
            j = min(max(round(blocks[k, 1] + np.float32(step) * ways[k, 0]), 0), columns - 1)
            if barred[i, j] or seen >= _LANDING:
                break
            seen += size * other_ground[i, j]
            levels[i, j] = max(levels[i, j], tops[k])
            past_end[i, j] = min(past_end[i, j], step * size)


def _spread_heights(heights: Array, barred: Array, starts: Array, size: float) -> Array:
    """Each unknown block takes the height of the last known one on the shortest way to it.

    A way from a known block counts as `starts` metres long where it begins.
    """
    known = np.isfinite(heights)
    sources = np.where(known & ~barred, starts, np.inf)
    parents = cheapest_parents(sources, np.where(barred, np.inf, size))
    parents[known.ravel()] = np.flatnonzero(known)
    while not np.array_equal(older := parents[parents], parents):
        parents = older
    return np.asarray(heights.ravel()[parents].reshape(heights.shape))


def _hidden_rises(implied: Array, unseen: Array, free: Array) -> Array:
    """Each rise between neighbours, shared among those of the two that are unseen, m."""
    rises = np.zeros(implied.shape, np.float32)
    for first, second in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        rise = np.fmax(np.abs(implied[first] - implied[second]) - _HARMLESS_RISE, 0)
        rise[free[first] & free[second]] = 0
        pays = unseen[first] & ~free[first], unseen[second] & ~free[second]
        rise /= np.maximum(pays[0].astype(int) + pays[1], 1)
        for side, paying in zip((first, second), pays, strict=True):
            rises[side] = np.maximum(rises[side], rise * paying)
    return rises
