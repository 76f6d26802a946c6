"""Filters over whole grids. Inner loops run over rows from index 0, which numba vectorises.

Their kernels make no array: counting the references to each row would take longer than the row.
"""

from collections.abc import Sequence

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel

_CACHED_CELLS = 256  # with all their layers, in the fastest cache


def cells(metres: float, resolution: float) -> int:
    """The nearest whole number of cells, at least one."""
    return max(1, round(metres / resolution))


def box_sum(grid: Array, radius: int) -> Array:
    """The sum over the square round each cell of a float32 grid, ignoring NaN."""
    columns = grid.shape[1]
    out = np.zeros(grid.shape, np.float32)
    _box_sum(grid, radius, np.zeros(columns), np.zeros(columns + 2 * radius, np.float32), out)
    return out


@noalloc_kernel
def _box_sum(grid: Array, radius: int, running: Array, line: Array, out: Array) -> None:
    rows, columns = grid.shape
    middle = line[radius:]
    for i in range(-radius, rows):
        if i + radius < rows:
            entering = grid[i + radius]
            for j in range(columns):
                running[j] += entering[j] if entering[j] == entering[j] else np.float32(0)
        if i > radius:
            leaving = grid[i - radius - 1]
            for j in range(columns):
                running[j] -= leaving[j] if leaving[j] == leaving[j] else np.float32(0)
        if i >= 0:
            for j in range(columns):
                middle[j] = running[j]
            total = out[i]
            for shift in range(2 * radius + 1):
                shifted = line[shift:]
                for j in range(columns):
                    total[j] += shifted[j]


@inline_kernel
def _lower(least: Array, row: Array, factor: np.float32, offset: np.float32) -> None:
    """NaN in `row` is passed over."""
    for j in range(min(len(least), len(row))):
        value = factor * row[j] + offset
        least[j] = value if value < least[j] else least[j]


def box_min(grid: Array, radius: int) -> Array:
    """The least value in the square round each cell, ignoring NaN; infinity if there is none."""
    return _box_extreme(grid, radius, 1.0)


def box_max(grid: Array, radius: int) -> Array:
    """The greatest value in the square round each cell, ignoring NaN."""
    return _box_extreme(grid, radius, -1.0)


def _box_extreme(grid: Array, radius: int, sign: float) -> Array:
    out = np.empty(grid.shape, np.float32)
    _box_min(grid, radius, np.float32(sign), np.empty(grid.shape[1] + 2 * radius, np.float32), out)
    return out


@noalloc_kernel
def _box_min(grid: Array, radius: int, sign: np.float32, line: Array, out: Array) -> None:
    """`sign` times the least of `sign` times the grid."""
    for i in range(len(grid)):
        for j in range(len(line)):
            line[j] = np.inf
        for k in range(max(i - radius, 0), min(i + radius + 1, len(grid))):
            _lower(line[radius:], grid[k], sign, np.float32(0))
        row = out[i]
        for j in range(len(row)):
            row[j] = line[j]
        for shift in range(1, 2 * radius + 1):
            _lower(row, line[shift:], np.float32(1), np.float32(0))
        for j in range(len(row)):
            row[j] *= sign


def distance(marked: Array, reach: int) -> Array:
    """Euclidean distance in cells to the nearest marked cell, at most `reach`."""
    out = ~marked * np.float32(reach)
    _distance(out, reach, np.full(marked.shape[1] + 2 * reach, np.inf, np.float32))
    return np.asarray(out)


