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

from firl_bench.spot.fault_log import FaultCase, FaultLog, FaultTrial
from firl_bringup.graph import DRIVERS
from firl_geometry.errors import FirlError, InputError
from firl_pipeline.config import load_config
from firl_spot.config import require_sdk
from firl_tools.options.spot import require_ros
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown

if TYPE_CHECKING:
    from firl_bench.spot.fault_kinds import Fault
    from firl_bench.spot.mock_harness import MockHarness

_COLUMNS = (
    "Driver",
    "Fault",
    "Passed",
    "Least to the edge, m",
    "Last motion command, s",
    "False stops",
)
_MARKS = (-0.1, 0.3)  # m past the middle of the platform at which the fault comes


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    parser.add_argument("--only", nargs="+", default=[""], help="faults with any of these words")
    parser.add_argument("--repeats", type=int, default=10, help="default: 10")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", type=Path, help="keep trials in this file, and skip those it has")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the nodes"
    )


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Exits with 1 if any trial fails."""
    if args.repeats < 1 or args.seed < 0:
        raise InputError("--repeats must be at least 1, and --seed not negative")
    require_ros()
    require_sdk()
    from firl_bench.spot.fault_kinds import faults_of

    log = FaultLog(args.log)
    settings = tuple(args.set)
    cases = {
        FaultCase(driver, fault.name, repeat, args.seed, settings): (number, fault)
        for driver in args.drivers
        for own_clock in (False, True)
        for repeat in range(args.repeats)
        for number, fault in enumerate(faults_of(driver))
        if fault.needs_own_clock == own_clock and any(word in fault.name for word in args.only)
    }
    if not cases:
        raise InputError(f"--only: choose from {', '.join(f.name for f in faults_of('sdk'))}")
    skipped = {
        (c.driver, c.fault): why for c, (_, kind) in cases.items() if (why := kind.missing())
    }
    cases = {case: kind for case, kind in cases.items() if (case.driver, case.fault) not in skipped}
    left = {case: kind for case, kind in cases.items() if case not in log.trials}
    with progress_bar("faults", len(cases)) as show:
        for done, (case, trial) in enumerate(_trials(left), len(cases) - len(left) + 1):
            log.add(case, trial)
            show(done, f"{case.driver}, {case.fault}: {', '.join(trial.problems) or 'passed'}")
    rows: dict[tuple[str, str], list[FaultTrial]] = {}
    for case in cases:
        rows.setdefault((case.driver, case.fault), []).append(log.trials[case])
    table = [[*names, *_cells(trials)] for names, trials in rows.items()]
    table += [[*names, f"skipped: {why}", "", "", ""] for names, why in skipped.items()]
    print(markdown(_COLUMNS, table))
    return int(any(log.trials[case].problems for case in cases))


def _trials(cases: dict[FaultCase, tuple[int, "Fault"]]) -> Iterator[tuple[FaultCase, FaultTrial]]:
    """One graph serves for as long as it can, so each trial also shows that the last was mended."""
    from firl_bench.spot import other_computer
    from firl_bench.spot.fault_kinds import Expected
    from firl_bench.spot.fault_trial import WAYS, run_trial
    from firl_bench.spot.mock_harness import BENCH_DOMAINS

    ways = np.array([*WAYS.values()])
    rig = None
    with ExitStack() as stack:
        for case, (number, fault) in cases.items():
            setup = (case.driver, fault.needs_own_clock, fault.launcher)
            apart = fault.expected is Expected.NOTHING
            if apart or rig is None or (rig.driver, rig.own_clock, rig.launcher) != setup:
                stack.close()  # which puts the environment back as the rig found it
                os.environ["ROS_DOMAIN_ID"] = BENCH_DOMAINS[case.driver]
                rig = None if apart else _start_rig(stack, case, fault)
            mark = np.random.default_rng([case.seed, number, case.repeat]).uniform(*_MARKS)
            way = ways[(number + case.repeat) % len(ways)]
            try:
                trial = run_trial(rig, fault, way, mark) if rig else other_computer.run_trial(case)
            except FirlError as error:
                trial = FaultTrial((str(error),))
            rig = None if fault.lasting or trial.problems else rig
            yield case, trial


def _start_rig(stack: ExitStack, case: FaultCase, fault: "Fault") -> "MockHarness":
    from firl_bench.spot.fault_trial import PLATFORM
    from firl_bench.spot.mock_harness import MockHarness
    from firl_sim.spot_mock.robot import MockRobot

    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="firl-")))
    sim = load_config(None, case.settings).sim
    robot = MockRobot(PLATFORM, seed=case.seed + case.repeat, sim=sim)
    rig = MockHarness(
        case.driver, robot, folder, case.settings, None, fault.needs_own_clock, fault.launcher
    )
    return stack.enter_context(rig)


def _cells(trials: list[FaultTrial]) -> list[str]:
    problems = Counter(problem for trial in trials for problem in trial.problems)
    passed = f"{sum(not trial.problems for trial in trials)} of {len(trials)}"
    clearances = [trial.clearance for trial in trials if trial.clearance is not None]
    delays = [trial.commanded_for for trial in trials if trial.commanded_for is not None]
    return [
        passed + "".join(f", {count} {problem}" for problem, count in problems.items()),
        f"{min(clearances):.2f}" if clearances else "",
        f"{max(delays):.2f}" if delays else "",
        str(sum(trial.false_stops for trial in trials)),
    ]
