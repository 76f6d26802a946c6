"""`firl bench people`: the whole stack among people who do not yield."""

import argparse
from functools import partial

import numpy as np

from firl_bench.people import tracking_speed
from firl_bench.people.escape import had_room
from firl_bench.trial_log import Result, TrialLog, log_arguments
from firl_core.outcome import Outcome
from firl_core.state import BodyState
from firl_pipeline.config import FirlConfig, load_config
from firl_sim.sim_run import SimRun
from firl_sim.worlds.encounters import KINDS, encounter
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.tables import markdown

TIME_LIMIT = 45.0  # s
_HARMS = ("walked_into", "struck", "had_room", "shoved", "fell")
COLUMNS = (
    "Arrived",
    "Walked into someone",
    "Struck while standing",
    "Of those, with room to get away",
    "Of those, shoved into another contact",
    "Falls",
    "Least gap, m: median",
    "Time over the empty room's: median (quartiles)",
)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--part", choices=("encounters", "speed"), default="encounters")
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument(
        "--empty-runs", type=int, default=5, help="of each kind; the fastest is the yardstick"
    )
    seed_arguments(parser, 500)
    log_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table by kind, and then each encounter that went wrong."""
    config = load_config(args.config, args.set)
    if args.part == "speed":
        print(tracking_speed.report(config, args.first_seed))
        return 0
    log = TrialLog(args.log)
    name = " ".join(["people", *([str(args.config)] if args.config else []), *args.set])
    groups: dict[str, list[Result]] = {}
    for kind in args.kinds:
        seeds = [seed for seed in seeds_of(args) if encounter(seed)[0] == kind]
        alone = log.run(f"{name}, empty", seeds[: args.empty_runs], partial(walk, config, False))
        usual = min((result["time_s"] for result in alone), default=np.nan)
        results = log.run(name, seeds, partial(walk, config, True))
        groups[kind] = [result | {"ratio": result["time_s"] / usual} for result in results]
    groups["all"] = [result for group in groups.values() for result in group]
    rows = [[kind, *cells(group)] for kind, group in groups.items() if group]
    print(markdown(["Encounter", *COLUMNS], rows))
    for result in groups["all"]:
        if result["outcome"] != Outcome.REACHED or result["struck"]:
            struck = ", struck" * result["struck"]
            print(f"seed {result['seed']}, {result['kind']}: {result['outcome']}{struck}")
    return 0


def walk(config: FirlConfig, peopled: bool, seed: int) -> Result:
    """One encounter, or the same room empty. Its seed is the simulator's too."""
    kind, world = encounter(seed)
    trial = SimRun(config, world if peopled else world.model_copy(update={"movers": ()}), seed)
    simulator = trial.simulator
    states: list[BodyState] = []  # until the first contact
    struck_first = False

    def watch(_: SimRun) -> None:
        nonlocal struck_first
        if not struck_first and not simulator.collided:
            states.append(simulator.state)
            struck_first = simulator.struck

    summary = trial.run(watch, TIME_LIMIT)
    wanted = {"seed", "outcome", "fell", "collided", "struck", "least_gap_m", "time_s"}
    return summary.model_dump(include=wanted) | {
        "kind": kind,
        "walked_into": summary.collided and not struck_first,
        "had_room": struck_first and had_room(config, world, states),
        "shoved": summary.collided and struck_first,
    }


def cells(results: list[Result]) -> list[str]:
    """A row's `COLUMNS`. The times are of the walks that arrived."""
    ratios = [result["ratio"] for result in results if result["outcome"] == Outcome.REACHED]
    low, median, high = np.percentile(ratios or [np.nan], [25, 50, 75])
    return [
        f"{len(ratios)} of {len(results)}",
        *(str(sum(result[harm] for result in results)) for harm in _HARMS),
        f"{np.median([result['least_gap_m'] for result in results]):.2f}",
        f"{median:.2f} ({low:.2f} to {high:.2f})" if ratios else "none",
    ]