@noalloc_kernel
def _distance(apart: Array, reach: int, line: Array) -> None:
    """Along the columns, and then along the rows. `apart` begins as 0 or `reach`."""
    rows, columns = apart.shape
    for i in range(1, rows):
        _lower(apart[i], apart[i - 1], np.float32(1), np.float32(1))
    for i in range(rows - 2, -1, -1):
        _lower(apart[i], apart[i + 1], np.float32(1), np.float32(1))
    middle = line[reach:]
    for i in range(rows):
        row = apart[i]
        least = np.int32(reach)
        for j in range(columns):
            least = min(least, np.int32(row[j]))
            middle[j] = row[j] = row[j] * row[j]
        for shift in range(1, reach):
            if shift**2 + least**2 >= reach**2:
                break
            left = line[reach - shift :]
            right = line[reach + shift :]
            offset = np.float32(shift**2)
            for j in range(columns):
                value = (left[j] if left[j] < right[j] else right[j]) + offset
                row[j] = value if value < row[j] else row[j]
        for j in range(columns):
            row[j] = np.sqrt(row[j])


def nearest_source(
    sources: Array, levels: Array, height: Array, below: float, above: float, reach: int
) -> tuple[Array, Array]:
    """For each cell, the nearest source whose level lies `below` to `above` over its height.

    `sources` are flat indices. A cell of unknown height takes any. Returns the squared distance
    in cells, which is `reach`² where there is none, and the position in `sources`, or -1.
    """
    squared = np.full(height.shape, reach * reach, np.int32)
    found = np.full(height.shape, -1, np.int32)
    _nearest_source(sources, levels, height, (below, above), reach, squared, found)
    return squared, found


@noalloc_kernel
def _nearest_source(
    sources: Array,
    levels: Array,
    height: Array,
    band: tuple[float, float],
    reach: int,
    squared: Array,
    found: Array,
) -> None:
    rows, columns = height.shape
    below, above = band
    for k in range(len(sources)):
        row = sources[k] // columns
        column = sources[k] % columns
        highest = np.float32(levels[k] - below)
        lowest = np.float32(levels[k] - above)
        first = max(column - reach + 1, 0)
        last = min(column + reach, columns)
        for i in range(max(row - reach + 1, 0), min(row + reach, rows)):
            ground = height[i, first:last]
            best = squared[i, first:]
            owner = found[i, first:]
            for j in range(len(ground)):
                across = np.int32(first + j - column)
                apart = np.int32(across * across + (i - row) * (i - row))
                takes = (apart < best[j]) & ~((ground[j] > highest) | (ground[j] < lowest))
                best[j] = apart if takes else best[j]
                owner[j] = k if takes else owner[j]


def spread(values: Array, found: Array, none: float) -> Array:
    """For each cell, the value of the source that `nearest_source` has `found`, or else `none`."""
    out = np.empty(found.shape, np.float32)
    _spread(np.append(none, values).astype(np.float32), found.ravel(), out.ravel())
    return out


@noalloc_kernel
def _spread(values: Array, found: Array, out: Array) -> None:
    for cell in range(len(found)):
        out[cell] = values[np.uint32(found[cell] + 1)]


def interleave(grids: Sequence[Array]) -> Array:
    """(ny, nx) grids as one float32 array (ny, nx, len(grids))."""
    out = np.empty((*grids[0].shape, len(grids)), np.float32)
    flat = tuple(np.require(grid, np.float32, ["C", "A", "W"]).ravel() for grid in grids)
    _interleave(flat, out.reshape(-1, len(grids)))
    return out


@noalloc_kernel
def _interleave(grids: tuple[Array, ...], out: Array) -> None:
    for first in range(0, len(out), _CACHED_CELLS):
        block = out[first : first + _CACHED_CELLS]
        for k in range(len(grids)):
            grid = grids[k][first:]
            for cell in range(len(block)):
                block[cell, k] = grid[cell]


def block_sums(grid: Array, stride: int) -> Array:
    """The float32 sum over each square of `stride` cells, from cell [0, 0] on."""
    rows, columns = (-(-count // stride) for count in grid.shape)
    strips = np.zeros((rows, columns * stride), np.float32)
    for k in range(stride):
        part = grid[k::stride]
        strips[: len(part), : grid.shape[1]] += part
    return np.asarray(sum(strips[:, k::stride] for k in range(stride)))
