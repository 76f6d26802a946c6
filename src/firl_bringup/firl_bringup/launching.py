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

from firl_bringup.graph import COMPILING, MODES, NodeSpec, claim_namespace
from firl_ros.console_link import relay_link
from firl_ros.discovery import PEERS_HELP
from firl_ros.lifeline import GRACE, hold_lifeline

_SETTINGS = {
    "config": "a YAML file of settings, over the defaults",
    "set": "KEY=VALUE settings over those, separated by spaces",
    "site": "a folder from `firl site build`, to navigate on",
    "out": "the folder for the bag and the report; default: a new one in runs/",
}


def declare_arguments(options: Mapping[str, str]) -> list[Any]:
    """The arguments of every launch file, and a graph's `options`. Empty means the default."""
    console = DeclareLaunchArgument(
        "console",
        default_value="true",
        choices=["true", "false", "True", "False"],
        description="serve the console for a browser on this computer, and print its link",
    )
    return [console] + [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in {**options, **_SETTINGS}.items()
    ]


def declare_robot_arguments(options: Mapping[str, str]) -> list[Any]:
    """The same for a robot's graph, which alone may talk to other computers."""
    return declare_arguments({**options, "peers": PEERS_HELP})


def start_graph(context: Any, mode: str) -> list[Any]:
    """Prepare, then start the nodes. The end of a required one, or of the launch, ends all."""
    given = context.launch_configurations
    graph = MODES[mode] if MODES[mode].isolated else MODES[mode].with_peers(given["peers"])
    graph = graph.with_console(given["console"].lower() == "true")
    held = ExitStack()
    namespace = held.enter_context(claim_namespace()) if graph.isolated else graph.namespace
    environment = graph.environment | held.enter_context(hold_lifeline())
    environment |= held.enter_context(relay_link())
    parameters = Path(launch.logging.launch_config.log_dir, f"firl{namespace or ''}.yaml")
    output = {"output.folder": given["out"]} if given["out"] else {}
    nodes = [
        Node(
            package=node.package,
            executable=node.executable,
            exec_name=node.executable,
            namespace=namespace,
            parameters=[parameters, {"use_sim_time": graph.uses_sim_time(node), **output}],
            remappings=[*graph.remappings, *node.remappings],
            additional_env=environment,
            output="screen",
            prefix="setsid" if node.holds_lease else None,
            sigkill_timeout=str(GRACE),
            on_exit=_after_node(node),
        )
        for node in graph.nodes
    ]
    options = {name: given[name] for name in graph.options if given[name]}
    command = [ExecutableInPackage("prepare", "firl_bringup"), mode, str(parameters)]
    command += [f"--options={json.dumps(options)}", f"--namespace={namespace}"]
    command += [f"--config={given['config']}"] if given["config"] else []
    command += [f"--set={pair}" for pair in shlex.split(given["set"])]
    if given["site"]:
        command += [f"--set=site.folder={json.dumps(given['site'], ensure_ascii=False)}"]
    notes = [f"starting the nodes in the namespace {namespace or '/'}", graph.discovery_note]
    started = [LogInfo(msg=note) for note in notes if note]
    release = OpaqueFunction(function=lambda _: held.close())
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=[release])),
        LogInfo(msg=COMPILING),
        ExecuteProcess(
            cmd=command,
            name="prepare",
            additional_env=environment,
            output="screen",
            on_exit=_after("checking the input", [*started, *nodes]),
        ),
    ]


def _after_node(node: NodeSpec) -> Callable[[Any, Any], list[Any]]:
    end_graph = _after(f"the {node.name} node", [Shutdown()])

    def handle(event: Any, context: Any) -> list[Any]:
        if context.is_shutdown or node.ends_graph(event.returncode):
            return end_graph(event, context)
        return [LogInfo(msg=f"the {node.name} node has ended. The others go on")]

    return handle


def _after(what: str, actions: list[Any]) -> Callable[[Any, Any], list[Any]]:
    """Only an exception makes `ros2 launch` exit with an error."""

    def handle(event: Any, context: Any) -> list[Any]:
        if context.is_shutdown:
            return []
        if event.returncode:
            raise RuntimeError(f"{what} failed; see its last line above")
        return actions

    return handle
