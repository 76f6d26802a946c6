"""`firl train flow`: generate geodesics, train a flow on them, and export it."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from firl_core.config import parse_overrides, validate
from firl_learn.flow.tasks import TASKS
from firl_learn.flow.train import FlowConfig, save, train
from firl_tools.options.run import fields_argument


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--task", choices=TASKS, default="se2", help="the planner's flow, or the wind channel's"
    )
    parser.add_argument(
        "--out", type=Path, required=True, help="folder for data, checkpoint and model; resumes"
    )
    fields_argument(parser, FlowConfig)


def run(args: argparse.Namespace) -> int:
    task, defaults = TASKS[args.task]
    config = validate(FlowConfig, defaults.model_dump() | parse_overrides(args.set), "--set")
    network, conditions = train(task, config, args.out, partial(print, flush=True))
    settings = [word for pair in args.set for word in ("--set", pair)]
    command = shlex.join(["firl", "train", "flow", "--task", args.task, "--out", "DIR", *settings])
    model = args.out / f"{task.kind}.onnx"
    save(network, conditions, task, config.seed, command, model)
    print(f"wrote {model}")
    return 0
