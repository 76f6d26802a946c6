"""FiRL reports to nobody."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2]
USERS = [
    ".".join(path.relative_to(SOURCES).with_suffix("").parts[1:])
    for path in sorted(SOURCES.glob("*/firl_*/**/*.py"))
    if "import onnxruntime" in path.read_text() or "from onnxruntime" in path.read_text()
]
# The import is stopped before ONNX Runtime loads, so a failure here sends nothing either.
PROBE = """
import importlib, os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
importlib.import_module(sys.argv[1])
"""


@pytest.mark.parametrize("module", USERS)
def test_onnx_runtime_is_loaded_with_its_telemetry_off(module):
    shell = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    command = [sys.executable, "-c", PROBE, module]
    assert subprocess.check_output(command, env=shell, text=True) == "1\n"
