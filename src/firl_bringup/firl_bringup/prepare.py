"""The step before any node starts: check all input, compile the kernels, write the parameters.

It is a process of its own, so that no node keeps the compiler's memory.
"""

import argparse
import importlib
import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from firl_bringup.compile_ahead import compiling_ahead
from firl_bringup.graph import (
    MODES,
    OTHER_ROBOTS,
    ROBOT_OPTIONS,
    ROBOTS,
    SIMULATORS,
    Graph,
    NodeSpec,
)
from firl_bringup.profiles.other_robot import robot_config
from firl_bringup.profiles.replay import settings_for_bag
from firl_bringup.profiles.spot import spot_config
from firl_bringup.rviz import suggestion, write_layout
from firl_core.io.files import atomic_write
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig, for_simulation, load_config
from firl_ros.config import select, settings
from firl_ros.lifeline import end_with_launcher
from firl_ros.stage import StageNode


def prepare(graph: Graph, config: FirlConfig, options: Mapping[str, object], out: Path) -> None:
    """Write the ROS parameter file that every node of the graph is given. Raises InputError."""
    config = for_simulation(config) if graph in SIMULATORS.values() else config
    parameters = {name: value for name, value, _ in settings(config) if value is not None}
    parameters |= graph.parameters(options)
    # A bad world is found first. The planner comes last, when its kernels have been compiled ahead.
    nodes = list(reversed(graph.nodes))
    nodes.sort(key=lambda node: node.name == "planner")
    kinds = [_node_class(node) for node in nodes]
    chosen = [select(kind.SETTINGS, parameters) for kind in kinds]
    with compiling_ahead():
        for kind, own in zip(kinds, chosen, strict=True):
            kind.warm_up(own)
    # In JSON all text is quoted, which ROS's own reader of YAML needs.
    lines = (f"    {k}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in parameters.items())
    with atomic_write(out) as scratch:
        scratch.write_text("/**:\n  ros__parameters:\n" + "".join(lines), encoding="utf-8")


def _node_class(node: NodeSpec) -> type[StageNode]:
    members = vars(importlib.import_module(node.module)).values()
    return next(member for member in members if getattr(member, "NAME", None) == node.name)


def main() -> int:
    """Exits with 2 and one line for bad input."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("out", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--options", type=json.loads, default={}, metavar="JSON")
    parser.add_argument("--namespace", help="also write RViz's layout, and say how to open it")
    args = parser.parse_args()
    end_with_launcher()
    for name in ROBOT_OPTIONS:
        if text := args.options.pop(name, ""):
            args.set.append(f"sim.{name}={json.dumps(text, ensure_ascii=False)}")
    try:
        read: Callable[..., FirlConfig] = load_config
        read = partial(settings_for_bag, args.options) if args.mode == "replay" else read
        read = partial(spot_config, args.mode, args.options) if args.mode in ROBOTS else read
        read = robot_config if args.mode in OTHER_ROBOTS else read
        prepare(MODES[args.mode], read(args.config, args.set), args.options, args.out)
        if args.namespace:
            print(suggestion(write_layout(MODES[args.mode], args.namespace, args.out)), end="")
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
