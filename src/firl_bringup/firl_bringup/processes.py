"""A graph as child processes, where `launch` is not installed. None outlives its parent."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from firl_bringup.graph import MODES, Graph
from firl_bringup.rviz import suggestion, write_layout
from firl_geometry.errors import FirlError, InputError
from firl_pipeline.config import FirlConfig, save_config
from firl_ros.console_link import relay_link
from firl_ros.lifeline import GRACE, hold_lifeline


def prepare_parameters(mode: str, config: FirlConfig, options: Mapping[str, object]) -> bytes:
    """Run `firl_bringup.prepare`, and return the parameter file that it writes."""
    with tempfile.TemporaryDirectory(prefix="firl-") as folder, hold_lifeline() as lifeline:
        given, out, log = (Path(folder, name) for name in ("config.yaml", "out.yaml", "log"))
        save_config(config, given)
        arguments = [mode, str(out), f"--config={given}", f"--options={json.dumps(options)}"]
        child = _spawn("firl_bringup.prepare", arguments, MODES[mode].environment | lifeline, log)
        try:
            code = child.wait()
        finally:
            child.kill()
            child.wait()
        if code == 2:
            raise InputError(_last_line(log))
        if code:
            raise FirlError(f"preparing the nodes failed: {_last_line(log)}")
        return out.read_bytes()


class Processes:
    """A context, in which the nodes run. `folder` gets their parameters, logs, bag and report."""

    def __init__(self, graph: Graph, namespace: str, parameters: bytes, folder: Path) -> None:
        self._graph = graph
        self._namespace = namespace
        self._parameters = folder / "parameters.yaml"
        self._logs = folder / "logs"
        self._parameters.write_bytes(parameters)
        self._logs.mkdir(exist_ok=True)
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.rviz_command = write_layout(graph, namespace, self._parameters)
        self._lifeline = ExitStack()
        self._reported: set[str] = set()

    def __enter__(self) -> "Processes":
        graph = self._graph
        folder = json.dumps(str(self._logs.parent), ensure_ascii=False)
        environment = graph.environment | self._lifeline.enter_context(hold_lifeline())
        environment |= self._lifeline.enter_context(relay_link())
        for node in graph.nodes:
            arguments = ["--ros-args", "--params-file", str(self._parameters)]
            arguments += ["-p", f"use_sim_time:={graph.uses_sim_time(node)}"]
            arguments += ["-p", f"output.folder:={folder}", "-p", "output.claimed:=true"]
            arguments += ["--disable-external-lib-logs"]  # the run's folder has the same lines
            for old, new in (("__ns", self._namespace), *graph.remappings, *node.remappings):
                arguments += ["-r", f"{old}:={new}"]
            log = self._log(node.name)
            self.children[node.name] = _spawn(node.module, arguments, environment, log)
        return self

    def __exit__(self, *_: Any) -> None:
        deadline = time.monotonic() + GRACE
        try:
            for child in self.children.values():
                child.terminate()
            for child in self.children.values():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(deadline - time.monotonic())
        finally:
            for child in self.children.values():
                child.kill()
                child.wait()
            self._lifeline.close()

    @property
    def viewer_hint(self) -> str:
        """How to watch the graph, and give it goals."""
        waiting = f"Waiting for goals on {self._namespace}/goal_pose; Ctrl-C ends."
        return suggestion(self.rviz_command) + waiting

    def require_alive(self, but: str = "") -> None:
        """Raise FirlError, with its last words, if a node has ended that the graph needs."""
        for node in self._graph.nodes:
            code = self.children[node.name].poll()
            if code is None or node.name == but or node.name in self._reported:
                continue
            log = self._log(node.name)
            cause = f"signal {-code}" if code < 0 else _last_line(log) if code else "told to"
            ending = f"the {node.name} node has ended ({cause}); see {log}"
            if node.ends_graph(code):
                raise FirlError(ending)
            self._reported.add(node.name)
            print(f"firl: {ending}. The others go on", file=sys.stderr, flush=True)

    def memory_mb(self) -> float:
        """Of the nodes, their children and this process, counting each shared page once (PSS)."""
        nodes = [pid for child in self.children.values() for pid in family(child.pid)]
        return sum(map(memory_mb, (os.getpid(), *nodes)))

    def _log(self, name: str) -> Path:
        return self._logs / f"{name}.log"


def memory_mb(pid: int) -> float:
    """Of one process, with its share of the pages that others have too (PSS); 0 once it is gone."""
    with suppress(ProcessLookupError, FileNotFoundError):
        usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return sum(map(int, re.findall(r"^Pss: +(\d+)", usage, re.MULTILINE))) * 1024 / 1e6
    return 0.0


def cpu_seconds(pid: int) -> float:
    """That the living threads of one process have used."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def family(pid: int) -> list[int]:
    """A process, its children, theirs, and so on. Gazebo is a node's child."""
    children = []
    with suppress(ProcessLookupError, FileNotFoundError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in family(int(child)))]


def _spawn(
    module: str, arguments: list[str], environment: dict[str, str], log: Path
) -> "subprocess.Popen[bytes]":
    """In a session of its own, so that Ctrl-C reaches only the parent, which ends it in order."""
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]
