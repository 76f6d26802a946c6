"""Whether the lattice joins two poses at all. Finding out is far quicker than finding a path."""

import math

import numpy as np
import scipy

from firl_geometry.arrays import Array
from firl_planner.free_space import Query
from firl_planner.lattice.grid import Lattice
from firl_planner.lattice.search import EXHAUSTED, NO_GOAL, PAUSED, Search
from firl_planner.objective import PlanningProblem
from firl_terrain.cost.cost_field import CostField

_ROUND = 10_000
_GREED = 3.0  # the weight of the estimates
_PROBED_HEADINGS = 6  # in half a turn


def are_apart(
    problem: PlanningProblem,
    field: CostField,
    lattice: Lattice,
    query: Query,
    estimates: Array,
    guard: float,
    budget: int,
) -> bool:
    """True if a flood from one end runs dry before it meets that from the other.

    Every move can be made backwards. Where the body can turn freely, one heading stands for all.
    It is False too once the two have made `budget` expansions.
    """
    barred = np.repeat(_inner_cells(problem, field, lattice, query), lattice.headings)
    barred[:: lattice.headings] = False
    floods = [
        Search(problem, lattice, pose, NO_GOAL, guide, budget, guard, barred)
        for pose, guide in ((query.goal, None), (query.start, estimates))
    ]
    for _ in range(budget // (2 * _ROUND)):
        outcomes = {flood.run(_ROUND, _GREED) for flood in floods}
        if (floods[0].expanded & floods[1].expanded).any():
            return False
        if outcomes != {PAUSED}:
            return EXHAUSTED in outcomes
    return False


def _inner_cells(
    problem: PlanningProblem, field: CostField, lattice: Lattice, query: Query
) -> Array:
    """Cells in which, and all round which, the body can turn; but not those at the two ends."""
    centres = lattice.centres()
    room = problem.radius * math.pi / (2 * _PROBED_HEADINGS)
    turns = np.ones(centres.shape[:2], bool)
    for yaw in np.arange(_PROBED_HEADINGS) * math.pi / _PROBED_HEADINGS:
        poses = np.column_stack([centres[turns], np.full(turns.sum(), yaw)])
        turns[turns] = field.margin(poses) >= room
    for end in (query.start, query.goal):
        turns.flat[lattice.nearest(end) // lattice.headings] = False
    return np.asarray(scipy.ndimage.minimum_filter(turns, 3).ravel())
