"""`firl bench sim2sim`: the same walks, and the same sweep of commands, in both simulators."""

import argparse
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from firl_bench.walking.worlds import COLUMNS, cells
from firl_geometry.errors import FirlError, InputError
from firl_pipeline.config import FirlConfig, load_config, save_config
from firl_pipeline.run.summary import Summary
from firl_planner.envelope.identify.fit import fit_envelope
from firl_sim.envelope_sweep import sweep
from firl_sim.gazebo.discovery import find_gazebo
from firl_sim.gazebo.simulator import GazeboSimulator
from firl_sim.sim_run import SimRun, goal_in
from firl_sim.simulator import Simulator
from firl_sim.worlds.world import load_world
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import mean_and_spread, seed_arguments, seeds_of
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown, row

KINDS = {"mujoco": Simulator, "gazebo": GazeboSimulator}
_ENVELOPE = (
    "Simulator",
    "Forward, m/s",
    "Backward, m/s",
    "Lateral, m/s",
    "Yaw, rad/s",
    "Lag, s",
    "Falls",
)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument(
        "--worlds", nargs="*", default=["flat", "ramp", "stairs"], metavar="NAME|FILE"
    )
    parser.add_argument("--sims", nargs="+", type=str.lower, choices=KINDS, default=list(KINDS))
    parser.add_argument(
        "--ros", action="store_true", help="walk by `firl up`, and not in one process"
    )
    seed_arguments(parser, 10)
    parser.add_argument("--sweeps", type=int, default=3, help="envelopes to fit; default: 3")
    parser.add_argument("--directions", type=int, default=30, help="of a sweep; default: 30")
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print two Markdown tables. Times and energy are of the runs that arrived."""
    config = load_config(args.config, args.set)
    seeds = seeds_of(args)
    if not (0 <= args.sweeps <= 100 and 0 <= args.directions <= 1000):
        raise InputError("--sweeps must be from 0 to 100, and --directions from 0 to 1000")
    for world in args.worlds:
        goal_in(load_world(world, config.sim.start), None)
    if "gazebo" in args.sims:
        print(f"gz-sim {find_gazebo().version}\n")
    if args.worlds:
        _walks(config, args, seeds)
    if args.sweeps:
        print(markdown(_ENVELOPE))
        for sim in args.sims:
            fit = _envelopes(config, sim, args.directions, range(seeds[0], seeds[0] + args.sweeps))
            print(row([sim, *fit]), flush=True)
    return 0


def _walks(config: FirlConfig, args: argparse.Namespace, seeds: range) -> None:
    walk = _walk_over_ros if args.ros else _walk
    _walk(config, "mujoco", "flat", 0)  # loads the kernels, which is not walking
    print(markdown(["World", "Simulator", *COLUMNS]))
    for world in args.worlds:
        for sim in args.sims:
            summaries = []
            with progress_bar(f"{world} in {sim}", len(seeds)) as show:
                for seed in seeds:
                    summaries.append(walk(config, sim, world, seed))
                    show(len(summaries), summaries[-1].outcome)
            print(row([world, sim, *cells(summaries)]), flush=True)
    print()


def _walk(config: FirlConfig, sim: str, world: str, seed: int) -> Summary:
    walk = SimRun(config, world, seed, kind=KINDS[sim])
    with closing(walk.simulator):
        return walk.run()


def _walk_over_ros(config: FirlConfig, sim: str, world: str, seed: int) -> Summary:
    """A run that ends with no summary ends the benchmark, so that none is dropped."""
    with tempfile.TemporaryDirectory(prefix="firl-") as folder:
        given = Path(folder, "config.yaml")
        out = Path(folder, "run")
        save_config(config, given)
        command = [sys.executable, "-m", "firl_tools", "up", sim, f"--world={world}", "--speed=100"]
        command += [f"--seed={seed}", f"--config={given}", f"--out={out}", "--no-console"]
        done = subprocess.run(command, capture_output=True, text=True)
        if not (out / "summary.json").exists():
            cause = done.stderr.strip().rpartition("\n")[2].removeprefix("firl: ")
            raise FirlError(f"{world} in {sim}, seed {seed}: {cause}")
        return Summary.load(out)


def _envelopes(config: FirlConfig, sim: str, directions: int, seeds: range) -> list[str]:
    """The intercepts of a p-norm, and the delay plus the time constant."""
    rows = []
    falls = 0
    for seed in seeds:
        with progress_bar(f"sweep {seed} in {sim}", 1.0) as show:
            log, fell = sweep(config.sim, 0.0, directions, seed, show, KINDS[sim])
        fit = fit_envelope(log, "pnorm")
        falls = falls + fell
        lag = fit.samples.lag
        rows.append([*fit.envelope.intercepts, lag.delay + lag.time_constant if lag else np.nan])
    return [*(mean_and_spread(column, 3) for column in zip(*rows)), str(falls)]
