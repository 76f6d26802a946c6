"""`firl spot mock`."""

import argparse
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import Field

from firl_core.config import Config, validate
from firl_pipeline.config import load_config
from firl_sim.spot_mock.faults import Faults
from firl_sim.worlds.world import load_world
from firl_spot.config import CREDENTIALS, require_sdk
from firl_tools.options.robot import robot_arguments, robot_overrides
from firl_tools.options.run import config_arguments

if TYPE_CHECKING:
    from firl_sim.spot_mock.robot import MockRobot

_LOGIN = ("mock", "rehearsal")  # it guards nothing but a simulation on this computer
_SWITCHES = {"estop": "estopped", "fall": "fallen", "link": "link_down"}
_SOURCES = {"state": "state", "grid": "grid", "camera": "frontleft"}
_WORDS = ", ".join([*_SWITCHES, *_SOURCES, "tablet"])


class _Options(Config):
    port: int = Field(0, ge=0, le=65535, description="default: a free one")
    latency: float = Field(0.0, ge=0, le=2, description="of a round trip, s")
    loss: float = Field(0.0, ge=0, le=1, description="share of the requests that are lost")
    bandwidth: float = Field(1e4, ge=0.1, le=1e4, description="from the robot, Mbit/s")
    skew: float = Field(1000.0, ge=-1e8, le=1e8, description="of the robot's clock, s")
    dead_band: float = Field(0.0, ge=0, le=1, description="below which it does not move, m/s")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the world, what is wrong from the start, and the settings, of which `sim` counts."""
    parser.add_argument("--world", default="stairs", metavar="NAME|YAML", help="default: stairs")
    for name, field in _Options.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, default=field.default, help=field.description)
    robot_arguments(parser)
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Serve until Ctrl-C, and turn faults on and off as they are typed."""
    options = validate(_Options, {n: getattr(args, n) for n in _Options.model_fields}, "arguments")
    sim = load_config(args.config, [*args.set, *robot_overrides(args)]).sim
    world = load_world(args.world, sim.start, sim.start_z)
    faults = Faults(**options.model_dump(exclude={"port"}))
    require_sdk()
    from firl_sim.spot_mock.robot import MockRobot
    from firl_sim.spot_mock.server import MockServer

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        MockRobot(world, faults, sim=sim) as robot,
        MockServer(robot, *_LOGIN, options.port) as server,
    ):
        at = server.address
        login = " ".join(f"{name}={value}" for name, value in zip(CREDENTIALS, _LOGIN))
        flags = f"--hostname {at.hostname} --port {at.port} --certificate {at.certificate}"
        print(f"In another terminal:\n  export {login}\n  firl spot check {flags}")
        print(f"  firl up spot {flags}\nType a fault to turn it on or off: {_WORDS}", flush=True)
        for line in sys.stdin:
            print(_toggle(robot, line.strip().lower()), flush=True)
        signal.pause()
    return 0


def _toggle(robot: "MockRobot", word: str) -> str:
    faults = robot.faults
    if word in _SWITCHES:
        setattr(faults, _SWITCHES[word], active := not getattr(faults, _SWITCHES[word]))
    elif word in _SOURCES:
        faults.stopped ^= {_SOURCES[word]}
        active = _SOURCES[word] in faults.stopped
    elif word == "tablet":
        robot.give_lease("tablet" * (active := robot.owner != "tablet"))
    else:
        return f"choose from: {_WORDS}"
    return f"{word}: the fault is {'on' if active else 'off'}"
