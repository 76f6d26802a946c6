"""`firl up`."""

import argparse
import os
import signal
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec

from firl_bringup.graph import COMPILING, MODES, claim_namespace
from firl_bringup.processes import Processes, prepare_parameters
from firl_bringup.profiles.replay import settings_for_bag
from firl_core.interrupt import uninterrupted
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import open_run, require_no_run
from firl_planner.free_space import Query
from firl_planner.planner import Planner
from firl_sim.sim_run import goal_in, goal_z_in
from firl_sim.worlds.world import load_world
from firl_tools.commands.up.launcher import console_argument
from firl_tools.options.bag import bag_arguments
from firl_tools.options.run import read_run_config, run_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the mode and the options."""
    parser.add_argument(
        "mode", type=str.lower, choices=[mode for mode in MODES if MODES[mode].isolated]
    )
    parser.add_argument(
        "bag", nargs="?", default=argparse.SUPPRESS, metavar="BAG", help="to replay"
    )
    parser.add_argument("--bag", default="", help="the same")
    parser.add_argument("--loop", action="store_true", help="start the bag again at its end")
    run_arguments(parser)
    bag_arguments(parser)
    console_argument(parser)
    parser.add_argument("--gui", action="store_true", help="open the simulator's window")
    parser.add_argument(
        "--stay", action="store_true", help="send no goal, but wait for the console's or RViz's"
    )
    parser.add_argument(
        "--speed", type=float, default=1.0, help="most simulated seconds per second; default: 1"
    )


def run(args: argparse.Namespace) -> int:
    """Start the nodes, walk to the goal, and write the run's folder."""
    if not all(map(find_spec, ("rclpy", "firl_msgs", "tf2_msgs"))):
        raise InputError(
            "`firl up` needs ROS 2 and FiRL's messages: run `make sim` in a checkout, which sets "
            "up both, or use `firl sim`, which needs neither"
        )
    graph = MODES[args.mode].with_console(args.console)
    replaying = args.mode == "replay"
    if args.bag and not replaying:
        raise InputError(f"`firl up {args.mode}` takes no bag; `firl up replay` does")
    options = {name: _option(getattr(args, name)) for name in graph.options}
    config = (
        settings_for_bag(options, args.config, args.set) if replaying else read_run_config(args)
    )
    goal, goal_z = (None, None) if replaying else _read_goal(args, config)
    if args.out:
        require_no_run(args.out)
    os.environ.update(graph.environment)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from firl_tools.commands.up.graph_replay import watch_replay  # these import ROS
    from firl_tools.commands.up.graph_run import GraphRun

    print(f"firl: {COMPILING}", file=sys.stderr, flush=True)
    parameters = prepare_parameters(args.mode, config, options)
    if graph.discovery_note:
        print(f"firl: {graph.discovery_note}", file=sys.stderr)
    folder = open_run(args.out, args.bag or args.world, config)
    with ExitStack() as stack:
        namespace = stack.enter_context(claim_namespace())
        processes = stack.enter_context(Processes(graph, namespace, parameters, folder))
        if replaying:
            watch_replay(processes, namespace)
        else:
            with uninterrupted():  # ROS imports its compiled types now
                walk = stack.enter_context(closing(GraphRun(processes, namespace, config)))
            walk.wait_until_ready()
            if goal is None:
                walk.stay()
            else:
                summary = walk.walk(args.world, args.seed, goal, args.time_limit, goal_z)
                summary.save(folder)
                print(summary.sentence())
    print(f"The run is in {folder}; open its report.html")
    return 0 if goal is None or summary.reached else 1


def _option(value: object) -> object:
    """As a launch argument would give it."""
    return " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else value


def _read_goal(args: argparse.Namespace, config: FirlConfig) -> tuple[Array | None, float | None]:
    """The pose and the ground's height. Bad ones are refused before any node has started."""
    if args.stay:
        if args.goal or args.goal_z is not None:
            raise InputError("--stay sends no goal, so it takes no --goal")
        return None, None
    world = load_world(args.world, config.sim.start, config.sim.start_z)
    query = Query.of(world.start, goal_in(world, args.goal))
    Planner(config.planner, config).require_near(query.start, query.goal)
    return query.goal, goal_z_in(world, args.goal, config.sim.goal_z)
