"""The options that choose the simulated robot."""

import argparse
import json

from firl_pipeline.robots.description import built_in_robots


def robot_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --robot and --robot-files."""
    names = ", ".join(built_in_robots())
    parser.add_argument("--robot", metavar="NAME|FILE", help=f"{names} or YAML; default: spot")
    parser.add_argument("--robot-files", metavar="DIR", help="with that robot's model and weights")


def robot_overrides(args: argparse.Namespace) -> list[str]:
    """The same as `KEY=VALUE` settings."""
    given = {name: getattr(args, name, None) for name in ("robot", "robot_files")}
    return [
        f"sim.{name}={json.dumps(text, ensure_ascii=False)}" for name, text in given.items() if text
    ]
