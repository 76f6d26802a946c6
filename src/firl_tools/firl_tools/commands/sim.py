"""`firl sim`."""

import argparse
import math
import sys
from collections.abc import Callable
from contextlib import closing

from firl_geometry.errors import InputError
from firl_pipeline.recording import Recording
from firl_pipeline.report.page import write_report
from firl_pipeline.report.stories import walk_story
from firl_pipeline.sim_run import SimRun
from firl_pipeline.summary import open_run
from firl_policy.views.store import ViewStore
from firl_tools.progress import progress_bar
from firl_tools.run_options import read_run_config, run_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    run_arguments(parser)
    parser.add_argument("--remember", metavar="NAME", help="save the view at the goal")
    parser.add_argument("--replace", action="store_true", help="also if that name is taken")
    parser.add_argument("--view", metavar="NAME", help="return to this view, in place of a goal")


def run(args: argparse.Namespace) -> int:
    """Walk to the goal, and write the run's folder."""
    config = read_run_config(args)
    store = ViewStore(config.views.folder)
    if args.view is not None and args.goal:
        raise InputError("give either --goal or --view")
    goal = args.goal if args.view is None else store.load(args.view)
    walk = SimRun(config, args.world, args.seed, goal)
    if args.remember is not None:
        store.claim(args.remember, args.replace)
        _ = walk.stack.memory.model  # says now if it cannot be read
    folder = open_run(args.out, args.world, config)
    mounts = walk.simulator.sensors.transforms
    recording = walk.recording = Recording(folder, config, walk.simulator.time, mounts)
    with closing(recording), progress_bar(f"walking {args.world}", 1) as show:
        summary = walk.run(lambda _: _show_progress(walk, show))
    if recording.bag.problem:
        print(f"firl: {recording.bag.problem}", file=sys.stderr)
    print(f"Spot {summary.line()}")
    summary.save(folder)
    write_report(folder, walk_story(summary, recording.bag.problem), recording.journal, config)
    print(f"The run is in {folder}; open its report.html")
    if args.remember is not None and summary.reached:
        print(f"The view is in {store.save(args.remember, walk.look(), args.replace)}")
    return 0 if summary.reached else 1


def _show_progress(walk: SimRun, show: Callable[[float, str], None]) -> None:
    progress = walk.stack.progress
    if walk.simulator.steps % 10 == 0 and math.isfinite(progress.time_to_go):
        share = walk.simulator.time / (walk.simulator.time + progress.time_to_go)
        show(share, f"{progress.distance_to_go:.1f} m and {progress.time_to_go:.0f} s to go")
