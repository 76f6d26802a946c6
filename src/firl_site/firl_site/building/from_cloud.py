"""A scan's solid spans, with the ground between its points filled in."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial import KDTree

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_site import columns
from firl_site.columns import BLOCK, RESOLUTION, Columns, Key, merged, spans_of
from firl_site.localisation.site_cloud import SiteCloud, have_company
from firl_terrain.scans.cloud_map import SURFACE_DEPTH
from firl_terrain.scans.gaps import MAX_GAP_RADIUS

MARGIN = math.ceil(MAX_GAP_RADIUS / RESOLUTION)  # cells round a block that bear on its filling
SIDE = BLOCK + 2 * MARGIN
# Points that lie at random have a neighbour at about half their spacing, and leave wider gaps than
# those of a grid. For each, the spacings from a cell to the points that it may be filled from:
_NEIGHBOUR_AT = (0.55, 0.9)
_SPACINGS = (3.2, 1.5)
_LEAST_REACH = 1.5  # cells
_SAMPLE = 20_000  # points
_SAME_SURFACE = 0.25  # m
_SECTORS = 8


def survey_cloud(
    points: Array, spacing: float, headroom: float, watch: Callable[[float], None]
) -> tuple[Columns, SiteCloud]:
    """From (n, 3) points in metres with z up, which are usually `spacing` apart."""
    columns.require_size(points.min(axis=0), points.max(axis=0))
    reach = min(max(_widest_gap(points, spacing) / RESOLUTION, _LEAST_REACH), MARGIN)
    blocks: dict[Key, Array] = {}
    kept = np.ones(len(points), bool)
    for key, indices, cells in by_block(columns.cell_at(points), watch):
        company = have_company(points[indices], max(4 * spacing, 0.15))
        kept[indices[~company & _is_inner(cells)]] = False
        heights = np.repeat(points[indices[company], 2:], 2, axis=1)
        block = merged(cells[company], heights, SIDE, headroom, SURFACE_DEPTH)
        blocks[key] = filled(block, reach, headroom)
    return Columns.of(blocks), SiteCloud.of(points[kept])


def _widest_gap(points: Array, spacing: float) -> float:
    """The radius of the gaps that the sampling explains, m."""
    apart = np.abs(points - points[len(points) // 2]).max(axis=1)
    sample = np.unique(
        points[np.argpartition(apart, min(_SAMPLE, len(points) - 1))[:_SAMPLE]], axis=0
    )
    nearest = float(np.median(KDTree(sample).query(sample, [2])[0]))
    return spacing * float(np.interp(nearest / max(spacing, 1e-6), _NEIGHBOUR_AT, _SPACINGS))


def by_block(cells: Array, watch: Callable[[float], None]) -> Iterator[tuple[Key, Array, Array]]:
    """For each block: which of (n, 2) cells lie in it or its margin, and their numbers there."""
    blocks = cells // BLOCK
    low = blocks.min(axis=0)
    counts = np.zeros(blocks.max(axis=0) - low + 1, bool)
    counts[tuple((blocks - low).T)] = True
    keys = np.argwhere(counts) + low
    columns.require_block_count(len(keys))
    order = np.argsort(cells[:, 0], kind="stable")
    east = cells[order, 0]
    for done, key in enumerate(keys):
        watch(done / len(keys))
        corner = key * BLOCK - MARGIN
        strip = order[slice(*np.searchsorted(east, [corner[0], corner[0] + SIDE]))]
        rows = cells[strip, 1] - corner[1]
        indices = strip[(rows >= 0) & (rows < SIDE)]
        yield (int(key[0]), int(key[1])), indices, (cells[indices] - corner) @ [1, SIDE]


def filled(block: Array, reach: float, headroom: float) -> Array:
    """A block without its margin. A cell gets each surface that lies all round it in `reach`."""
    steps = np.array(list(np.ndindex(2 * MARGIN + 1, 2 * MARGIN + 1))) - MARGIN
    steps = steps[np.argsort(np.hypot(*steps.T), kind="stable")][1:]
    steps = steps[np.hypot(*steps.T) <= reach]
    sectors = np.rint(np.arctan2(*steps.T) * _SECTORS / math.tau).astype(np.int64) % _SECTORS
    added = _fill(block, steps, sectors)
    cells, spans = spans_of(block)
    cells = np.append(cells, added[:, 0].astype(np.int64))
    spans = np.vstack([spans, added[:, [1, 1]]])
    return merged(cells, spans, SIDE, headroom)[MARGIN:-MARGIN, MARGIN:-MARGIN].copy()


def _is_inner(cells: Array) -> Array:
    places = np.array(np.divmod(cells, SIDE))
    return np.asarray(((places >= MARGIN) & (places < SIDE - MARGIN)).all(axis=0))


@kernel
def _fill(block: Array, steps: Array, sectors: Array) -> Array:
    """(n, 2): a cell, and the median height of the nearest point in each direction from it."""
    out = np.empty((BLOCK * BLOCK * (block.shape[2] + 1), 2))
    count = 0
    tried = np.empty(len(steps) * block.shape[2] + 1)
    heights = np.empty(_SECTORS)
    for i in range(MARGIN, SIDE - MARGIN):
        for j in range(MARGIN, SIDE - MARGIN):
            tries = 0
            for step in range(len(steps)):
                for slot in range(block.shape[2]):
                    level = block[i + steps[step, 0], j + steps[step, 1], slot, 1]
                    if math.isnan(level):
                        break
                    if _has(block, i, j, level) or _is_among(tried, tries, level):
                        continue
                    tried[tries] = level
                    tries += 1
                    # A ceiling may lie just under the floor, so that is tried alone first.
                    for within in (_SAME_SURFACE / 2.5, _SAME_SURFACE):
                        found = _surround(block, i, j, steps, sectors, level, within, heights)
                        if found and count < len(out):
                            out[count, 0] = i * SIDE + j
                            out[count, 1] = _median(heights)
                            count += math.isfinite(out[count, 1])
                            break
    return out[:count]


@kernel
def _has(block: Array, i: int, j: int, level: float) -> bool:
    """Whether a cell is solid at about this level already."""
    for slot in range(block.shape[2]):
        if block[i, j, slot, 0] - _SAME_SURFACE < level < block[i, j, slot, 1] + _SAME_SURFACE / 2:
            return True
    return False


@kernel
def _is_among(levels: Array, count: int, level: float) -> bool:
    for k in range(count):  # noqa: SIM110 (numba has no generator expressions)
        if abs(levels[k] - level) < _SAME_SURFACE / 2:
            return True
    return False


@kernel
def _surround(
    block: Array,
    i: int,
    j: int,
    steps: Array,
    sectors: Array,
    level: float,
    within: float,
    heights: Array,
) -> bool:
    """Put the nearest height in each sector in `heights`. False if three in a row have none."""
    heights[:] = np.nan
    for step in range(len(steps)):
        for slot in range(block.shape[2] if math.isnan(heights[sectors[step]]) else 0):
            top = block[i + steps[step, 0], j + steps[step, 1], slot, 1]
            bottom = block[i + steps[step, 0], j + steps[step, 1], slot, 0]
            if abs(top - level) < within:
                heights[sectors[step]] = top
            elif bottom - within < level < top:  # the ground ends at a wall
                heights[sectors[step]] = math.inf
    for k in range(_SECTORS):
        if math.isnan(heights[k]) and math.isnan(heights[k - 1]) and math.isnan(heights[k - 2]):
            return False
    return True


@kernel
def _median(heights: Array) -> float:
    """The lower one, of those that are finite."""
    best = math.inf
    for height in heights:
        balance = 0
        for other in heights:
            balance += (1 if other <= height else -1) if math.isfinite(other) else 0
        if balance >= 0 and height < best:
            best = height
    return best
