"""Finding and installing Gazebo, with stand-ins for its Python and for the installer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from firl_geometry.errors import InputError
from firl_sim.gazebo.discovery import CHOICE, find_gazebo, load_gazebo

ROOT = Path(__file__).resolve().parents[3]
SOURCES = ("scripts/setup_gazebo.py", "src/firl_geometry/firl_geometry/errors.py")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_a_conda_gazebo_gets_nothing_of_ros_and_a_window_needs_a_display(tmp_path, monkeypatch):
    (tmp_path / "conda-meta").mkdir()
    monkeypatch.setenv(CHOICE, str(script(tmp_path / "bin/python3", "echo 8")))
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "GZ_CONFIG_PATH"):
        monkeypatch.setenv(name, "/opt/ros/jazzy")
    monkeypatch.delenv("DISPLAY", raising=False)
    gazebo = find_gazebo()
    assert gazebo.version == 8
    assert not {"PYTHONPATH", "LD_LIBRARY_PATH", "GZ_CONFIG_PATH"} & gazebo.environment.keys()
    with pytest.raises(InputError, match="needs a display"):
        gazebo.window()


def test_harmonics_modules_are_found_by_their_numbered_names(tmp_path, monkeypatch):
    messages = [f"msgs10/{name}_pb2" for name in ("image", "laserscan", "contacts")]
    (tmp_path / "gz/msgs10").mkdir(parents=True)
    for name in ("sim8", "math7", *messages):
        (tmp_path / f"gz/{name}.py").touch()
    python = script(
        tmp_path / "bin/python3", f'PYTHONPATH={tmp_path} exec {sys.executable} -S "$@"'
    )
    with pytest.raises(InputError, match=r"No module named 'gz\.transport13'"):
        load_gazebo(python)
    (tmp_path / "gz/transport13.py").touch()
    assert load_gazebo(python).version == 8


@pytest.fixture
def set_up(tmp_path):
    """Run the script in a copy of the checkout, where no Python has Gazebo."""
    for name in (*SOURCES, "src/firl_sim/firl_sim/gazebo/discovery.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "src/firl_sim/firl_sim/gazebo/server.py").write_text("raise SystemExit('no gz')")
    (tmp_path / "egl.json").touch()
    environment = {"PATH": str(tmp_path / "bin"), "__EGL_VENDOR_LIBRARY_DIRS": str(tmp_path)}
    command = [sys.executable, "-S", tmp_path / SOURCES[0]]
    return lambda: subprocess.run(command, env=environment, capture_output=True, text=True)


def test_setup_names_what_is_missing_leaves_no_half_and_installs_once(set_up, tmp_path):
    done = set_up()
    assert done.returncode == 1
    assert "no micromamba, mamba or conda" in done.stderr

    python = script(tmp_path / "python3", "echo 10")
    copy = f"PATH={os.defpath}; mkdir -p .gazebo/bin; cp {python} .gazebo/bin"
    script(tmp_path / "bin/conda", f"cd {tmp_path}; {copy}; echo disk full; exit 1")
    done = set_up()
    assert done.returncode == 1
    assert "disk full" in done.stderr
    assert not (tmp_path / ".gazebo").exists()

    script(tmp_path / "bin/conda", f'cd {tmp_path}; {copy}; echo "$@" >> calls')
    assert [set_up().returncode for _ in range(2)] == [0, 0]
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert "--override-channels --channel conda-forge" in call

    (tmp_path / "egl.json").unlink()
    assert "apt install libegl1" in set_up().stderr
