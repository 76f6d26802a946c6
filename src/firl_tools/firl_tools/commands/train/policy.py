"""`firl train policy`."""

import argparse
from pathlib import Path

from firl_geometry.errors import InputError
from firl_learn.experiments.results import MAX_SEED
from firl_learn.failure.collection import ROBOTS
from firl_learn.failure.training import practice_worlds, train_policy
from firl_tools.progress import progress_bar

_MAX_WORLDS = 20_000


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options. The defaults rebuild the shipped models."""
    add = parser.add_argument
    about = f"that {ROBOTS} robots cross with random choices; default: %(default)s"
    add("--worlds", type=int, default=400, help=about)
    add("--seed", type=int, default=0)
    add("--out", type=Path, default=Path("runs/policy"), help="crossings logged here are reused")


def run(args: argparse.Namespace) -> int:
    """Train the CVaR policy and the planner's hazard, and write both."""
    if not (1 <= args.worlds <= _MAX_WORLDS and 0 <= args.seed < MAX_SEED):
        raise InputError(
            f"--worlds must be from 1 to {_MAX_WORLDS}, and --seed from 0 to {MAX_SEED - 1}"
        )
    with progress_bar("crossing worlds", args.worlds + practice_worlds(args.worlds)) as show:
        policy, hazard = train_policy(args.worlds, args.seed, args.out, show)
    print(f"wrote {policy}, for policy.model\nwrote {hazard}, for cost.hazard_model")
    return 0
