"""Free-space plans against the tables of least times, and their speed against SciPy's sweep."""

import argparse
import csv
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firl_bench.planner.scipy_lattice import ScipyLattice
from firl_core.io.files import require_file
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope, Intercepts
from firl_geometry.errors import FirlError, InputError
from firl_planner.flow.family import nearest_member
from firl_planner.free_space import FreeSpacePlanner, plan_from_seeds
from firl_planner.open_ground import lattice_path

TABLES = ("se2_paper_poses.csv", "se2_other_envelopes.csv")
Method = Callable[[Array, Array, Envelope], Array]


class TableCase(NamedTuple):
    start: Array
    goal: Array
    envelope: Envelope
    least_time: float


class TableScore(NamedTuple):
    """Each path's true time over the least, infinite for a failure; and CPU seconds per query."""

    ratios: Array
    seconds: float


def read_cases(path: Path) -> list[TableCase]:
    require_file(path, "reference table", 10_000_000)
    try:
        return [_case(row) for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"reference table {path}: a missing or bad value ({error})") from None


def _case(row: dict[str, str]) -> TableCase:
    forward, backward, lateral, yaw = (float(row[name]) for name in Intercepts._fields)
    if row["shape"] == "randers":
        envelope = Envelope.randers(forward, backward, lateral, yaw)
    else:
        envelope = Envelope.pnorm(forward, backward, lateral, yaw, float(row["p"]))
    start, goal = (np.array([float(row[key + end]) for key in ("x", "y", "yaw")]) for end in "01")
    return TableCase(start, goal, envelope, float(row["time_s"]))


def score(method: Method, cases: list[TableCase]) -> TableScore:
    _attempt(method, cases[0])  # loads the compiled kernels
    began = time.process_time()
    paths = [_attempt(method, case) for case in cases]
    seconds = (time.process_time() - began) / len(cases)
    return TableScore(np.array([_ratio(path, case) for path, case in zip(paths, cases)]), seconds)


def _attempt(method: Method, case: TableCase) -> Array | None:
    try:
        return method(case.start, case.goal, case.envelope)
    except FirlError:
        return None


def _ratio(path: Array | None, case: TableCase) -> float:
    if path is None or np.abs(se2.between(path[[0, -1]], [case.start, case.goal])).max() > 1e-9:
        return np.inf
    return float(case.envelope.gauge(se2.twists(path)).sum() / case.least_time)


def planning(planner: FreeSpacePlanner, geometry: str = "finsler") -> Method:
    return lambda start, goal, body: planner.plan(start, goal, body.baseline(geometry)).poses


def _seeded(count: int, start: Array, goal: Array, envelope: Envelope) -> Array:
    return plan_from_seeds(start, goal, envelope, count).poses


def _scores(planner: FreeSpacePlanner, cases: list[TableCase]) -> dict[str, TableScore]:
    full = score(planning(FreeSpacePlanner(extra_seeds=0)), cases)
    seeded = [score(partial(_seeded, count), cases) for count in (1, 2)]
    while (more := score(partial(_seeded, len(seeded) + 1), cases)).seconds <= full.seconds:
        seeded.append(more)
    return {
        "flow alone": score(lambda *query: planner.propose(*query)[0], cases),
        "flow + refinement": full,
        "the same, with seeds where unsure (the default)": score(planning(planner), cases),
        f"refinement alone, equal time ({len(seeded)} seeds)": seeded[-1],
        "refinement alone, 2 seeds": seeded[1],
        "refinement alone, 1 seed": seeded[0],
        "lattice": score(lattice_path, cases),
        "symmetric": score(planning(planner, "symmetric"), cases),
        "Euclidean": score(planning(planner, "euclidean"), cases),
    }


def _print_predictions(planner: FreeSpacePlanner, cases: list[TableCase]) -> None:
    errors = []
    for case in cases:
        if found := planner.flow.propose(se2.between(case.start, case.goal), case.envelope):
            errors.append([abs(found.time_to_go / case.least_time - 1), *found.misses[0]])
    mean = np.mean(errors, axis=0)
    worst = np.max(errors, axis=0)
    print(
        f"\n{len(errors)} queries are in the flow's range. Its time to go errs by {mean[0]:.1%} "
        f"(worst {worst[0]:.1%}). Before it is bent to the goal, its path misses by "
        f"{mean[1]:.3f} m and {mean[2]:.3f} rad (worst {worst[1]:.3f} m, {worst[2]:.3f} rad)."
    )


def _print_speed(planner: FreeSpacePlanner, tables: dict[str, list[TableCase]]) -> None:
    def unprepared(start: Array, goal: Array, envelope: Envelope) -> Array:
        nearest_member.cache_clear()
        return planner.plan(start, goal, envelope).poses

    sweep = np.median(timeit.repeat(ScipyLattice().sweep, timer=time.process_time, number=1))
    print("\n| query | CPU ms | times faster than the sweep |\n|---|---|---|")
    print(f"| SciPy's sweep of the paper's lattice | {1e3 * sweep:.0f} | 1 |")
    for name, cases in tables.items():
        for label, method in (("", planning(planner)), (", each envelope new", unprepared)):
            seconds = np.median([score(method, cases).seconds for _ in range(3)])
            print(f"| {name}{label} | {1e3 * seconds:.2f} | {sweep / seconds:.0f} |")


def run(args: argparse.Namespace) -> None:
    planner = FreeSpacePlanner()
    tables = {name: read_cases(args.reference / name) for name in TABLES}
    for name, cases in tables.items():
        print(f"\n{name}: {len(cases)} queries\n")
        print("| method | at the goal | time over the least, mean ± sd | worst | CPU ms |")
        print("|---|---|---|---|---|")
        for method, (ratios, seconds) in _scores(planner, cases).items():
            print(
                f"| {method} | {np.isfinite(ratios).sum()} | {ratios.mean():.4f} ± "
                f"{ratios.std():.4f} | {ratios.max():.4f} | {1e3 * seconds:.2f} |"
            )
        _print_predictions(planner, cases)
    _print_speed(planner, tables)
