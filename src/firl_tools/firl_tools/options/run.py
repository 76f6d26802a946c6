"""The options of the commands that walk a simulated robot to a goal."""

import argparse
import json
import math
from contextlib import suppress
from pathlib import Path

from firl_core.config import Config
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.run.summary import TIME_LIMIT
from firl_tools.options.robot import robot_arguments, robot_overrides


def config_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --config and --set."""
    parser.add_argument("--config", type=Path, metavar="YAML", help="settings, over the defaults")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, over those"
    )


def site_argument(parser: argparse.ArgumentParser) -> None:
    """Add --site."""
    meaning = "navigate on a folder from `firl site build`; poses are then in its frame, `map`"
    parser.add_argument("--site", type=Path, metavar="SITE", help=meaning)


def site_settings(args: argparse.Namespace) -> list[str]:
    """That option, as a setting."""
    site = getattr(args, "site", None)
    return [] if site is None else [f"site.folder={json.dumps(str(site), ensure_ascii=False)}"]


def fields_argument(parser: argparse.ArgumentParser, kind: type[Config]) -> None:
    """Add --set, for a command whose settings are the fields of one class."""
    names = f"one of: {', '.join(kind.model_fields)}"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=names)


def run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of a walk, and the run's folder."""
    walk_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument(
        "--time-limit",
        type=_duration,
        default=TIME_LIMIT,
        metavar="S",
        help=f"simulated seconds, after which the walk ends as `timeout`; default: {TIME_LIMIT:g}",
    )


def _duration(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a positive number of seconds, not {text!r:.40}")


def walk_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the world, the goal, the seed and the settings."""
    parser.add_argument(
        "--world",
        default="course",
        metavar="NAME|FILE",
        help="built in, YAML, a scan, a mesh or MAP.npz; default: course",
    )
    parser.add_argument(
        "--start", type=float, nargs=3, metavar=("X", "Y", "YAW"), help="a scan needs it"
    )
    parser.add_argument(
        "--goal", type=float, nargs=3, metavar=("X", "Y", "YAW"), help="default: the world's own"
    )
    for end in ("start", "goal"):
        meaning = f"height of the ground at the {end}, which picks the storey"
        parser.add_argument(f"--{end}-z", type=float, metavar="Z", help=meaning)
    parser.add_argument("--seed", type=int, default=0, help="of the sensors' noise and the start")
    robot_arguments(parser)
    site_argument(parser)
    config_arguments(parser)


def read_run_config(args: argparse.Namespace) -> FirlConfig:
    """Check the seed, and resolve the settings."""
    if args.seed < 0:
        raise InputError("--seed must not be negative")
    given = {name: getattr(args, name, None) for name in ("start", "start_z", "goal_z")}
    places = [f"sim.{name}={value}" for name, value in given.items() if value is not None]
    return load_config(
        args.config, [*args.set, *places, *robot_overrides(args), *site_settings(args)]
    )
