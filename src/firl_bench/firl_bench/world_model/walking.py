"""The parts of `firl bench world-model` in which the simulated Spot walks."""

import argparse
import math
import multiprocessing
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firl_bench.world_model.view_trials import Target, ViewResult, ViewTrial, attempt
from firl_nav.behaviors.return_to_view import ReturnToView
from firl_pipeline.config import FirlConfig, load_config
from firl_planner.failures import PlanningError
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import Block, World
from firl_tools.options.seeds import mean_and_spread, seeds_of
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown, row


class _Setting(NamedTuple):
    walk: Callable[[ViewTrial, FirlConfig, Target], SimRun] = ViewTrial.on_a_new_map
    draw: Callable[[int, int], ViewTrial] = ViewTrial.draw
    methods: tuple[str, ...] = ("world_model", "scan_matching")
    changes: tuple[str, ...] = ()


_ALL = (*_Setting().methods, "odometry")
_SETTINGS = {
    "a new map": _Setting(methods=_ALL),
    "the old map": _Setting(ViewTrial.after_slipping, methods=_ALL),
    "a crate added": _Setting(ViewTrial.with_a_new_crate),
    "sensors of 2 m": _Setting(changes=("sim.sensor.range=2",)),
    "built-in worlds": _Setting(draw=ViewTrial.on_route),
}
_BARE = World(goal=(0, 0, 0))
_CORRIDOR = World(
    goal=(0, 0, 0),
    pieces=tuple(Block(at=(-20, y), length=40, width=0.2, top=2) for y in (-2.3, 2.3)),
)


def returns(args: argparse.Namespace) -> None:
    """Every method meets the same trials. Errors and times are medians of those that arrived."""
    print(markdown(["Setting", "Method", "Reached, %", "Failures", "Error", "Time, s"]))
    for title, setting in _SETTINGS.items():
        for method in setting.methods:
            by_sight = [] if method == "odometry" else [f"views.method={method}"]
            config = load_config(None, [*args.set, *setting.changes, *by_sight])
            one = partial(_return, setting, config, not by_sight)
            seeds = _each(args, f"{title}, {method}", 30, one)
            fractions = [100 * np.mean([r.outcome == "reached" for r in runs]) for runs in seeds]
            results = [result for runs in seeds for result in runs]
            cells = [mean_and_spread(fractions, 1), _failures(results), *_of_arrivals(results)]
            print(row([title, method.replace("_", " "), *cells]), flush=True)


def refusals(args: argparse.Namespace) -> None:
    """Cases in which the robot should stop and say why."""
    config = load_config(None, args.set)
    print(markdown(["Case", "Trials", "Outcomes", "Left its place", "Furthest, m"]))
    for case in _CASES:
        seeds = _each(args, case, 30 if "place" in case else 5, partial(_refusal, case, config))
        results = [result for runs in seeds for result in runs]
        moved = np.array([result.moved_m for result in results])
        cells = [_failures(results, every=True), str((moved > 0.1).sum()), f"{moved.max():.2f}"]
        print(row([case, str(len(results)), *cells]), flush=True)


