"""`firl train task`: one method on one task."""

import argparse
from pathlib import Path

from firl_geometry.errors import InputError
from firl_learn.experiments.experiment import make_job, open_run, trains
from firl_learn.experiments.registry import GYMNASIUM, METHODS, TASKS
from firl_tools.commands.train.common import device_argument, settings_argument
from firl_tools.progress import progress_bar


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("task", help=f"{', '.join(TASKS)}, or {GYMNASIUM}ID")
    parser.add_argument("--method", default="firl", help=f"{', '.join(METHODS)}; default: firl")
    parser.add_argument("--steps", type=int, help="default: the task's budget")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", type=Path, help="a checkpoint here is resumed; default: runs/TASK-METHOD-SEED"
    )
    settings_argument(parser, "task.slope=0.1 or trainer.epochs=8")
    device_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Train, and export the policy."""
    job = make_job(args.task, args.method, args.steps, args.seed, args.set)
    if not trains(job):
        raise InputError(f"the {job.method} is not trained; `firl train sweep` scores it")
    training = open_run(job, args.out or Path("runs") / job.name, args.device)
    with progress_bar(f"training {job.name}", job.steps) as show:
        training.train(job.steps, show)
    print(f"wrote {training.export()}")
    return 0
