"""`firl bench sensing`: the whole stack under drifting odometry and false returns."""

import argparse
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from firl_bench.sensing import thin_hazards
from firl_bench.sensing.walks import outcome_cells, walk
from firl_bench.trial_log import Result, TrialLog, log_arguments
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.sim_config import HARSH, REALISM
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import built_in_worlds
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.tables import markdown, row

_OUTCOMES = ["Reached", "Falls", "Contacts", "Time, s"]
_LIMITS_WORLD = "stairs"
_FACTORS = (2, 4, 8, 16, 32, 64)  # of `harsh`
_STANDING = 600.0  # s
_NEAR = 3.0  # m
_Table = Iterator[list[str]]


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--part", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--realism", nargs="+", choices=REALISM, default=list(REALISM))
    parser.add_argument("--worlds", nargs="+", default=built_in_worlds(), metavar="NAME|FILE")
    seed_arguments(parser, 20)
    log_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table for each part."""
    log = TrialLog(args.log)
    for part in args.part:
        rows = _PARTS[part](args, log)
        print(markdown(next(rows)))
        for cells in rows:
            print(row(cells), flush=True)
        print()
    return 0


def _round_trips(args: argparse.Namespace, log: TrialLog) -> _Table:
    yield ["Realism", "There and back", *_OUTCOMES]
    for realism in args.realism:
        config = load_config(None, [f"sim.realism={realism}"])
        for world in args.worlds:
            results = log.run(
                f"{world} at {realism}", seeds_of(args), partial(_trip, config, world)
            )
            yield [realism, world, *outcome_cells(results)]


def _limits(args: argparse.Namespace, log: TrialLog) -> _Table:
    """Each imperfection alone, doubled from `harsh` until a round trip fails."""
    yield ["Imperfection", "Passed at", "Failed at", "How"]
    for name, size in HARSH._asdict().items():
        passed = failed = how = "none"
        for factor in (1, *_FACTORS):
            setting = f"sim.errors.{name}={factor * size:.4g}"
            try:
                config = load_config(None, ["sim.realism=ideal", setting])
            except InputError:  # past the setting's range
                break
            results = log.run(setting, seeds_of(args), partial(_trip, config, _LIMITS_WORLD))
            if not all(result["reached"] for result in results):
                failed = f"{factor * size:.4g}"
                how = ", ".join(sorted({r["outcome"] for r in results if not r["reached"]}))
                break
            passed = f"{factor * size:.4g}"
        yield [f"`{name}`", passed, failed, how]


def _standing(args: argparse.Namespace, log: TrialLog) -> _Table:
    yield ["Ten minutes at harsh", "False cells", *_OUTCOMES]
    results = log.run("standing", seeds_of(args), _stand_then_walk)
    yield ["then the goal", str(sum(r["false_cells"] for r in results)), *outcome_cells(results)]


def _hazards(args: argparse.Namespace, log: TrialLog) -> _Table:
    yield ["Driven at, at harsh", "Falls", "Contacts", "Top speed, m/s", "Least distance, m"]
    for name in thin_hazards.HAZARDS:
        results = log.run(name, seeds_of(args), partial(thin_hazards.drive_at, name))
        harms = (str(sum(result[harm] for result in results)) for harm in ("fell", "collided"))
        speed = np.mean([result["top_speed"] for result in results])
        yield [name, *harms, f"{speed:.2f}", f"{min(r['distance'] for r in results):.2f}"]


def _trip(config: FirlConfig, world: str, seed: int) -> Result:
    return walk(SimRun(config, world, seed), and_back=True)


def _stand_then_walk(seed: int) -> Result:
    """Cells are counted on the level floor, where nothing that is seen may bar a foot."""
    run = SimRun(load_config(None, ["sim.realism=harsh"]), "flat", seed)
    for _ in range(round(_STANDING / CONTROL_STEP)):
        run.step()
    field = run.stack.field
    assert field is not None
    rows, columns = np.nonzero((field.layer("support") < 0) & np.isfinite(field.layer("height")))
    barred = np.column_stack([columns, rows]) * field.resolution + field.origin
    position = run.simulator.odometry.pose[:2]
    return walk(run) | {"false_cells": sum(math.dist(xy, position) < _NEAR for xy in barred)}


_PARTS = {"walks": _round_trips, "limits": _limits, "standing": _standing, "hazards": _hazards}
