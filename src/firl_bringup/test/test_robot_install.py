"""What runs on a robot needs only the libraries that `make robot` installs."""

import re
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest

from firl_bringup.graph import CONSOLE, OTHER_ROBOTS, ROBOTS

REQUIREMENTS = Path(__file__).resolve().parents[3] / "requirements"
SCRIPT = """
import importlib, sys
class Absent:
    def find_spec(name, *_):
        if name in ("glfw", "matplotlib", "mjbatch", "mujoco", "torch"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
for module in sys.argv[1:]:
    importlib.import_module(module)
from firl_tools.cli import main
sys.exit(main(["sim"]))
"""


def names(lines):
    found = (re.match(r"[\w.-]+", line) for line in lines)
    return {re.sub(r"[_.]", "-", match[0].lower()) for match in found if match}


def listed_in(file):
    return (REQUIREMENTS / file).read_text().splitlines()


def test_every_node_of_a_robot_imports_without_them_and_sim_says_what_it_lacks():
    pytest.importorskip("rclpy")
    modules = {node.module for graph in (ROBOTS | OTHER_ROBOTS).values() for node in graph.nodes}
    modules |= {CONSOLE.module, "firl_bringup.prepare", "firl_tools.commands.up.spot"}
    done = subprocess.run([sys.executable, "-c", SCRIPT, *modules], capture_output=True, text=True)
    assert re.fullmatch(r"firl: this needs \w+: run `pip install \.`\n", done.stderr), done.stderr
    assert done.returncode == 2


def test_the_lock_of_a_robot_has_every_other_library_at_the_same_version():
    needed = names(each for each in requires("firl") if "extra" not in each)
    assert needed - names(listed_in("robot.txt")) == names(listed_in("not_on_robot.in"))
    pins = [{line.partition(" ;")[0] for line in listed_in(f)} for f in ("robot.txt", "lock.txt")]
    assert pins[0] <= pins[1]
