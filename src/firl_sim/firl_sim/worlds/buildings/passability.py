"""Whether a world has a way to its goal, from its true boxes and with none of the planner's code.

The body is a disc that rolls over every surface with headroom, and over steps up to a height.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from firl_geometry.arrays import Array
from firl_sim.collision.rays import AXES, CENTRE, EXTENT, HALF
from firl_sim.worlds.world import World

CELL = 0.05  # m
_RIM = 1.5  # m of floor round the pieces
_TALL = 1000.0  # m; a key is a cell's number times this, plus a height
_MOVES = ((1, 0), (0, 1), (1, 1), (1, -1))


class Disc(NamedTuple):
    """In metres."""

    radius: float
    step: float
    headroom: float


# Spot's 1.1 × 0.5 m can turn a corner wherever this fits. Where the second does not, nor can Spot.
GENEROUS = Disc(radius=0.39, step=0.21, headroom=0.9)
SLIM = Disc(radius=0.15, step=0.3, headroom=0.6)


def shortest_way(world: World, disc: Disc) -> float:
    """Metres from start to goal, on their storeys; infinite if there is no way."""
    boxes = world.boxes[1:]
    ends = np.array([world.start[:2], world.goal[:2]])
    corners = np.vstack([ends, *map(_bounds, boxes)])
    low = corners.min(axis=0) - _RIM
    shape = np.ceil((corners.max(axis=0) + _RIM - low) / CELL).astype(int)
    surfaces = _surfaces(boxes, low, shape, world.floor, disc.headroom)
    graph = _steps(surfaces, int(shape[1]), disc.step)
    at_edge = np.flatnonzero(np.diff(graph.indptr) < 2 * len(_MOVES))
    room = dijkstra(graph, indices=at_edge, min_only=True, limit=disc.radius) + CELL / 2
    fits = np.flatnonzero(room >= disc.radius)
    goal_z = world.start_ground if world.goal_z is None else world.goal_z
    cells = np.rint((ends - low) / CELL) @ [shape[1], 1]
    wanted = cells * _TALL + [world.start_ground, world.ground_near(ends[1], goal_z)]
    apart = np.abs(surfaces[fits] - wanted[:, None])
    if apart.min(axis=1).max() > disc.step:
        return math.inf
    start, goal = apart.argmin(axis=1)
    return float(dijkstra(graph[fits][:, fits], indices=start)[goal])


def _bounds(box: Array) -> Array:
    reach = box[HALF : HALF + 3] @ np.abs(box[AXES:EXTENT].reshape(3, 3))
    return np.asarray(box[CENTRE : CENTRE + 2] + [[-1], [1]] * reach[:2])


def _solid(box: Array, low: Array, rows: int) -> Array:
    """(2, n) keys of the bottom and top of a box, in each cell whose centre it covers."""
    first, last = np.rint((_bounds(box) - low) / CELL).astype(int)
    cells = np.mgrid[first[0] - 1 : last[0] + 2, first[1] - 1 : last[1] + 2].reshape(2, -1).T
    axes = box[AXES:EXTENT].reshape(3, 3)
    half = np.maximum(box[HALF : HALF + 3], [0.75 * CELL, 0.75 * CELL, 0])  # no bar slips through
    at_zero = (low + CELL * cells) @ axes[:, :2].T - axes @ box[CENTRE : CENTRE + 3]
    rising = np.where(np.abs(axes[:, 2]) < 1e-9, 1e-9, axes[:, 2])
    half = half + [1e-4, 1e-4, 0]  # nor does a cell fall between two boxes that touch
    faces = np.array([-half - at_zero, half - at_zero]) / rising
    heights = np.array([faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)])
    return np.asarray((heights + _TALL * (cells @ [rows, 1]))[:, heights[0] < heights[1]])


def _surfaces(boxes: Array, low: Array, shape: Array, floor: float, headroom: float) -> Array:
    """The ascending keys of all ground with headroom."""
    ground = _TALL * np.arange(shape.prod()) + [[floor - 1.0], [floor]]
    solids = np.hstack([ground, *(_solid(box, low, shape[1]) for box in boxes)])
    bottoms, tops = solids[:, np.argsort(solids[0], kind="stable")]
    tops = np.maximum.accumulate(tops)
    return np.asarray(tops[np.append(bottoms[1:], np.inf) - tops >= headroom])


def _steps(surfaces: Array, rows: int, step: float) -> sparse.csr_array:
    """The length of each move between neighbouring surfaces."""
    row = np.rint(surfaces / _TALL).astype(np.int64) % rows
    graph = sparse.csr_array((len(surfaces), len(surfaces)))
    for east, north in _MOVES:
        level = surfaces + _TALL * (east * rows + north)
        other = np.searchsorted(surfaces, level - step).clip(max=len(surfaces) - 1)
        joined = (
            (np.abs(surfaces[other] - level) <= step) & (row + north >= 0) & (row + north < rows)
        )
        lengths = np.full(joined.sum(), CELL * math.hypot(east, north))
        graph += sparse.csr_array((lengths, (np.flatnonzero(joined), other[joined])), graph.shape)
    return sparse.csr_array(graph + graph.T)
