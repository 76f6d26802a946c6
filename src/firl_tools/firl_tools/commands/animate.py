"""`firl animate`. With no screen, set MUJOCO_GL=osmesa or egl."""

import argparse
from pathlib import Path

from firl_geometry.errors import InputError
from firl_sim.sim_run import SimRun
from firl_tools.options.run import read_run_config, walk_arguments
from firl_tools.plots.film import Film
from firl_tools.progress import progress_bar


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    walk_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="GIF")


def run(args: argparse.Namespace) -> int:
    """Walk to the goal, and film it."""
    if args.out.suffix.lower() != ".gif":
        raise InputError(f"--out {args.out}: the name must end in .gif")
    walk = SimRun(read_run_config(args), args.world, args.seed, args.goal)
    film = Film(walk)
    with progress_bar(f"filming {args.world}", 1) as show:
        summary = walk.run(lambda _: show(film.shoot(), ""))
    film.save(args.out)
    print(f"{summary.sentence()}\nwrote {args.out}")
    return 0 if summary.reached else 1
