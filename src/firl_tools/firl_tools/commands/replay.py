"""`firl replay`: what FiRL makes of a recording, with no ROS."""

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from firl_bags.reader import open_bag
from firl_geometry.errors import InputError
from firl_pipeline.replay.replay import Replay
from firl_pipeline.replay.results import conclude, picked, save_findings
from firl_pipeline.replay.source import Source
from firl_pipeline.report.page import OtherRun, comparison
from firl_pipeline.run.summary import open_run, require_no_run
from firl_tools.options.bag import bag_arguments, printable, read_choices
from firl_tools.options.run import config_arguments
from firl_tools.progress import progress_bar

MAX_LOOPS = 1000


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument(
        "bag", type=Path, metavar="BAG", help="a folder, or a .mcap, .db3 or ROS 1 .bag file"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument(
        "--goal",
        type=float,
        nargs=3,
        metavar=("X", "Y", "YAW"),
        help="default: the bag's goals, or else poses that the robot reached later",
    )
    parser.add_argument("--compare", type=Path, metavar="DIR", help="another run or replay")
    parser.add_argument("--loops", type=int, default=1, metavar="N", help="times through the bag")
    config_arguments(parser)
    bag_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Replay, and only then write the folder, so that bad input leaves nothing behind."""
    started = time.perf_counter()
    _check(args)
    other = OtherRun.load(args.compare) if args.compare else None
    with open_bag(args.bag) as bag:
        source = Source.of(bag, read_choices(args), args.config, args.set, args.twist)
        replay = Replay(source, np.array(args.goal) if args.goal else None)
        _print_rows(picked(replay).items())
        with progress_bar("replaying", 1) as show:
            replay.run(args.loops, lambda fraction: show(fraction, ""))
    summary, fit = conclude(replay, time.perf_counter() - started)
    folder = open_run(args.out, f"replay-{args.bag.resolve().stem}", source.config)
    save_findings(folder, replay, summary, fit, other)
    _print_rows([("twist", summary.picked["twist"])])
    head, rows = comparison(replay.run_log.rows.trace(), source.config, other)
    _print_rows([head, *rows] if other else rows, 44)
    for name, reason in summary.left_out.items():
        print(f"left out: {name} ({reason})")
    for warning in summary.warnings:
        print(f"warning: {printable(warning)}")
    print(f"FiRL {summary.outcome}\nThe report is {folder / 'report.html'}")
    return 0


def _check(args: argparse.Namespace) -> None:
    if not 1 <= args.loops <= MAX_LOOPS:
        raise InputError(f"--loops must be from 1 to {MAX_LOOPS}")
    if args.goal and not np.isfinite(args.goal).all():
        raise InputError("--goal must be three finite numbers")
    if args.out:
        require_no_run(args.out)
        is_bag_folder = (args.bag / "metadata.yaml").exists()
        if is_bag_folder and args.out.resolve().is_relative_to(args.bag.resolve()):
            raise InputError(f"--out {args.out} lies in the bag, which is never changed")


def _print_rows(rows: Iterable[Sequence[str]], width: int = 14) -> None:
    for label, *cells in rows:
        line = label.ljust(width) + "".join(cell.ljust(12) for cell in cells)
        print(printable(line).rstrip(), flush=True)
