"""The lattice solver's speed and memory, beside SciPy's sweep in the same run."""

import argparse
import multiprocessing
import resource
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from firl_bench.planner.random_maps import RandomMap
from firl_bench.planner.scipy_lattice import PAPER_ENVELOPE, ScipyLattice, paper_lattice
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.config import Objective, PlannerConfig
from firl_planner.failures import PlanningError
from firl_planner.lattice import search
from firl_planner.objective import PlanningProblem
from firl_planner.open_ground import open_field
from firl_planner.planner import Plan, Planner
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper

DENSITY = 0.15
# The small change is a post of this radius, whose side is this far from the middle of the path, m.
_POST = 0.1
_BESIDE = 0.25


class LatticeTrial(NamedTuple):
    side: float
    distance: float
    steepest: float
    objective: Objective
    queries: int


TRIALS = (
    LatticeTrial(20.0, 15.0, 0.0, "time", 30),
    LatticeTrial(20.0, 15.0, 0.0, "balanced", 30),
    LatticeTrial(20.0, 15.0, 0.35, "time", 30),
    LatticeTrial(20.0, 15.0, 0.35, "balanced", 30),
    LatticeTrial(63.3, 15.0, 0.35, "balanced", 5),
    LatticeTrial(63.3, 47.5, 0.35, "balanced", 5),
)


def sweep() -> Array:
    """The planner's least time from (0, 0, 0) to every node of the paper's lattice."""
    lattice = paper_lattice()
    origin = np.zeros(3)
    problem = PlanningProblem.of(open_field(PAPER_ENVELOPE), origin, "time", search.GUARD)
    run = search.Search(problem, lattice, origin, search.NO_GOAL)
    run.run(2 * lattice.size)
    return run.costs


def query_seconds(trial: LatticeTrial, seed: int) -> tuple[Array, int]:
    """The CPU times (n, 2) of a plan and a replan on each map, and how many found no path."""
    seconds: list[tuple[float, float]] = []
    shared = SharedConfig()
    failures = 0
    planner = Planner(PlannerConfig(objective=trial.objective), shared)
    mapper = CostMapper(CostConfig(), shared)
    random = np.random.default_rng(seed)
    # One more query comes first, to load the compiled kernels.
    while len(seconds) <= trial.queries:
        world = RandomMap.draw(random, trial.side, DENSITY, trial.steepest)
        field = mapper.build(world.terrain.sealed(), PAPER_ENVELOPE)
        if (query := world.query(random, field, trial.distance, trial.distance)) is None:
            continue
        began = time.process_time()
        try:
            plan = planner.plan(query[0], query[1], field)
        except PlanningError:
            failures += bool(seconds)
            seconds.append((time.process_time() - began, np.nan))
            continue
        first = time.process_time() - began
        changed = mapper.build(_with_post(world, plan).terrain.sealed(), PAPER_ENVELOPE)
        began = time.process_time()
        _replan(planner, plan, changed)
        seconds.append((first, time.process_time() - began))
    return np.array(seconds[1:]), failures


def _with_post(world: RandomMap, plan: Plan) -> RandomMap:
    x, y, _ = se2.compose(plan.poses[len(plan.poses) // 2], [0.0, _BESIDE + _POST, 0.0])
    return RandomMap.on(world.side, np.array([[x, y, 0, 0, 0, _POST]]), world.terrain.height)


def _replan(planner: Planner, plan: Plan, field: CostField) -> None:
    """What a walking robot does: repair the path, and look for one that is clearly better."""
    config = PlannerConfig()
    kept = planner.repair(plan.poses, field, plan.solver)
    with suppress(PlanningError):
        if kept is None:
            planner.plan(plan.poses[0], plan.poses[-1], field)
        else:
            to_beat = (1 - config.switch_gain) * kept.cost - config.switch_cost
            planner.plan(plan.poses[0], plan.poses[-1], field, to_beat=to_beat, kept=kept.poses)


def _with_peak_memory(trial: LatticeTrial, seed: int) -> tuple[Array, int, float]:
    return *query_seconds(trial, seed), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def cpu_seconds(function: Callable[[], object]) -> float:
    return float(np.median(timeit.repeat(function, timer=time.process_time, repeat=7, number=1)))


def _print_sweeps() -> float:
    began = time.process_time()
    baseline = ScipyLattice()
    build = time.process_time() - began
    error = np.abs(sweep()[baseline.nodes] - baseline.sweep()).max()
    theirs = cpu_seconds(baseline.sweep)
    ours = cpu_seconds(sweep)
    print("| sweep of the paper's lattice | build ms | CPU ms | times faster |\n|---|---|---|---|")
    print(f"| SciPy | {1e3 * build:.0f} | {1e3 * theirs:.0f} | 1 |")
    print(f"| FiRL | none | {1e3 * ours:.0f} | {theirs / ours:.1f} |")
    print(f"\nThe two differ by at most {error:.0e} s at any node.\n")
    return theirs


def run(args: argparse.Namespace) -> None:
    # Peak memory is inherited, so the workers come from a server that starts before SciPy's graph.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        baseline = _print_sweeps()
        print(
            "| map m | query m | slopes | objective | queries | no path | CPU ms: median | mean "
            "| worst | mean over SciPy's sweep | replan over plan, median | peak MB |\n"
            + "|---" * 12
            + "|"
        )
        for trial in TRIALS:
            both, failures, megabytes = pool.apply(_with_peak_memory, (trial, args.seed))
            seconds, again = both.T
            print(
                f"| {trial.side:.0f} × {trial.side:.0f} | {trial.distance:g} "
                f"| {np.degrees(trial.steepest):.0f}° | {trial.objective} | {trial.queries} "
                f"| {failures} | {1e3 * np.median(seconds):.0f} | {1e3 * seconds.mean():.0f} "
                f"| {1e3 * seconds.max():.0f} | {seconds.mean() / baseline:.2f} "
                f"| {np.nanmedian(again / seconds):.2f} | {megabytes:.0f} |",
                flush=True,
            )
