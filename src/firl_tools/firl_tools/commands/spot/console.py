"""`firl spot console`."""

import argparse
import sys
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from firl_geometry.errors import InputError
from firl_ros.discovery import discovery_hint
from firl_spot.operator.terminal import ARM_KEY, Terminal
from firl_tools.options.spot import join

if TYPE_CHECKING:
    from firl_spot.operator.client import OperatorClient

_KEYS = "A (capital) arms: the robot powers on and stands. Any other key stops it. q also quits."
_HOLD = (
    "\nThis terminal cannot show that you are connected. After A, hold the full stop (.) down:"
    " the robot is armed only while you do."
)
_STAGES: tuple[str, ...] = ("planner", "guard")
_KEY_PERIOD = 0.02  # s


def arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace) -> int:
    """Give the heartbeat for as long as the terminal is live, and obey the keys."""
    if not sys.stdin.isatty():
        raise InputError("the console needs a terminal, since a key must be able to stop the robot")
    with closing(join()) as operator, Terminal(sys.stdin.fileno()) as terminal:
        operator.is_present = terminal.is_live
        print(_KEYS + _HOLD * terminal.needs_held_key, flush=True)
        try:
            with suppress(KeyboardInterrupt):
                _operate(operator, terminal)
        finally:
            operator.stop()
    return 0


def _operate(operator: "OperatorClient", terminal: Terminal) -> None:
    shown: dict[str, str] = {}
    while not terminal.closed:
        operator.wait(lambda: False, _KEY_PERIOD)
        _show(operator, shown)
        if keys := terminal.take_keys():  # an arrow key ends in A too, and must stop
            if (
                refusal := operator.arm(unless=terminal.has_keys)
                if keys == ARM_KEY
                else operator.stop()
            ):
                print(f" refused: {refusal}", flush=True)
            if b"q" in keys:
                return


def _show(operator: "OperatorClient", shown: dict[str, str]) -> None:
    """Print what has changed. The link's figures always do, so only its first line is shown."""
    health = operator.health
    lines = {name: health[name].message for name in _STAGES if name in health}
    lines["robot"] = operator.status or f"no driver is heard; {discovery_hint()}"
    lines["link"] = operator.notice and (shown.get("link") or operator.notice)
    for name, line in lines.items():
        if line != shown.get(name, ""):
            print(f"{name:>8}: {line or 'ok'}", flush=True)
            shown[name] = line
