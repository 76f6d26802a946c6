"""What `firl up spot` and `firl up robot` share: their options, and the life of their nodes."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from firl_bringup.graph import COMPILING, MODES, SPOT_NAMESPACE
from firl_bringup.processes import Processes, prepare_parameters
from firl_bringup.rviz import suggestion
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import open_run, require_no_run
from firl_ros.discovery import PEERS_HELP
from firl_tools.options.run import config_arguments, site_argument


def console_argument(parser: argparse.ArgumentParser) -> None:
    """Add the option that every `firl up` has."""
    parser.add_argument(
        "--no-console", dest="console", action="store_false", help="serve no console for a browser"
    )


def robot_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the settings, the site, the peers and the run's folder."""
    config_arguments(parser)
    site_argument(parser)
    console_argument(parser)
    parser.add_argument("--peers", action="append", default=[], metavar="HOSTS", help=PEERS_HELP)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")


@contextmanager
def robot_graph(
    args: argparse.Namespace,
    mode: str,
    name: str,
    config: FirlConfig,
    options: Mapping[str, object],
) -> Iterator[Processes]:
    """The nodes run in this context, which Ctrl-C ends. `name` begins that of a new folder."""
    graph = MODES[mode].with_peers(",".join(args.peers)).with_console(args.console)
    if args.out:
        require_no_run(args.out)
    os.environ.update(graph.environment)
    print(f"firl: {COMPILING}", file=sys.stderr, flush=True)
    parameters = prepare_parameters(mode, config, options)
    folder = open_run(args.out, name, config)
    processes = Processes(graph, SPOT_NAMESPACE, parameters, folder)
    print(f"firl: {graph.discovery_note}", file=sys.stderr)
    print(suggestion(processes.rviz_command), end="", file=sys.stderr, flush=True)
    signal.signal(signal.SIGTSTP, signal.default_int_handler)  # or the robot would walk on
    with processes, suppress(KeyboardInterrupt):
        yield processes
    print(f"The run is in {folder}; open its report.html")