def speed(args: argparse.Namespace) -> None:
    """In a process of its own, held to one core. Its memory includes the simulator's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        takes, peak = pool.submit(_timed, args).result()
    figures = (f"{1000 * value:.0f}" for value in np.percentile(takes, [50, 99, 100]))
    header = ["Plans", "Median, ms", "99th percentile", "Slowest", "Over 200 ms", "Peak memory, MB"]
    late = sum(each > ReturnToView.PERIOD for each in takes)
    print(markdown(header, [[str(len(takes)), *figures, str(late), f"{peak:.0f}"]]))


def _return(
    setting: _Setting, config: FirlConfig, by_odometry: bool, seed: int, number: int
) -> ViewResult:
    trial = setting.draw(seed, number)
    if by_odometry:
        return attempt(partial(setting.walk, trial, config, np.array(trial.world.start)))
    return attempt(lambda: setting.walk(trial, config, trial.view(config)))


def _elsewhere(trial: ViewTrial, config: FirlConfig, other: ViewTrial) -> SimRun:
    return other.on_a_new_map(config, trial.view(config))


def _on_bare_ground(trial: ViewTrial, config: FirlConfig, _: ViewTrial) -> SimRun:
    return replace(trial, world=_BARE).on_a_new_map(config, trial.view(config))


def _saved_in(world: World, trial: ViewTrial, config: FirlConfig, _: ViewTrial) -> SimRun:
    start = (0.0, float(trial.drift[0]), float(trial.start[2]))
    there = replace(trial, world=world.model_copy(update={"start": start}), start=np.zeros(3))
    return there.on_a_new_map(config, there.view(config))


def _with_another_encoder(trial: ViewTrial, config: FirlConfig, _: ViewTrial) -> SimRun:
    return trial.on_a_new_map(config, trial.view(config).model_copy(update={"encoder": "another"}))


def _too_far(_: ViewTrial, config: FirlConfig, other: ViewTrial) -> SimRun:
    far = ViewTrial.draw(other.seed, 0, (3.0, 4.0))
    return far.on_a_new_map(config, far.view(config))


def _among_bays(trial: ViewTrial, config: FirlConfig, _: ViewTrial) -> SimRun:
    bays = ViewTrial.among_bays(trial.seed, 0)
    return bays.on_a_new_map(config, bays.view(config))


_CASES: dict[str, Callable[[ViewTrial, FirlConfig, ViewTrial], SimRun]] = {
    "the view of another place": _elsewhere,
    "its own place, from 3 to 4 m": _too_far,
    "a place in a row of like bays": _among_bays,
    "looking on bare ground": _on_bare_ground,
    "saving on bare ground": partial(_saved_in, _BARE),
    "saving in a bare corridor": partial(_saved_in, _CORRIDOR),
    "saved with another encoder": _with_another_encoder,
}


def _refusal(case: str, config: FirlConfig, seed: int, number: int) -> ViewResult:
    trial = ViewTrial.draw(seed, number)
    return attempt(partial(_CASES[case], trial, config, ViewTrial.draw(trial.seed, number)))


def _timed(args: argparse.Namespace) -> tuple[list[float], float]:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    config = load_config(None, args.set)
    takes = []

    def beside(run: SimRun) -> None:
        executive = run.stack.executive
        if run.view and run.simulator.steps % 10 == 0:
            behavior = executive.views.return_to(run.view)
            began = time.perf_counter()
            with suppress(PlanningError):
                if behavior.update(executive.inputs(run.simulator.time)).path:
                    takes.append(time.perf_counter() - began)

    def one(seed: int, number: int) -> ViewResult:
        trial = ViewTrial.draw(seed, number)
        return attempt(lambda: trial.on_a_new_map(config, trial.view(config)), watch=beside)

    _each(args, "timing", 5, one)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return takes, int(peak) * 1024 / 1e6


def _each(
    args: argparse.Namespace, title: str, default: int, one: Callable[[int, int], ViewResult]
) -> list[list[ViewResult]]:
    seeds = seeds_of(args)
    count = args.trials or default
    found = []
    with progress_bar(title, len(seeds) * count) as show:
        for seed in seeds:
            for number in range(count):
                found.append(one(seed, number))
                show(len(found), found[-1].outcome)
    return [found[first : first + count] for first in range(0, len(found), count)]


def _failures(results: list[ViewResult], every: bool = False) -> str:
    counts = Counter(each.outcome for each in results if every or each.outcome != "reached")
    counts += Counter("touched" for each in results if each.touched)
    return ", ".join(f"{n} `{outcome}`" for outcome, n in counts.most_common()) or "none"


def _of_arrivals(results: list[ViewResult]) -> list[str]:
    arrived = [(r.error_m, r.error_rad, r.time_s) for r in results if r.outcome == "reached"]
    if not arrived:
        return ["", ""]
    distance, turn, seconds = np.median(arrived, axis=0)
    return [f"{100 * distance:.1f} cm, {math.degrees(turn):.1f}°", f"{seconds:.1f}"]
