"""`firl mission run`."""

import argparse
from pathlib import Path

from firl_nav.missions.definition import parse_mission, read_mission_text
from firl_tools.options.graph import namespace_argument
from firl_tools.options.mission import missions_of, see_through


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("file", type=Path, help="the mission's YAML")
    parser.add_argument("--from-step", type=int, default=1, metavar="N", help="default: 1")
    parser.add_argument("--check", action="store_true", help="only check it; nothing moves")
    namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Have the mission checked, begin it, and follow it. Ctrl-C pauses it."""
    text = read_mission_text(args.file)
    source = str(args.file).encode(errors="replace").decode()
    parse_mission(text, source).require_step(args.from_step, source)
    with missions_of(args) as missions:
        if not args.check:
            return see_through(missions, lambda: missions.start(text, source, args.from_step))
        missions.check(text, source)
    print("the mission passes every check")
    return 0
