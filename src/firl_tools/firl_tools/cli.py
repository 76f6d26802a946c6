"""The `firl` command. Exit codes: 0 done, 1 the task failed, 2 bad input."""

import argparse
import atexit
import gc
import importlib
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import NoReturn

from firl_core.interrupt import Interrupt, repeat_lost_interrupt
from firl_geometry.errors import FirlError, InputError

# Each command is a module with `arguments(parser)` and `run(args) -> int`, imported only when
# it is called, so that no command pays for another's libraries. The names leave out `firl_`.
COMMANDS = {
    "sim": ("tools.commands.sim", "walk a simulated robot to a goal, in one process"),
    "up spot": ("tools.commands.up.spot", "start the ROS 2 nodes that drive a real Spot"),
    "up robot": ("tools.commands.up.robot", "start them for another robot, which a file describes"),
    "up": ("tools.commands.up.simulation", "start the ROS 2 nodes as separate processes"),
    "animate": ("tools.commands.animate", "film a simulated run as a GIF"),
    "replay": ("tools.commands.replay", "evaluate FiRL on a recorded bag, with no ROS"),
    "spot check": ("tools.commands.spot.check", "look a Spot over before a walk, changing nothing"),
    "spot console": ("tools.commands.spot.console", "arm and stop it, and give the heartbeat"),
    "spot go": ("tools.commands.spot.go", "send it to a goal"),
    "spot mock": (
        "tools.commands.spot.mock",
        "serve a mock Spot on this computer, to rehearse with",
    ),
    "go": ("tools.commands.mission.go", "send the robot to a place of its site"),
    "place add": ("tools.commands.mission.add_place", "save where it stands, under a name"),
    "mission run": ("tools.commands.mission.run", "check a mission's file, and carry it out"),
    "mission pause": ("tools.commands.mission.pause", "stop the robot, and keep the step"),
    "mission resume": ("tools.commands.mission.resume", "go on from that step"),
    "mission cancel": ("tools.commands.mission.cancel", "stop the robot, and forget the mission"),
    "mission status": ("tools.commands.mission.status", "say how the mission stands"),
    "view remember": ("tools.commands.view.remember", "save what the robot sees, under a name"),
    "view go": ("tools.commands.view.go", "walk it back to such a view"),
    "terrain": ("tools.commands.terrain", "make a map from a scan or a mesh"),
    "site build": ("tools.commands.site.build", "make a site from a scan, a walk or a map"),
    "site show": ("tools.commands.site.show", "check a site, and draw each storey"),
    "site mask": ("tools.commands.site.mask", "add a Nav2 keep-out or speed mask to it"),
    "plan": ("tools.commands.plan", "plan paths, on a site, a map or open ground"),
    "envelope fit": ("tools.commands.envelope.fit", "fit a velocity envelope to a log"),
    "envelope sweep": ("tools.commands.envelope.sweep", "measure how a robot answers commands"),
    "train gait": ("tools.commands.train.gait", "train the simulated Spot's gait"),
    "train flow": ("tools.commands.train.flow", "train the planner's flow"),
    "train policy": (
        "tools.commands.train.policy",
        "train the CVaR policy and the planner's hazard",
    ),
    "train world-model": (
        "tools.commands.train.world_model",
        "train the model that returns to views",
    ),
    "train task": ("tools.commands.train.task", "train one method on one task, or on your own"),
    "train evaluate": ("tools.commands.train.evaluate", "score what that trained"),
    "train sweep": ("tools.commands.train.sweep", "train and score methods over tasks and seeds"),
    "bench methods": ("bench.learning.methods", "the tables and plots of a sweep"),
    "bench risk": ("bench.learning.risk", "the CVaR critics beside exact value iteration"),
    "bench training": ("bench.learning.training", "speed of training beside Stable-Baselines3"),
    "bench gait": ("bench.learning.gait", "tracking, standing, slopes and stairs"),
    "bench terrain": ("bench.sensing.terrain", "accuracy of normals, and speed beside Open3D"),
    "bench sensing": ("bench.sensing.command", "the whole stack under drift and false returns"),
    "bench starts": ("bench.sensing.starts", "starts beside holes, edges, posts and rails"),
    "bench worlds": ("bench.walking.worlds", "the whole stack on the built-in worlds"),
    "bench buildings": ("bench.walking.buildings", "the whole stack in generated buildings"),
    "bench long-walk": ("bench.walking.long_walk", "memory and replanning over 2 km"),
    "bench people": ("bench.people.command", "the whole stack among people who do not yield"),
    "bench barn": ("bench.walking.barn", "the whole stack in the BARN Challenge's clutter"),
    "bench site": ("bench.site.command", "patrols, getting lost and keep-outs, on stored sites"),
    "bench sim2sim": (
        "bench.walking.sim2sim",
        "times and fitted envelopes in MuJoCo and in Gazebo",
    ),
    "bench geometries": ("bench.walking.geometries", "the walking Spot's times with each geometry"),
    "bench robots": (
        "bench.robots.command",
        "the H1-2, the RAI Spot and the Go1, on their own gaits",
    ),
    "bench policy": ("bench.learning.policy", "failures against time, by risk_alpha"),
    "bench replay": ("bench.replay.command", "speed and memory of a replay"),
    "bench console": ("bench.console", "what the console costs, and how fast its stop is"),
    "bench nodes": ("bench.nodes", "CPU and memory of each node, and how soon a goal moves it"),
    "bench faults": (
        "bench.spot.faults",
        "how the real robot's nodes stop the mock when things fail",
    ),
    "bench soak": ("bench.spot.soak", "half an hour of random goals on the mock"),
    "bench latency": ("bench.latency.command", "time and memory of each command, cold and warm"),
    "bench planner": ("bench.planner.command", "optimality and speed of the planner"),
    "bench bodies": (
        "bench.bodies.command",
        "the library, on an arm, a mobile manipulator and a boat",
    ),
    "bench world-model": (
        "bench.world_model.command",
        "encoders, geometries, and returns to views",
    ),
    "bench envelope": ("bench.envelope.command", "accuracy of envelope identification"),
}

