"""`firl train sweep`: train and score methods over tasks and seeds; by default, all of them."""

import argparse
import os
from pathlib import Path

from firl_geometry.errors import InputError
from firl_learn.algorithms.trainer import find_device
from firl_learn.experiments.experiment import make_job
from firl_learn.experiments.registry import TASKS, find_task
from firl_learn.experiments.sweep import extend_plan, local_workers, ray_workers, run_jobs
from firl_tools.commands.train.common import device_argument, episodes_argument, settings_argument
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.progress import progress_bar


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), help="default: all")
    parser.add_argument(
        "--methods", nargs="+", metavar="METHOD[:KEY=VALUE]", help="default: each task's own"
    )
    seed_arguments(parser, 3)
    parser.add_argument("--steps", type=int, help="of a run; default: its task's budget")
    episodes_argument(parser)
    settings_argument(parser, "task.shove=0.5, for every run")
    parser.add_argument(
        "--out", type=Path, default=Path("runs/sweep"), help="for the runs; default: %(default)s"
    )
    parser.add_argument("--results", type=Path, help="for the scores; default: OUT/results")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, default=len(os.sched_getaffinity(0)), help="default: one a core"
    )
    where.add_argument("--ray", metavar="ADDRESS", help="run on this cluster instead")
    device_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Run what has no result yet, seed by seed. Exits with 1 if one of those diverged."""
    if not 1 <= args.workers <= 1024:
        raise InputError("--workers must be from 1 to 1024")
    if args.ray is None:
        find_device(args.device)
    jobs = [
        make_job(task, method, args.steps, seed, args.set)
        for seed in seeds_of(args)
        for task in args.tasks
        for method in args.methods or find_task(task).methods
    ]
    results = args.results or args.out / "results"
    waiting = extend_plan(jobs, results, args.episodes)
    diverged = False
    print(f"{len(waiting)} of {len(set(jobs))} runs are left", flush=True)
    if waiting:
        gpus = int(args.device != "cpu")
        workers = local_workers(args.workers) if args.ray is None else ray_workers(args.ray, gpus)
        finished = run_jobs(waiting, workers, args.out, results, args.device, args.episodes)
        with progress_bar("sweep", len(waiting)) as show:
            for done, result in enumerate(finished, 1):
                diverged |= result.diverged is not None
                print(f"{result.job.name}: {result.diverged or 'done'}", flush=True)
                show(done, f"{done} of {len(waiting)} runs")
    print(f"`firl bench methods {results}` gives the tables")
    return int(diverged)
