"""Filters over whole grids. Inner loops run over rows from index 0, which numba vectorises."""

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel


def cells(metres: float, resolution: float) -> int:
    """The nearest whole number of cells, at least one."""
    return max(1, round(metres / resolution))


@kernel
def _add(total: Array, row: Array) -> None:
    for j in range(len(total)):
        total[j] += row[j]


@kernel
def box_sum(grid: Array, radius: int) -> Array:
    """The sum over the square round each cell of a float32 grid."""
    rows, columns = grid.shape
    out = np.zeros((rows, columns), np.float32)
    running = np.zeros(columns)
    line = np.zeros(columns + 2 * radius, np.float32)
    middle = line[radius:]
    for i in range(-radius, rows):
        if i + radius < rows:
            entering = grid[i + radius]
            for j in range(columns):
                running[j] += entering[j]
        if i > radius:
            leaving = grid[i - radius - 1]
            for j in range(columns):
                running[j] -= leaving[j]
        if i >= 0:
            for j in range(columns):
                middle[j] = running[j]
            for shift in range(2 * radius + 1):
                _add(out[i], line[shift:])
    return out


@kernel
def _lower(least: Array, row: Array, offset: np.float32) -> None:
    """NaN in `row` is passed over."""
    for j in range(min(len(least), len(row))):
        value = row[j] + offset
        least[j] = value if value < least[j] else least[j]


@kernel
def box_min(grid: Array, radius: int) -> Array:
    """The least value in the square round each cell, ignoring NaN; infinity if there is none."""
    rows, columns = grid.shape
    out = np.full((rows, columns), np.inf, np.float32)
    line = np.empty(columns + 2 * radius, np.float32)
    for i in range(rows):
        line[:] = np.inf
        for k in range(max(i - radius, 0), min(i + radius + 1, rows)):
            _lower(line[radius:], grid[k], np.float32(0))
        for shift in range(2 * radius + 1):
            _lower(out[i], line[shift:], np.float32(0))
    return out


def box_max(grid: Array, radius: int) -> Array:
    """The greatest value in the square round each cell, ignoring NaN."""
    return -box_min(-grid, radius)


@kernel
def distance(marked: Array, reach: int) -> Array:
    """Euclidean distance in cells to the nearest marked cell, at most `reach`."""
    rows, columns = marked.shape
    vertical = np.empty((rows, columns), np.float32)
    for i in range(rows):
        for j in range(columns):
            vertical[i, j] = 0 if marked[i, j] else reach
    for i in range(1, rows):
        _lower(vertical[i], vertical[i - 1], np.float32(1))
    for i in range(rows - 2, -1, -1):
        _lower(vertical[i], vertical[i + 1], np.float32(1))
    out = np.full((rows, columns), reach * reach, np.float32)
    line = np.full(columns + 2 * reach, np.inf, np.float32)
    middle = line[reach:]
    for i in range(rows):
        for j in range(columns):
            middle[j] = vertical[i, j] * vertical[i, j]
        row = out[i]
        for shift in range(reach):
            left = line[reach - shift :]
            right = line[reach + shift :]
            offset = np.float32(shift**2)
            for j in range(columns):
                value = (left[j] if left[j] < right[j] else right[j]) + offset
                row[j] = value if value < row[j] else row[j]
        for j in range(columns):
            out[i, j] = np.sqrt(out[i, j])
    return out


@kernel
def nearest_source(
    sources: Array, levels: Array, height: Array, below: float, above: float, reach: int
) -> tuple[Array, Array]:
    """For each cell, the nearest source whose level lies `below` to `above` over its height.

    `sources` are flat indices. A cell of unknown height takes any. Returns the squared distance
    in cells, which is `reach`² where there is none, and the position in `sources`, or -1.
    """
    rows, columns = height.shape
    squared = np.full((rows, columns), reach * reach, np.int32)
    found = np.full((rows, columns), -1, np.int32)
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
    return squared, found
