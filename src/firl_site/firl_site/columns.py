"""A site's fine ground: in each cell, the solid spans from the lowest up.

Spans with less than the robot's height between them are one. So the top of each is a surface with
headroom, and a sheet of such surfaces is an ordinary map.
"""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel
from firl_terrain.mapping.surface import build_terrain_map
from firl_terrain.scans.cloud_map import POINT_SIGMA
from firl_terrain.scans.scan import TooWideError

RESOLUTION = 0.05  # m. Cell (i, j) is centred on x = i·RESOLUTION, y = j·RESOLUTION
BLOCK = 256  # cells along a block's side
MAX_BLOCKS = 1200  # about 440 × 440 m
MAX_SIDE = 1500.0  # m
MAX_SPANS = 60  # in a cell
_CACHED_BLOCKS = 24
Key = tuple[int, int]  # a block's column and row


class Columns:
    """`read` gives a block: (BLOCK, BLOCK, k, 2) by row and column, bottoms and tops or NaN."""

    def __init__(self, keys: Iterable[Key], read: Callable[[Key], Array]) -> None:
        self.keys = frozenset(keys)
        self.block = lru_cache(_CACHED_BLOCKS)(read)

    @classmethod
    def of(cls, blocks: dict[Key, Array]) -> "Columns":
        """Leaves out the blocks that hold nothing."""
        keys = (key for key, block in blocks.items() if not np.isnan(block).all())
        return cls(keys, blocks.__getitem__)

    def nearest(self, low: Array, reference: Array) -> Array:
        """(ny, nx, 2): the spans nearest to (ny, nx) heights, from the cell `low` (i, j) on."""
        found = np.full((*reference.shape, 2), np.nan, np.float32)
        first = low // BLOCK
        last = (low + reference.shape[::-1] - 1) // BLOCK
        for column in range(first[0], last[0] + 1):
            for row in range(first[1], last[1] + 1):
                if (column, row) in self.keys:
                    shift = np.array([column, row]) * BLOCK - low
                    _pick(self.block((column, row)), shift, reference, found)
        return found

    def sheet(self, low: Array, reference: Array, robot: RobotConfig) -> TerrainMap:
        """What feet at about the `reference` heights meet. Where that is nothing, it is a drop."""
        reference = np.require(reference, np.float32, ["C", "W"])
        bottom, top = self.nearest(low, reference).transpose(2, 0, 1)
        height = np.where(bottom < reference + robot.height, top, np.float32(np.nan))
        unknown = np.isnan(height)
        return build_terrain_map(
            0.0,
            RESOLUTION,
            low * RESOLUTION,
            robot,
            height,
            height_sigma=np.where(unknown, 0.0, POINT_SIGMA),
            span=np.nan_to_num(height - np.maximum(bottom, reference)).clip(0),
            void=unknown,
        )

    def tops(self, point: Array) -> Array:
        """The height of each surface at a point's x and y, from the lowest up."""
        (column, row), (j, i) = np.divmod(cell_at(point), BLOCK)
        if (column, row) not in self.keys:
            return np.empty(0)
        tops = self.block((int(column), int(row)))[i, j, :, 1]
        return np.asarray(tops[np.isfinite(tops)], float)


def cell_at(points: Array) -> Array:
    """The fine cells (..., 2) of points that begin with x and y."""
    return np.asarray(np.rint(np.asarray(points)[..., :2] / RESOLUTION).astype(np.int64))


def require_size(low: Array, high: Array) -> None:
    """Refuse a site whose corners, each x and y, are too far apart."""
    if (high - low)[:2].max() > MAX_SIDE:
        raise TooWideError(
            f"{high[0] - low[0]:.6g} × {high[1] - low[1]:.6g} m is more than a site's limit of "
            f"{MAX_SIDE:g} m a side; crop it"
        )


def require_block_count(count: int) -> None:
    """Refuse a site that covers too much ground."""
    if count > MAX_BLOCKS:
        area = MAX_BLOCKS * (BLOCK * RESOLUTION) ** 2
        raise TooWideError(f"it covers more than a site's limit of {area:,.0f} m²; crop it")


def merged(cells: Array, spans: Array, side: int, headroom: float, depth: float = 0.0) -> Array:
    """A square of `side` cells, from (n, 2) bottoms and tops in (n,) cells, numbered by rows.

    A surface's height is the mean of the tops within `depth` of its highest.
    """
    first = np.append(0, np.cumsum(np.bincount(cells, minlength=side * side)))
    by_cell = np.ascontiguousarray(spans[np.argsort(cells, kind="stable")], np.float32)
    counts = _merge(first, by_cell, headroom, depth)
    if counts.max() > MAX_SPANS:
        raise InputError(f"it has more than the limit of {MAX_SPANS} surfaces over each other")
    block = np.full((side * side, counts.max(), 2), np.nan, np.float32)
    for slot in range(counts.max()):
        block[counts > slot, slot] = by_cell[first[:-1][counts > slot] + slot]
    return block.reshape(side, side, counts.max(), 2)


def spans_of(block: Array) -> tuple[Array, Array]:
    """The inverse of `merged`."""
    flat = block.reshape(len(block) ** 2, block.shape[2], 2)
    cells, slots = np.nonzero(np.isfinite(flat[..., 1]))
    return cells, flat[cells, slots]


@kernel
def _merge(first: Array, spans: Array, headroom: float, depth: float) -> Array:
    """Each cell's merged spans replace its first ones. Returns how many those are."""
    counts = np.zeros(len(first) - 1, np.int64)
    for cell in range(len(counts)):
        own = spans[first[cell] : first[cell + 1]]
        _sort(own)
        start = 0
        while start < len(own):
            top = own[start, 1]
            end = start + 1
            while end < len(own) and own[end, 0] < top + headroom:
                top = max(top, own[end, 1])
                end += 1
            total = 0.0
            count = 0
            for k in range(start, end):
                if own[k, 1] >= top - depth:
                    total += own[k, 1]
                    count += 1
            own[counts[cell], 0] = own[start, 0]
            own[counts[cell], 1] = total / count
            counts[cell] += 1
            start = end
    return counts


@kernel
def _sort(spans: Array) -> None:
    """Shell's sort by the bottoms, in place: most cells have a handful, and a few thousands."""
    gap = len(spans)
    while gap > 1:
        gap = gap // 3 + 1
        for k in range(gap, len(spans)):
            bottom = spans[k, 0]
            top = spans[k, 1]
            at = k
            while at >= gap and spans[at - gap, 0] > bottom:
                spans[at, 0] = spans[at - gap, 0]
                spans[at, 1] = spans[at - gap, 1]
                at -= gap
            spans[at, 0] = bottom
            spans[at, 1] = top


@kernel
def _pick(block: Array, shift: Array, reference: Array, found: Array) -> None:
    for i in range(max(shift[1], 0), min(shift[1] + BLOCK, reference.shape[0])):
        for j in range(max(shift[0], 0), min(shift[0] + BLOCK, reference.shape[1])):
            least = math.inf
            for slot in range(block.shape[2]):
                bottom = block[i - shift[1], j - shift[0], slot, 0]
                top = block[i - shift[1], j - shift[0], slot, 1]
                apart = max(bottom - reference[i, j], reference[i, j] - top)
                if not apart < least:
                    break
                least = apart
                found[i, j, 0] = bottom
                found[i, j, 1] = top
