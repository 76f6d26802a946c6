"""`firl up`, as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from firl_bringup.processes import family
from firl_core.robot import RobotConfig
from firl_ros.clock_sync import MAX_LEAD
from firl_tools.cli import main

pytest.importorskip("rclpy")
pytestmark = [pytest.mark.realtime, pytest.mark.usefixtures("ros_domain")]
DEADLINE = 900


def alive(folder):
    """The run's nodes by name. They all name its parameter file."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            words = (entry / "cmdline").read_text().split("\0")
        except OSError:
            continue
        if str(folder / "parameters.yaml") in words:
            found[words[words.index("-m") + 1].rpartition(".")[2]] = int(entry.name)
    return found


def wait_for(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def up():
    launchers = []

    def start(folder, *options, sim="mujoco", console=False):
        command = [sys.executable, "-m", "firl_tools", "up", sim, "--world", "flat"]
        command += [] if console else ["--no-console"]
        launchers.append(
            subprocess.Popen(
                [*command, "--out", str(folder), "--speed", "3", *options],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return launchers[-1]

    yield start
    for launcher in launchers:
        launcher.kill()
        launcher.communicate()


def test_a_walk_succeeds_beside_a_second_graph_that_ctrl_c_ends(up, tmp_path):
    idle = up(tmp_path / "idle", "--stay", "--speed", "0.2")
    assert "goal_pose" in idle.stdout.readline()
    walker = up(tmp_path / "walk", "--goal", "1.5", "0.3", "0.3")
    output, errors = walker.communicate(timeout=DEADLINE)
    assert walker.returncode == 0, output + errors
    assert "reached the goal" in output
    assert str(tmp_path / "walk") in output
    summary = json.loads((tmp_path / "walk/summary.json").read_text())
    assert summary["reached"]
    assert not summary["fell"]
    assert min(summary[key] for key in ("energy_j", "predicted_time_s", "real_time_factor")) > 0
    assert 100 < summary["peak_memory_mb"] < 2000
    assert (tmp_path / "walk/config.yaml").exists()
    assert not alive(tmp_path / "walk")
    assert "<h1>Spot reached the goal" in (tmp_path / "walk/report.html").read_text()
    assert "/joint_states" in (tmp_path / "walk/bag/metadata.yaml").read_text()
    assert main(["replay", str(tmp_path / "walk"), "--out", str(tmp_path / "again")]) == 0
    again = json.loads((tmp_path / "again/summary.json").read_text())
    assert again["goals_planned"] == 1
    # The live nodes may lag the clock by this much, and the replay's stages never do.
    assert again["command_difference_rms"] < MAX_LEAD * RobotConfig().acceleration

    assert len(alive(tmp_path / "idle")) == 8
    idle.send_signal(signal.SIGINT)
    assert idle.wait(DEADLINE) == 0
    assert "moving" not in (tmp_path / "idle/logs/guard.log").read_text()
    assert not alive(tmp_path / "idle")


def test_a_node_that_dies_ends_the_run_with_one_line_unless_it_is_the_console(up, tmp_path):
    launcher = up(tmp_path, "--stay", console=True)
    output = ""
    while not ("goal_pose" in output and (link := re.search(r"http://[\d.:]+/(\S+)/", output))):
        assert launcher.poll() is None
        output += launcher.stdout.readline()
    assert b"STOP" in build_opener(ProxyHandler({})).open(link[0], timeout=DEADLINE).read()
    os.kill(alive(tmp_path)["console_node"], signal.SIGKILL)
    assert any(line.endswith("The others go on\n") for line in launcher.stderr)
    os.kill(alive(tmp_path)["planner_node"], signal.SIGKILL)
    _, errors = launcher.communicate(timeout=DEADLINE)
    kept = (path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(link[1].encode() in content for content in kept)
    assert launcher.returncode == 1
    assert errors.splitlines()[-1].startswith("firl: the planner node has ended (signal 9)")
    assert not alive(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_node_outlives_the_launcher(up, tmp_path, number):
    launcher = up(tmp_path)
    wait_for(lambda: len(alive(tmp_path)) == 8)
    launcher.send_signal(number)
    wait_for(lambda: not alive(tmp_path))
    assert "Traceback" not in launcher.communicate()[1]


def test_an_unknown_simulator_is_one_line_with_the_choices(capsys):
    assert main(["up", "isaac"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert all(word in line for word in ("isaac", "mujoco", "gazebo"))


def test_a_missing_gazebo_starts_nothing(up, tmp_path, monkeypatch):
    monkeypatch.setenv("FIRL_GAZEBO_PYTHON", str(tmp_path / "nowhere"))
    launcher = up(tmp_path, sim="gazebo")
    _, errors = launcher.communicate(timeout=DEADLINE)
    assert launcher.returncode == 2
    assert errors.splitlines()[-1].startswith("firl: FIRL_GAZEBO_PYTHON names no Python with")
    assert not list(tmp_path.iterdir())


def started_in_gazebo(launcher, folder):
    """Every process of the run, and Gazebo's."""
    log = folder / "logs/gazebo.log"
    wait_for(lambda: launcher.poll() is not None or (log.exists() and "ready" in log.read_text()))
    _, server = family(alive(folder)["gazebo_node"])
    return family(launcher.pid), server


def assert_gone(pids):
    assert len(pids) == 10
    assert not [pid for pid in pids if Path(f"/proc/{pid}").exists()]


@pytest.mark.gazebo
def test_spot_climbs_the_stairs_in_gazebo(gazebo, up, tmp_path):
    launcher = up(tmp_path, "--world", "stairs", sim="gazebo")
    pids, _ = started_in_gazebo(launcher, tmp_path)
    output, errors = launcher.communicate(timeout=DEADLINE)
    assert launcher.returncode == 0, output + errors
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["reached"]
    assert not summary["collided"]
    assert summary["energy_j"] > 32.5 * 9.81 * 1.02  # the motors lifted it
    assert_gone(pids)


@pytest.mark.gazebo
def test_a_gazebo_that_dies_ends_the_run_with_one_line(gazebo, up, tmp_path):
    launcher = up(tmp_path, "--stay", sim="gazebo")
    pids, server = started_in_gazebo(launcher, tmp_path)
    os.kill(server, signal.SIGKILL)
    _, errors = launcher.communicate(timeout=DEADLINE)
    assert launcher.returncode == 1
    assert "Gazebo has ended with signal 9" in errors.splitlines()[-1]
    assert_gone(pids)


@pytest.mark.gazebo
def test_ctrl_c_ends_gazebo(gazebo, up, tmp_path):
    launcher = up(tmp_path, sim="gazebo")
    pids, _ = started_in_gazebo(launcher, tmp_path)
    launcher.send_signal(signal.SIGINT)
    assert "Traceback" not in launcher.communicate(timeout=DEADLINE)[1]
    assert launcher.returncode == 130
    assert_gone(pids)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "planner.stepp=1"], "unknown key 'planner.stepp'"),
        (["--world", "moon"], "world 'moon'"),
        (["--bag", "last-week"], "takes no bag"),
        (["--goal", "nan", "0", "0"], "finite"),
        (["--stay", "--goal", "1", "0", "0"], "takes no --goal"),
    ],
)
def test_bad_options_are_one_line(capsys, options, cause):
    assert main(["up", "mujoco", *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "sim.gait=missing.onnx"], "missing.onnx: no such file"),
        (["--gui"], "needs a display"),
    ],
)
def test_what_a_node_would_refuse_starts_nothing(up, tmp_path, monkeypatch, options, cause):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    launcher = up(tmp_path, *options)
    _, errors = launcher.communicate(timeout=DEADLINE)
    assert launcher.returncode == 2
    assert cause in errors.splitlines()[-1]
    assert "Traceback" not in errors
    assert not list(tmp_path.iterdir())


def test_without_ros_it_says_what_to_do(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert main(["up", "mujoco"]) == 2
    assert "run `make sim`" in capsys.readouterr().err
