"""Loading or compiling the solvers' kernels before the first goal, so that it does not wait."""

from functools import cache

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_planner.config import PlannerConfig
from firl_planner.planner import Planner
from firl_planner.timing import arrival_time
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper


@cache
def warm_up() -> None:
    """Plan round a pillar, and to a goal beyond the flow's range."""
    shared = SharedConfig()
    height = np.zeros((40, 40))
    height[15:25, 15:25] = 1.0
    terrain = TerrainMap.from_layers(0.0, 0.05, (0.0, 0.0), height=height)
    field = CostMapper(CostConfig(), shared).build(terrain, limits_envelope(shared.robot.limits))
    planner = Planner(PlannerConfig(), shared)
    plan = planner.plan((-1.0, 1.0, 0.0), (3.0, 1.0, 0.0), field)
    arrival_time(plan.poses, plan.times, shared.robot)
    planner.free_space.propose((0.0, 0.0, 0.0), (1.0, 1.0, 0.0), field.envelope)
    planner.free_space.plan((0.0, 0.0, 0.0), (100.0, 0.0, 0.0), field.envelope)
