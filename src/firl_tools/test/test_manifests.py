"""Each package.xml declares what its package imports, so that rosdep and colcon can supply it."""

import ast
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

PACKAGES = sorted(path.parent for path in Path(__file__).resolve().parents[2].glob("*/setup.py"))
# The libraries that have a Debian package, and their keys in rosdep.
KEYS = {
    name: f"python3-{name.lower()}"
    for name in "PIL hypothesis matplotlib numba numpy pydantic pytest rich scipy yaml".split()  # noqa: SIM905
} | {"llvmlite": "python3-numba"}
# From pyproject.toml alone. rosdep would put them in the system's Python, which PEP 668 forbids.
FROM_PIP = {
    *("backports", "compression", "glfw", "lz4", "mjbatch", "mujoco", "onnxruntime", "pypcd4"),
    *("mcap", "rosbags", "bosdyn", "google", "grpc", "trustme", "gymnasium", "onnx", "tensorboard"),
    *("torch", "ray", "open3d", "stable_baselines3", "transformers"),
    *("collada", "laspy", "pye57", "ruamel", "small_gicp", "trimesh", "websockets"),
}


def needs(*folders):
    names = set()
    for path in (path for folder in folders for path in folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    tops = {name.partition(".")[0] for name in names}
    return {KEYS.get(top, top) for top in tops - sys.stdlib_module_names - FROM_PIP}


def declared(package, *tags):
    manifest = ElementTree.parse(package / "package.xml")
    return {element.text for tag in ("name", *tags) for element in manifest.findall(tag)}


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_every_import_is_declared(package):
    running = needs(package / package.name, package / "launch")
    if package.name == "firl_planner":  # its node hosts the executive; colcon refuses the cycle
        running -= {"firl_nav", "firl_policy"}
    assert running and running - declared(package, "exec_depend") == set()
    assert needs(package / "test") - declared(package, "exec_depend", "test_depend") == set()