# Optional libraries, and the extra that installs each.
_EXTRAS = {"torch": "train", "onnx": "train", "bosdyn": "spot", "grpc": "spot"}
_EXTRAS |= {"gymnasium": "train", "tensorboard": "train", "ray": "ray"}
_EXTRAS |= {"stable_baselines3": "bench", "imageio": "bench", "transformers": "bench"}
_EXTRAS |= dict.fromkeys(("glfw", "matplotlib", "mjbatch", "mujoco"), "")  # `make robot` omits them


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and turn every foreseen failure into one line."""
    sys.unraisablehook = repeat_lost_interrupt
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except FirlError as error:
        print(f"firl: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        target = f"'.[{extra}]'" if extra else "."
        print(f"firl: this needs {error.name}: run `pip install {target}`", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        where = f"{error.filename2 or error.filename}: " if error.filename else ""
        print(f"firl: {where}{error.strerror or error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("firl: interrupted", file=sys.stderr)
        return 130


def _dispatch(argv: list[str]) -> int:
    for name, (module_name, summary) in COMMANDS.items():
        words = name.split()
        if argv[: len(words)] == words:
            parser = _Parser(prog=f"firl {name}", description=summary)
            return _run(module_name, parser, argv[len(words) :])
    group = {name: entry for name, entry in COMMANDS.items() if name.split()[:1] == argv[:1]}
    if not argv or argv[-1] in ("-h", "--help"):
        print(_usage(group or COMMANDS))
        return 0
    choices = ", ".join(group or COMMANDS)
    raise InputError(f"no command '{' '.join(argv[:2])}'; choose from: {choices}")


def _run(module_name: str, parser: argparse.ArgumentParser, argv: list[str]) -> int:
    """A command that sets `DEFERS_INTERRUPT` checks `args.interrupt` itself."""
    interrupt = Interrupt()
    with interrupt.deferred(signal.SIGINT):
        module = _import(f"firl_{module_name}")
        # argparse alone takes -1e-3 for an option.
        parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
        module.arguments(parser)
        args = parser.parse_args(argv, argparse.Namespace(interrupt=interrupt))
        if getattr(module, "DEFERS_INTERRUPT", False):
            return int(module.run(args))
    interrupt.check()
    return int(module.run(args))


def _import(name: str) -> ModuleType:
    """The garbage collector would search what libraries define again and again, and at the exit."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.enable()
        atexit.register(gc.freeze)


def _usage(commands: Mapping[str, tuple[str, str]]) -> str:
    rows = (f"  {name:<20}{summary}" for name, (_, summary) in commands.items())
    return "\n".join(["usage: firl COMMAND [--help]", "", *rows])
