"""Whole plans in BARN's 50 test worlds, with the map known, beside SciPy's sweep in one run."""

import argparse
import time

import numpy as np

from firl_bench.planner.lattice import cpu_seconds
from firl_bench.planner.random_maps import RandomMap
from firl_bench.planner.scipy_lattice import ScipyLattice
from firl_bench.walking import barn
from firl_core.limits import limits_envelope
from firl_core.robot import RobotConfig, SharedConfig
from firl_geometry.arrays import Array
from firl_planner.config import PlannerConfig
from firl_planner.failures import PlanningError
from firl_planner.planner import Planner
from firl_planner.warm_up import warm_up
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_tools.tables import markdown, row

# The first is the contest's Jackal, with its wheels for feet.
BODIES = (RobotConfig(length=0.508, width=0.43, stance_length=0.26), RobotConfig())
COLUMNS = (
    "Body, m",
    "Solved",
    "CPU ms: median, worst",
    "SciPy's sweep over the median",
    "Mean time, s",
    "Clearance, m: median, least",
)
_SIDE = 15.0  # m
_SHIFT = np.array([9.0, 0.5, 0.0])  # of the contest's frame, into the map's


def barn_map(cylinders: Array) -> RandomMap:
    """One world, from whether each row and column has a cylinder."""
    obstacles = np.zeros((cylinders.sum(), 6))
    obstacles[:, :2] = barn.CELL * np.argwhere(cylinders.T) + barn.FIRST_CYLINDER + _SHIFT[:2]
    obstacles[:, 5] = barn.CELL / 2
    return RandomMap.on(_SIDE, obstacles)


def _trial(planner: Planner, robot: RobotConfig, world: RandomMap) -> tuple[float, float, float]:
    """CPU time, the path's time and its true clearance. The last two are NaN with no path."""
    mapper = CostMapper(CostConfig(), SharedConfig(robot=robot))
    field = mapper.build(world.terrain.sealed(), limits_envelope(robot.limits))
    began = time.process_time()
    try:
        plan = planner.plan(barn.START + _SHIFT, barn.GOAL + _SHIFT, field)
    except PlanningError:
        return time.process_time() - began, np.nan, np.nan
    return time.process_time() - began, plan.time_s, world.clearance(plan.poses, robot=robot)


def run(args: argparse.Namespace) -> None:
    cylinders, _ = barn.read_worlds(args.barn or args.reference.parent / "data/barn/barn.npz")
    worlds = [barn_map(cylinders[number]) for number in barn.TEST_WORLDS]
    sweep = cpu_seconds(ScipyLattice().sweep)
    warm_up()
    print(f"SciPy's sweep takes {1e3 * sweep:.0f} ms.\n\n{markdown(COLUMNS)}")
    for robot in BODIES:
        planner = Planner(PlannerConfig(), SharedConfig(robot=robot))
        cpu, times, clearances = np.array([_trial(planner, robot, world) for world in worlds]).T
        cells = (
            f"{robot.length:g} × {robot.width:g}",
            f"{np.isfinite(times).sum()} of {len(times)}",
            f"{1e3 * np.median(cpu):.1f}, {1e3 * cpu.max():.1f}",
            f"{sweep / np.median(cpu):.0f}",
            f"{np.nanmean(times):.2f}",
            f"{np.nanmedian(clearances):.3f}, {np.nanmin(clearances):.3f}",
        )
        print(row(cells), flush=True)
