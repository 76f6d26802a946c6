"""Least-time plans on random maps, against an exhaustive search of a finer lattice."""

import argparse
import math
import time
from typing import NamedTuple

import numpy as np

from firl_bench.planner.random_maps import RandomMap
from firl_bench.planner.scipy_lattice import PAPER_ENVELOPE
from firl_core.limits import limits_envelope
from firl_core.robot import RobotConfig, SharedConfig
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_planner.config import PlannerConfig
from firl_planner.failures import PlanningError
from firl_planner.lattice import search
from firl_planner.lattice.grid import Lattice
from firl_planner.objective import PlanningProblem, measure
from firl_planner.planner import Planner
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.stance import SLOPE_LEVER
from firl_tools.progress import progress_bar

SIDE = 7.0
CLEARANCE = 0.1
ENVELOPES = (limits_envelope(RobotConfig().limits), PAPER_ENVELOPE)


class MapCase(NamedTuple):
    world: RandomMap
    field: CostField
    start: Array
    goal: Array


class MapResult(NamedTuple):
    """A time and a clearance are infinite where there is no path."""

    time_s: float
    clearance: float
    cpu: float
    solver: str


def draw_case(seed: int) -> MapCase:
    """Maps are drawn again until two poses 4 to 7 m apart have room to stand."""
    random = np.random.default_rng(seed)
    while True:
        world = RandomMap.draw(random, SIDE, random.uniform(0.15, 0.45), random.uniform(0.1, 0.5))
        field = _field(world, ENVELOPES[seed % 2], RobotConfig())
        if (query := world.query(random, field, 4.0, 7.0)) is not None:
            break
    return MapCase(world, field, *query)


def _field(world: RandomMap, envelope: Envelope, robot: RobotConfig) -> CostField:
    mapper = CostMapper(CostConfig(), SharedConfig(robot=robot))
    return mapper.build(world.terrain.sealed(), envelope)


def exhaustive(case: MapCase) -> MapResult:
    """Dijkstra at 0.05 m, 72 headings and 98 neighbours, with no heuristic and no soft margin."""
    # The clearance is from walls and edges: slopes are allowed right up to their limit.
    robot = RobotConfig(max_slope=RobotConfig().max_slope + CLEARANCE / SLOPE_LEVER)
    problem = PlanningProblem.of(
        _field(case.world, case.field.envelope, robot), case.start, "time", 1e-3
    )
    began = time.process_time()
    lattice = Lattice.covering(case.goal, np.zeros(2), np.full(2, SIDE), 0.05, 72, 3)
    run = search.Search(problem, lattice, case.start, lattice.nearest(case.goal), guard=CLEARANCE)
    outcome = run.run(4 * lattice.size)
    if outcome not in (search.FOUND, search.EXHAUSTED):
        raise PlanningError("the exhaustive search ran out of room")
    return _judged(case, run.path() if outcome == search.FOUND else None, began, "")


def planned(planner: Planner, case: MapCase) -> MapResult:
    began = time.process_time()
    try:
        plan = planner.plan(case.start, case.goal, case.field, "time")
    except PlanningError as error:
        return _judged(case, None, began, error.code)
    return _judged(case, plan.poses, began, plan.solver)


def _judged(case: MapCase, poses: Array | None, began: float, solver: str) -> MapResult:
    cpu = time.process_time() - began
    if poses is None:
        return MapResult(math.inf, math.inf, cpu, solver)
    times = measure(PlanningProblem.of(case.field, case.start, "time", 1e-3), poses).times
    return MapResult(float(times[-1]), case.world.clearance(poses), cpu, solver)


def run(args: argparse.Namespace) -> None:
    planner = Planner(PlannerConfig(), SharedConfig())
    ours = []
    theirs = []
    with progress_bar("random maps", args.maps) as show:
        for number in range(args.maps):
            case = draw_case(args.seed + number)
            ours.append(planned(planner, case))
            theirs.append(exhaustive(case))
            show(number + 1, "")
    least = np.array([result.time_s for result in theirs])
    solvable = np.isfinite(least)
    print(f"{args.maps} maps, from seed {args.seed}\n")
    print(
        "| | paths | missed | collisions | least clearance m, median and worst | CPU ms, median |"
    )
    print("|---|---|---|---|---|---|")
    for name, results in (("planner", ours), ("exhaustive", theirs)):
        times, clearances, cpu = np.array([result[:3] for result in results]).T
        found = np.isfinite(times)
        print(
            f"| {name} | {found.sum()} | {(solvable & ~found).sum()} | {(clearances < 0).sum()} "
            f"| {np.median(clearances[found]):.3f}, {clearances.min():.3f} "
            f"| {1e3 * np.median(cpu):.0f} |"
        )
    ratios = np.array([result.time_s for result in ours])[solvable] / least[solvable]
    if len(ratios):
        print(
            f"\nTime over the exhaustive search's: {ratios.mean():.4f} ± {ratios.std():.4f}; "
            f"median {np.median(ratios):.4f}, worst {ratios.max():.3f}."
        )
    names, counts = np.unique([result.solver for result in ours], return_counts=True)
    print("Answers:", ", ".join(f"{count} {name}" for name, count in zip(names, counts)))
