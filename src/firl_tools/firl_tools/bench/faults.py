"""`firl bench faults`: the real robot's graph on the mock, with one thing broken at a time."""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from firl_bringup.graph import DRIVERS
from firl_geometry.errors import InputError
from firl_spot.config import require_sdk
from firl_tools.spot_options import require_ros

if TYPE_CHECKING:
    from firl_tools.bench.fault_kinds import Fault
    from firl_tools.bench.fault_trial import Trial

_COLUMNS = "Driver | Fault | Passed | Least to the edge, m | Last motion command, s | False stops"
_AFTER = (0.4, 0.9)  # m of the run-up, least and most


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    parser.add_argument("--only", nargs="+", default=[""], help="faults with any of these words")
    parser.add_argument("--repeats", type=int, default=10, help="default: 10, which takes hours")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the nodes"
    )


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Exits with 1 if any trial fails."""
    if args.repeats < 1 or args.seed < 0:
        raise InputError("--repeats must be at least 1, and --seed not negative")
    require_ros()
    require_sdk()
    from firl_tools.bench.fault_kinds import faults_of
    from firl_tools.bench.rig import BENCH_DOMAIN

    os.environ["ROS_DOMAIN_ID"] = BENCH_DOMAIN
    chosen = {
        driver: [f for f in faults_of(driver) if any(word in f.name for word in args.only)]
        for driver in args.drivers
    }
    if not any(chosen.values()):
        raise InputError(f"--only: choose from {', '.join(f.name for f in faults_of('sdk'))}")
    print(f"| {_COLUMNS} |\n{'|---' * 6}|", flush=True)
    failed = False
    for driver, faults in chosen.items():
        for fault, trials in _trials(driver, faults, args):
            print(f"| {' | '.join([driver, fault.name, *_cells(trials)])} |", flush=True)
            failed |= any(trial.problems for trial in trials)
    return int(failed)


def _trials(
    driver: str, faults: list["Fault"], args: argparse.Namespace
) -> Iterator[tuple["Fault", list["Trial"]]]:
    """One graph serves for as long as it can, so each trial also shows that the last was mended."""
    from firl_spot.mock.robot import MockRobot
    from firl_tools.bench.fault_trial import PLATFORM, WAYS, run_trial
    from firl_tools.bench.rig import Rig

    random, ways, rig = np.random.default_rng(args.seed), np.array([*WAYS.values()]), None
    with ExitStack() as stack:
        for number, fault in enumerate(faults):
            trials = []
            for repeat in range(args.repeats):
                if rig is None or rig.own_clock != fault.needs_own_clock:
                    stack.close()
                    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="firl-")))
                    robot, settings = MockRobot(PLATFORM, seed=args.seed), [*args.set]
                    rig = Rig(driver, robot, folder, settings, own_clock=fault.needs_own_clock)
                    stack.enter_context(rig)
                way = ways[(number + repeat) % len(ways)]
                trials.append(run_trial(rig, fault, way, random.uniform(*_AFTER)))
                rig = None if fault.lasting or "fell" in trials[-1].problems else rig
            yield fault, trials


def _cells(trials: list["Trial"]) -> list[str]:
    problems = Counter(problem for trial in trials for problem in trial.problems)
    passed = f"{sum(not trial.problems for trial in trials)} of {len(trials)}"
    return [
        passed + "".join(f", {count} {problem}" for problem, count in problems.items()),
        f"{min(trial.clearance for trial in trials):.2f}",
        f"{max(trial.commanded_for for trial in trials):.2f}",
        str(sum(trial.false_stops for trial in trials)),
    ]
