"""A graph as actions of ROS 2's `launch`, for the launch files."""

import json
import shlex
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import launch.logging
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from firl_bringup.graph import COMPILING, MODES, claim_namespace

_SETTINGS = {
    "config": "a YAML file of settings, over the defaults",
    "set": "KEY=VALUE settings over those, separated by spaces",
    "out": "the folder for the bag and the report; default: a new one in runs/",
}


def declare_arguments(options: Mapping[str, str]) -> list[Any]:
    """The arguments of every launch file, and a graph's `options`. Empty means the default."""
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in {**options, **_SETTINGS}.items()
    ]


def start_graph(context: Any, mode: str) -> list[Any]:
    """Prepare, then start the nodes. The end of any of them ends all."""
    graph, given, claim = MODES[mode], context.launch_configurations, ExitStack()
    namespace = claim.enter_context(claim_namespace()) if graph.isolated else graph.namespace
    parameters = Path(launch.logging.launch_config.log_dir, f"firl{namespace or ''}.yaml")
    output = {"output.folder": given["out"]} if given["out"] else {}
    nodes = [
        Node(
            package=node.package,
            executable=node.executable,
            namespace=namespace,
            parameters=[parameters, {"use_sim_time": graph.uses_sim_time(node), **output}],
            remappings=[*graph.remappings, *node.remappings],
            additional_env=graph.environment,
            output="screen",
            on_exit=_after(f"the {node.name} node", [Shutdown()]),
        )
        for node in graph.nodes
    ]
    options = {name: given[name] for name in graph.options if given[name]}
    command = [ExecutableInPackage("prepare", "firl_bringup"), mode, str(parameters)]
    command += [f"--options={json.dumps(options)}"]
    command += [f"--config={given['config']}"] if given["config"] else []
    command += [f"--set={pair}" for pair in shlex.split(given["set"])]
    started = LogInfo(msg=f"starting the nodes in the namespace {namespace or '/'}")
    release = OpaqueFunction(function=lambda _: claim.close())
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=[release])),
        LogInfo(msg=COMPILING),
        ExecuteProcess(
            cmd=command,
            name="prepare",
            additional_env=graph.environment,
            output="screen",
            on_exit=_after("checking the input", [started, *nodes]),
        ),
    ]


def _after(what: str, actions: list[Any]) -> Callable[[Any, Any], list[Any]]:
    """Only an exception makes `ros2 launch` exit with an error."""

    def handle(event: Any, context: Any) -> list[Any]:
        if context.is_shutdown:
            return []
        if event.returncode:
            raise RuntimeError(f"{what} failed; see its last line above")
        return actions

    return handle
