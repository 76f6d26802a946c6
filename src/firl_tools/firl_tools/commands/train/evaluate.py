"""`firl train evaluate`: score the policy that `firl train task` exported."""

import argparse
from pathlib import Path

from firl_geometry.errors import InputError
from firl_learn.experiments.evaluation import evaluate
from firl_learn.experiments.experiment import JOB_FILE, load_controller, resolve
from firl_learn.experiments.method_scores import MEASURES
from firl_learn.experiments.results import Job, read_record
from firl_tools.commands.train.common import episodes_argument, settings_argument
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("run", type=Path, metavar="DIR", help="the --out of `firl train task`")
    episodes_argument(parser)
    settings_argument(parser, "task.slope=0.3 or task.normal_noise=0.087")


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table."""
    job = read_record(Job, args.run / JOB_FILE)
    settings = resolve(job, args.set)
    if settings.trainer != resolve(job).trainer:
        raise InputError("--set: only the task's settings can change after training")
    act = load_controller(settings.task, args.run)
    with progress_bar(f"scoring {job.name}", args.episodes) as show:
        scores = evaluate(settings.task, act, job.seed, args.episodes, show=show)
    rows = [
        [each.ground, str(each.episodes), *(m.text(getattr(each, m.name)) for m in MEASURES)]
        for each in scores
    ]
    print(markdown(["Ground", "Episodes", *(measure.title for measure in MEASURES)], rows))
    return 0
