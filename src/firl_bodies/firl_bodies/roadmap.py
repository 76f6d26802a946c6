"""A way round obstacles that no seed finds: a random roadmap, whose edges are checked lazily."""

import math
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from firl_bodies.descent import Problem
from firl_bodies.space import Space
from firl_geometry.arrays import Array

_NODES = 2000
_NEIGHBOURS = 12
_SEARCHES = 400


def find_way(
    problem: Problem, start: Array, ends: Array, spread: float, random: np.random.Generator
) -> Array | None:
    """Corners of a free way to an end. An endless axis is sampled `spread` times as far out.

    `start` is a configuration (n,), and `ends` (k, n) are those that may end the way.
    """
    space = problem.space
    known = np.vstack([start, ends])
    reach = spread * np.abs((ends - start) * problem.pace).max() / problem.pace
    reach[list(space.angles)] = math.pi
    near = np.array([known.min(axis=0) - reach, known.max(axis=0) + reach])
    low, high = np.where(np.isfinite(problem.limits), problem.limits, near)
    nodes = random.uniform(low, high, (_NODES, len(start)))
    nodes = np.vstack([known, nodes[(space.room(nodes) >= space.margin).all(axis=1)]])
    scaled = nodes * problem.pace
    count = min(_NEIGHBOURS + 1, len(nodes))
    others = KDTree(scaled).query(scaled, count)[1][:, 1:].ravel()
    pairs = np.column_stack([np.arange(len(nodes)).repeat(count - 1), others])
    first, last = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0).T
    times = problem.metric.gauge((nodes[first] + nodes[last]) / 2, nodes[last] - nodes[first])
    graph = csr_matrix((np.where(times > 0, times, np.inf), (first, last)), (len(nodes),) * 2)
    checked: set[tuple[int, int]] = set()
    for _ in range(_SEARCHES):
        distances, before = dijkstra(graph, indices=0, return_predecessors=True)
        way = [1 + int(distances[1 : len(known)].argmin())]
        if np.isinf(distances[way[0]]):
            return None
        while way[0]:
            way.insert(0, int(before[way[0]]))
        edges = [edge for edge in pairwise(way) if edge not in checked]
        blocked = [(a, b) for a, b in edges if not space.joins(nodes[[a, b]])]
        if not blocked:
            return _straightened(space, nodes[way])
        checked.update(edges)
        for a, b in blocked:
            graph[a, b] = graph[b, a] = np.inf
    return None


def _straightened(space: Space, corners: Array) -> Array:
    kept = [corners[0]]
    for corner, following in pairwise(corners[1:]):
        if not space.joins(np.array([kept[-1], following])):
            kept.append(corner)
    return np.array([*kept, corners[-1]])
