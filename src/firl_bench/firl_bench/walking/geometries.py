"""`firl bench geometries`: the walking Spot's arrival times when it plans with each geometry."""

import argparse
import math

import numpy as np

from firl_geometry.envelope import GEOMETRIES
from firl_pipeline.config import load_config
from firl_pipeline.run.summary import Summary
from firl_sim.sim_run import SimRun
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import mean_and_spread, seed_arguments, seeds_of
from firl_tools.progress import progress_bar

GOALS = {
    "4 m ahead": (4, 0, 0),
    "3 m beside": (0, 3, 0),
    "4 m behind": (-4, 0, 0),
    "4 m behind, turned round": (-4, 0, math.pi),
}


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    seed_arguments(parser, 5)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table: seconds to arrive, and how far off the first prediction was."""
    seeds = seeds_of(args)
    settings = ([f"geometry={name}", "planner.objective=time", *args.set] for name in GEOMETRIES)
    configs = [load_config(args.config, overrides) for overrides in settings]
    rows = [f"| Goal | {' | '.join(GEOMETRIES)} |", "|---" * 4 + "|"]
    with progress_bar("walking", len(GOALS)) as show:
        for name, goal in GOALS.items():
            cells = (
                _cell([SimRun(config, "flat", seed, np.array(goal)).run() for seed in seeds])
                for config in configs
            )
            rows.append(f"| {name} | {' | '.join(cells)} |")
            show(len(rows) - 2, name)
    print(*rows, sep="\n")
    return 0


def _cell(runs: list[Summary]) -> str:
    arrived = [each for each in runs if each.reached]
    misses = [(each.predicted_time_s or 0.0) / each.time_s - 1 for each in arrived]
    failed = f", {len(runs) - len(arrived)} failed" if len(arrived) < len(runs) else ""
    worst = max(misses, key=abs, default=math.nan)
    return f"{mean_and_spread([each.time_s for each in arrived], 2)} ({worst:+.0%}){failed}"
