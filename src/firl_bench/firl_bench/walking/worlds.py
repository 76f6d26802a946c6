"""`firl bench worlds`: the whole stack, embedded, on the built-in worlds."""

import argparse
import math
from collections import Counter
from functools import partial

import numpy as np

from firl_bench.trial_log import Result, TrialLog, case_name, log_arguments
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.run.summary import Summary
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import built_in_worlds
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import mean_and_spread, seed_arguments, seeds_of
from firl_tools.tables import markdown, row

COLUMNS = ("Reached", "Falls", "Time, s", "Predicted, s", "Worst error", "Energy, kJ", "Real time")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--worlds", nargs="+", default=built_in_worlds(), metavar="NAME|FILE")
    seed_arguments(parser, 20)
    log_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Times and energy are of the runs that arrived."""
    config = load_config(args.config, args.set)
    seeds = seeds_of(args)
    log = TrialLog(args.log)
    SimRun(config, args.worlds[0], 0).run()  # loads the kernels, which is not walking
    print(markdown(["World", *COLUMNS, "Widest y, m"]))
    for world in args.worlds:
        results = log.run(case_name(world, config), seeds, partial(walk, config, world))
        summaries = [Summary.model_validate(result["summary"]) for result in results]
        widths = [result["widest_y"] for result in results]
        print(
            row([world, *cells(summaries), f"{min(widths):.1f} to {max(widths):.1f}"]), flush=True
        )
    return 0


def walk(config: FirlConfig, world: str, seed: int) -> Result:
    """The run's summary, and how far it went to either side."""
    trial = SimRun(config, world, seed)
    summary = trial.run().model_dump(mode="json")
    return {"summary": summary, "widest_y": np.abs(np.array(trial.trace.motion)[:, 2]).max()}


def cells(runs: list[Summary]) -> list[str]:
    """A row's `COLUMNS`."""
    arrived = [each for each in runs if each.reached]
    notes = Counter(each.outcome for each in runs if not each.reached)
    notes += Counter("touched" for each in runs if each.collided)
    counts = f"{len(arrived)} of {len(runs)}" + "".join(f", {n} {why}" for why, n in notes.items())
    distance = max(each.final_error_m for each in runs)
    turn = math.degrees(max(each.final_error_rad for each in runs))
    paces = [each.real_time_factor for each in runs]
    return [
        counts,
        str(sum(each.fell for each in runs)),
        mean_and_spread([each.time_s for each in arrived], 1),
        mean_and_spread([each.predicted_time_s or 0.0 for each in arrived], 1),
        f"{distance:.2f} m, {turn:.0f}°",
        mean_and_spread([each.energy_j / 1000 for each in arrived], 2),
        f"{np.median(paces):.1f}× (least {min(paces):.1f})",
    ]
