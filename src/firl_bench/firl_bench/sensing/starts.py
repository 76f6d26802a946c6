"""`firl bench starts`: the whole stack, started within 0.3 m of a hole, edge, post or rail."""

import argparse
from functools import partial

from firl_bench.sensing.walks import outcome_cells, walk
from firl_bench.trial_log import Result, TrialLog, log_arguments
from firl_bringup.profiles.spot import spot_config
from firl_pipeline.config import FirlConfig, load_config
from firl_sim.sim_run import SimRun
from firl_sim.worlds.hazardous_starts import KINDS, hazardous_start
from firl_tools.options.run import config_arguments
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.tables import markdown, row

PROFILES = ("simulation", "spot")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--defaults", nargs="+", choices=PROFILES, default=PROFILES)
    seed_arguments(parser, 200)
    log_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Times are of the runs that arrived."""
    log = TrialLog(args.log)
    print(markdown(["Defaults", "Hazard", "Reached", "Falls", "Contacts", "Time, s"]))
    for profile in args.defaults:
        config = (
            spot_config("sdk", {}, args.config, args.set)
            if profile == "spot"
            else load_config(args.config, args.set)
        )
        name = " ".join([profile, *args.set])
        results = log.run(name, seeds_of(args), partial(_trial, config))
        for kind in KINDS:
            print(row([profile, kind, *outcome_cells([r for r in results if r["kind"] == kind])]))
    return 0


def _trial(config: FirlConfig, seed: int) -> Result:
    kind, world = hazardous_start(seed)
    return walk(SimRun(config, world, seed)) | {"kind": kind}
