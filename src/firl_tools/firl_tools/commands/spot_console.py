"""`firl spot console`."""

import argparse
import os
import select
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from firl_geometry.errors import InputError
from firl_tools.spot_options import join

if TYPE_CHECKING:
    from firl_spot.pilot import Pilot

_KEYS = "A (capital) arms: the robot powers on and stands. Any other key stops it. q also quits."
_KEY_PERIOD = 0.02  # s


def arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace) -> int:
    """Give the heartbeat, and obey the keys."""
    if not sys.stdin.isatty():
        raise InputError("the console needs a terminal, since a key must be able to stop the robot")
    with closing(join()) as pilot, _single_keys(), suppress(KeyboardInterrupt):
        print(_KEYS, flush=True)
        try:
            _operate(pilot)
        finally:
            pilot.stop()
    return 0


def _operate(pilot: "Pilot") -> None:
    shown: dict[str, str] = {}
    while True:
        pilot.wait(lambda: False, _KEY_PERIOD)
        lines = {name: status.message for name, status in pilot.health.items()}
        lines = {name: lines.get(name, "") for name in ("planner", "guard")}
        for name, line in (lines | {"robot": pilot.status or "no driver is heard"}).items():
            if line != shown.get(name, ""):
                print(f"{name:>8}: {line}", flush=True)
                shown[name] = line
        if _has_key():
            keys = os.read(sys.stdin.fileno(), 1024)  # an arrow key ends in A too, and must stop
            if refusal := pilot.arm(unless=_has_key) if keys == b"A" else pilot.stop():
                print(f" refused: {refusal}", flush=True)
            if not keys or b"q" in keys:
                return


def _has_key() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
