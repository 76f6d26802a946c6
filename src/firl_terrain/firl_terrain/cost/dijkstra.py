"""Cheapest paths over a grid, from any number of sources."""

import heapq
import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import kernel


@kernel
def cheapest_parents(starts: Array, tolls: Array) -> Array:
    """The flat index of the cell before each on its cheapest path; its own if there is none.

    Both are (ny, nx). A path may begin in a cell at the cost `starts`, which is infinite for most.
    It goes to any of eight neighbours, and pays that one's `tolls` for each cell's width.
    """
    rows, columns = starts.shape
    costs = starts.copy().ravel()
    parents = np.arange(rows * columns)
    queue = [(costs[cell], cell) for cell in range(len(costs)) if costs[cell] < math.inf]
    heapq.heapify(queue)
    while queue:
        cost, cell = heapq.heappop(queue)
        if cost > costs[cell]:
            continue
        row, column = divmod(cell, columns)
        for i in range(max(row - 1, 0), min(row + 2, rows)):
            for j in range(max(column - 1, 0), min(column + 2, columns)):
                other = i * columns + j
                further = cost + tolls[i, j] * (1.0 if i == row or j == column else math.sqrt(2.0))
                if further < costs[other]:
                    costs[other] = further
                    parents[other] = cell
                    heapq.heappush(queue, (further, other))
    return parents
