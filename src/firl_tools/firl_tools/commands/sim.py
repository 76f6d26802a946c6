"""`firl sim`."""

import argparse
import math
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from numba.core import event

from firl_core.interrupt import Interrupt
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_nav.missions.definition import parse_mission, read_mission_text
from firl_nav.views.store import View, ViewStore
from firl_pipeline.config import FirlConfig
from firl_pipeline.report.narrative import walk_story
from firl_pipeline.report.page import write_report
from firl_pipeline.run.recording import Recording
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.run.summary import Summary, open_run
from firl_sim.mission_run import MissionRun
from firl_sim.sim_run import SimRun, summary_before_start
from firl_tools.options.run import read_run_config, run_arguments
from firl_tools.progress import progress_bar, way_to_go

DEFERS_INTERRUPT = True


class _BetweenPasses(event.Listener):
    """Compiling takes up to a minute, and can be left safely between the compiler's passes."""

    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt

    def on_start(self, _: event.Event) -> None:
        self._interrupt.check()

    def on_end(self, _: event.Event) -> None:
        pass


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    run_arguments(parser)
    parser.add_argument("--remember", metavar="NAME", help="save the view at the goal")
    parser.add_argument("--replace", action="store_true", help="also if that name is taken")
    parser.add_argument("--view", metavar="NAME", help="return to this view, in place of a goal")
    parser.add_argument("--mission", type=Path, metavar="FILE", help="in place of a goal")


def run(args: argparse.Namespace) -> int:
    """Walk to the goal, and write the run's folder however the walk ends."""
    with args.interrupt.deferred(signal.SIGINT, signal.SIGTERM):
        reached = _walk(args, args.interrupt)
    args.interrupt.check()
    return 0 if reached else 1


def _walk(args: argparse.Namespace, interrupt: Interrupt) -> bool:
    config = read_run_config(args)
    store = ViewStore(config.views.folder)
    has_goal = bool(args.goal) or args.goal_z is not None
    if has_goal + (args.view is not None) + (args.mission is not None) > 1:
        raise InputError("give either --goal or --view or --mission")
    goal: Array | View | None = args.goal if args.view is None else store.load(args.view)
    if args.remember is not None:
        store.claim(args.remember, args.replace)
    try:
        with event.install_listener("numba:run_pass", _BetweenPasses(interrupt)):
            walk = _build(config, args, goal)
    except KeyboardInterrupt:
        if args.mission is not None:
            raise
        summary = summary_before_start(config, args.world, args.seed, goal)
        _write(open_run(args.out, args.world, config), config, summary, RunLog(config.robot), "")
        return False
    if args.remember is not None:
        _ = walk.stack.executive.views.model  # says now if it cannot be read
    folder = open_run(args.out, args.world, config)
    mounts = walk.simulator.sensors.transforms
    recording = walk.recording = Recording(folder, config, walk.simulator.time, mounts)
    with closing(recording):
        summary = _run(walk, args, interrupt)
    _write(folder, config, summary, recording.run_log, recording.bag.problem)
    if args.remember is not None and summary.reached:
        print(f"The view is in {store.save(args.remember, walk.look(), args.replace)}")
    return summary.reached


def _build(config: FirlConfig, args: argparse.Namespace, goal: Array | View | None) -> SimRun:
    if args.mission is None:
        return SimRun(config, args.world, args.seed, goal)
    text = read_mission_text(args.mission)
    parse_mission(text, str(args.mission))  # says so before anything compiles
    walk = MissionRun(config, args.world, args.seed, text, str(args.mission))
    walk.on_step = lambda record: print(record.line(), flush=True)
    return walk


def _run(walk: SimRun, args: argparse.Namespace, interrupt: Interrupt) -> Summary:
    with (
        suppress(KeyboardInterrupt),
        event.install_listener("numba:run_pass", _BetweenPasses(interrupt)),
        progress_bar(f"walking {args.world}", 1) as show,
    ):

        def watch(_: SimRun) -> None:
            interrupt.check()
            _show_progress(walk, show)

        return walk.run(watch, args.time_limit)
    return walk.abandon()


def _write(
    folder: Path, config: FirlConfig, summary: Summary, run_log: RunLog, bag_problem: str
) -> None:
    summary.save(folder)
    write_report(folder, walk_story(summary, bag_problem), run_log, config)
    if bag_problem:
        print(f"firl: {bag_problem}", file=sys.stderr)
    print(summary.sentence())
    print(f"The run is in {folder}; open its report.html")


def _show_progress(walk: SimRun, show: Callable[[float, str], None]) -> None:
    status = walk.stack.status
    if walk.simulator.steps % 10 == 0 and math.isfinite(status.distance_to_go):
        show(status.fraction_done, way_to_go(status.distance_to_go, status.time_to_go))
