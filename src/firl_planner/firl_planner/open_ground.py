"""Flat, endless ground, for the solvers that read a field."""

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_planner.failures import NoPathError
from firl_planner.lattice import search
from firl_planner.lattice.grid import Lattice
from firl_planner.objective import PlanningProblem
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper


def open_field(
    envelope: Envelope, config: CostConfig | None = None, shared: SharedConfig | None = None
) -> CostField:
    """A field in which all ground is unknown, and unknown ground costs nothing extra."""
    free = (config or CostConfig()).model_copy(update={"unknown_weight": 0.0})
    nothing = TerrainMap.from_layers(0.0, 0.05, (0.0, 0.0), height=np.full((2, 2), np.nan))
    return CostMapper(free, shared or SharedConfig()).build(nothing, envelope)


def lattice_path(start: Array, goal: Array, envelope: Envelope) -> Array:
    """The least-time poses over a lattice like the paper's (0.1 m, 36 headings, 98 neighbours).

    `start` and `goal` are poses (x, y, yaw). The lattice is aligned with the goal.
    """
    start = np.asarray(start, float)
    goal = np.asarray(goal, float)
    low = np.minimum(start, goal)[:2] - 1.2
    high = np.maximum(start, goal)[:2] + 1.2
    lattice = Lattice.covering(goal, low, high, 0.1, 36, 3)
    problem = PlanningProblem.of(open_field(envelope), start, "time", search.GUARD)
    # No move covers ground faster than the fastest does, so this never overestimates.
    moving = lattice.twists[:, :-2]
    pace = (envelope.gauge(moving) / np.hypot(moving[..., 0], moving[..., 1])).min()
    rows, columns = np.indices((lattice.rows, lattice.columns)) * lattice.step
    apart = np.hypot(lattice.x0 + columns - goal[0], lattice.y0 + rows - goal[1])
    estimates = (pace * apart).astype(np.float32).ravel()
    run = search.Search(problem, lattice, start, lattice.nearest(goal), estimates)
    if run.run(lattice.size) != search.FOUND:
        raise NoPathError("no path: the lattice search ran out of room")
    return np.concatenate([run.path()[:-1], [goal]])
