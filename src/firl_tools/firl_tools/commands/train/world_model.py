"""`firl train world-model`: gather walks, train the encoder and the predictor, and export them."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from firl_bags.reader import open_bag
from firl_core.config import parse_overrides, validate
from firl_geometry.errors import InputError
from firl_learn.world_model.bag_walks import bag_walks
from firl_learn.world_model.dataset import Walks, simulated_walks
from firl_learn.world_model.export import save
from firl_learn.world_model.train import Windows, WorldModelConfig, train_encoder, train_predictor
from firl_pipeline.replay.source import Source
from firl_tools.options.bag import bag_arguments, read_choices
from firl_tools.options.run import fields_argument

_report = partial(print, flush=True)


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the folder, the data and the settings."""
    parser.add_argument(
        "--out", type=Path, required=True, help="folder for walks, checkpoints and model; resumes"
    )
    parser.add_argument(
        "--bags", type=Path, nargs="+", default=[], metavar="BAG", help="beside the simulated walks"
    )
    parser.add_argument("--config", type=Path, metavar="YAML", help="of the robot in the bags")
    fields_argument(parser, WorldModelConfig)
    bag_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Train, or go on training."""
    config = validate(WorldModelConfig, parse_overrides(args.set), "--set")
    if not config.walks and not args.bags:
        raise InputError("with walks=0 there is nothing to learn from; give --bags")
    parts = [_read(path, args) for path in args.bags]
    if config.walks:
        parts.append(simulated_walks(config.seed, config.walks, args.out, _report))
    walks = Walks.joined(parts)
    encoder = train_encoder(walks, config, args.out, _report)
    predictor = train_predictor(Windows(walks, encoder), config, args.out, _report)
    words = [word for pair in args.set for word in ("--set", pair)]
    bags = ["--bags", *(path.name for path in args.bags)] if args.bags else []
    command = shlex.join(["firl", "train", "world-model", "--out", "DIR", *words, *bags])
    save(encoder, predictor, walks, config.seed, command, args.out)
    print(f"wrote the model; use it with --set {shlex.quote(f'views.model={args.out}')}")
    return 0


def _read(path: Path, args: argparse.Namespace) -> Walks:
    with open_bag(path) as bag:
        walks = bag_walks(Source.of(bag, read_choices(args), args.config, twist=args.twist))
    _report(f"{len(walks.images)} images from {path}")
    return walks
