"""RViz's layout in a run's own frames, and the command that opens it."""

import shlex
import shutil
from pathlib import Path

import yaml

from firl_bringup.graph import RVIZ_LAYOUT, Graph
from firl_core.io.files import atomic_write


def write_layout(graph: Graph, namespace: str, parameter_file: Path) -> str:
    """Write firl.rviz beside the nodes' parameter file. Returns the command that opens it."""
    parameters = yaml.safe_load(parameter_file.read_bytes())["/**"]["ros__parameters"]
    layout = yaml.safe_load(RVIZ_LAYOUT.read_bytes())
    manager = layout["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = parameters["robot.odom_frame"]
    manager["Views"]["Current"]["Target Frame"] = parameters["robot.body_frame"]
    for display in manager["Displays"]:
        if "Reference Frame" in display:
            display["Reference Frame"] = parameters["robot.body_frame"]
    path = parameter_file.with_name(RVIZ_LAYOUT.name)
    with atomic_write(path) as scratch:
        scratch.write_text(yaml.safe_dump(layout, sort_keys=False), "utf-8")
    command = ["rviz2", "-d", str(path), "--ros-args"]
    if graph.uses_sim_time(graph.nodes[0]):
        command += ["-p", "use_sim_time:=true"]
    for old, new in (("__ns", namespace), *graph.remappings):
        command += ["-r", f"{old}:={new}"]
    return shlex.join(command)


def suggestion(command: str) -> str:
    """A line that offers that command; empty where RViz is not installed."""
    return f"To look in RViz: {command}\n" if shutil.which("rviz2") else ""
