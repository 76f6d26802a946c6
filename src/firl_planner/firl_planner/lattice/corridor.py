"""The quick search, which answers most queries: the lattice, only where a coarse search led."""

import numpy as np

from firl_geometry.arrays import Array
from firl_planner.config import PlannerConfig
from firl_planner.free_space import Query
from firl_planner.lattice.grid import Lattice
from firl_planner.lattice.heuristic import PlaneSearch
from firl_planner.lattice.search import FOUND, PAUSED, Search
from firl_planner.lattice.turning import FREE_TURNING, Turning
from firl_planner.objective import PlanningProblem

# The way arrives on the course that it has this many coarse cells before the goal.
_ARRIVAL = 4
# The heuristic's weight grows by this ratio after each round.
_GREED = 1.1
_ROUNDS = 4
# A round has this many expansions, and this many more for each coarse cell of the way.
_ROUND = 1000
_PER_CELL = 20
# Only this share of the first turn counts, since another way round an obstacle may need none.
_TRUST = 0.5
# With no price on turning, a round is this many times as long.
_UNGUIDED = 4
# A route that costs more than this ratio of its estimate has met what the coarse search missed.
_SURPRISE = 1.25


def corridor_route(
    config: PlannerConfig,
    problem: PlanningProblem,
    query: Query,
    coarse: Lattice,
    plane: PlaneSearch,
) -> Array | None:
    """Poses from start to goal, or None where the whole lattice should be searched.

    `plane` has found a way over `coarse`, whose step is twice the configured one.
    """
    way = plane.route()
    cells = plane.cells
    known = (cells.settled & np.isfinite(cells.costs)).reshape(coarse.rows, coarse.columns)
    start = divmod(coarse.nearest(query.start) // coarse.headings, coarse.columns)
    rows, columns = map(_span, np.nonzero(known), start)
    corners = [[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]]
    low, high = coarse.step * np.array(corners) + [coarse.x0, coarse.y0]
    lattice = Lattice.covering(query.goal, low, high, config.step, config.headings, config.reach)

    def fine(values: Array) -> Array:
        """The sum over the known ones of the four coarse cells that are nearest to each cell."""
        window = np.where(known[rows, columns], values.reshape(known.shape)[rows, columns], 0)
        doubled = window.astype(np.float32).repeat(2, axis=0).repeat(2, axis=1)
        pairs = doubled[1:] + doubled[:-1]
        sums = np.zeros((lattice.rows, lattice.columns), np.float32)
        inner = slice(lattice.border, -lattice.border)
        sums[inner, inner] = pairs[:, 1:] + pairs[:, :-1]
        return sums.ravel()

    counts = fine(known)
    estimates = np.where(counts > 0, fine(cells.costs) / np.maximum(counts, 1), np.float32(np.inf))
    east, north = cells.courses.T
    last = way[-_ARRIVAL:][0]
    arrival = float(np.arctan2(north[last], east[last]))
    turning = Turning.of(problem, lattice, np.arctan2(fine(north), fine(east)), arrival, plane.gait)
    goal = lattice.nearest(query.goal)
    expansions = _ROUND + _PER_CELL * len(way)
    cell, heading = divmod(lattice.nearest(query.start), lattice.headings)
    expected = plane.estimate + turning.delays[heading - turning.facings[cell]]
    turning = turning._replace(delays=_TRUST * turning.delays + (1 - _TRUST) * turning.delays[0])
    if cells.reverses[way].any():
        turning = FREE_TURNING
        expansions *= _UNGUIDED
    search = Search(
        problem, lattice, query.start, goal, estimates, _ROUNDS * expansions, turning=turning
    )
    for attempt in range(_ROUNDS):
        if (outcome := search.run(expansions, config.weight * _GREED**attempt)) != PAUSED:
            break
    if outcome != FOUND or search.costs[goal] > _SURPRISE * expected:
        return None
    return np.concatenate([search.path()[:-1], [query.goal]])


def _span(used: Array, also: int) -> slice:
    return slice(min(used.min(), also), max(used.max(), also) + 1)
