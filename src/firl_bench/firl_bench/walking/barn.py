"""`firl bench barn`: the whole stack, with no prior map, in the worlds of the BARN Challenge."""

import argparse
import math
import zipfile
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from firl_bench.trial_log import Result, TrialLog, log_arguments
from firl_core.io.files import require_file
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import Block, World
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import mean_and_spread
from firl_tools.tables import markdown

TEST_WORLDS = range(0, 300, 6)
START = -2.25, 3.0, 1.57
GOAL = -2.25, 13.0, 1.57
TIME_LIMIT = 100.0  # s
FIRST_CYLINDER = -4.425, 0.075
CELL = 0.15  # m, which is also a cylinder's diameter
_TOP = 0.5  # m
_SET_OFF = 0.1  # m from the start, at which the clock starts
_ARRIVED = 1.0  # m from the goal, at which it stops
_MAX_BYTES = 10_000_000


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("data", type=Path, metavar="BARN.npz", help="see docs/people.md")
    parser.add_argument(
        "--worlds", nargs="+", type=int, default=list(TEST_WORLDS), help="default: 0, 6, ... 294"
    )
    log_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table, and then each run that failed."""
    config = load_config(args.config, args.set)
    cylinders, lengths = read_worlds(args.data)
    if not all(0 <= number < len(lengths) for number in args.worlds):
        raise InputError(f"--worlds must be from 0 to {len(lengths) - 1}")
    name = " ".join(["barn", *([str(args.config)] if args.config else []), *args.set])
    results = TrialLog(args.log).run(name, args.worlds, partial(walk, config, cylinders))
    times = [result["time_s"] for result in results]
    scores = [score(time, lengths[number]) for time, number in zip(times, args.worlds)]
    arrived = [time for time in times if time is not None]
    row = [
        f"{len(arrived)} of {len(results)}",
        str(sum(result["collided"] for result in results)),
        mean_and_spread(arrived, 1),
        mean_and_spread(scores, 4),
    ]
    print(markdown(["Arrived", "Contacts", "Time, s", "Score"], [row]))
    for number, result in zip(args.worlds, results):
        if result["time_s"] is None:
            print(f"world {number}: {result['outcome']}: {result['message']}")
    return 0


def read_worlds(path: Path) -> tuple[Array, Array]:
    """Whether each world has a cylinder in each row and column, and its reference path's length."""
    require_file(path, "BARN's worlds", _MAX_BYTES)
    try:
        with np.load(path) as arrays:
            cylinders = arrays["cylinders"].astype(bool)
            lengths = arrays["path_length"].astype(float)
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, TypeError):
        raise InputError(f"{path}: not a .npz file with `cylinders` and `path_length`") from None
    if lengths.ndim != 1 or cylinders.shape != (len(lengths), 64, 30) or not (lengths > 0).all():
        raise InputError(f"{path}: each world needs 64 × 30 `cylinders` and a `path_length` over 0")
    return cylinders, lengths


def barn_world(cylinders: Array) -> World:
    """Each cylinder becomes the square post that just holds it, and each run of those one block."""
    blocks = []
    for row, cells in enumerate(cylinders):
        column = 0
        for filled, run in groupby(cells):
            count = len(list(run))
            at = FIRST_CYLINDER[0] + (column - 0.5) * CELL, FIRST_CYLINDER[1] + row * CELL
            if filled:
                blocks.append(Block(at=at, length=count * CELL, width=CELL, top=_TOP))
            column += count
    return World(start=START, goal=GOAL, pieces=tuple(blocks))


def walk(config: FirlConfig, cylinders: Array, number: int) -> Result:
    """One run, whose seed is the world's number. Its time is None if it failed."""
    trial = SimRun(config, barn_world(cylinders[number]), number)
    start = trial.simulator.state.position[:2]
    began = ended = math.inf

    def clock(_: SimRun) -> None:
        nonlocal began, ended
        position = trial.simulator.state.position[:2]
        if math.dist(position, start) > _SET_OFF:
            began = min(began, trial.simulator.time)
        if math.dist(position, GOAL[:2]) < _ARRIVED:
            ended = trial.simulator.time
            trial.stack.cancel()

    summary = trial.run(clock, TIME_LIMIT)
    arrived = ended < math.inf and not (summary.collided or summary.fell)
    time = {"time_s": ended - began if arrived else None}
    return summary.model_dump(include={"outcome", "message", "collided"}) | time


def score(time: float | None, length: float) -> float:
    """The contest's: 0.5 for a mean of 1 m/s or more along the reference path."""
    return 0.0 if time is None else length / 2 / min(max(time, length), 4 * length)
