"""The launcher's side of a graph, with stand-ins for its nodes."""

import shlex
from types import SimpleNamespace

import pytest
import yaml

from firl_bringup.graph import MODES
from firl_bringup.processes import Processes
from firl_geometry.errors import FirlError

FRAMES = {"robot.odom_frame": "vision", "robot.body_frame": "spot/body"}
PARAMETERS = yaml.safe_dump({"/**": {"ros__parameters": FRAMES}}).encode()


def with_one_ended(folder, mode, name, code):
    processes = Processes(MODES[mode], "/firl", PARAMETERS, folder)
    (folder / f"logs/{name}.log").write_text("last words\n")
    for node in MODES[mode].nodes:
        poll = {name: lambda: code}.get(node.name, lambda: None)
        processes.children[node.name] = SimpleNamespace(poll=poll)
    return processes


@pytest.mark.parametrize("mode", ["sdk", "spot_ros2_shadow", "robot"])
def test_a_robot_goes_on_without_its_recorder_and_says_so_once(tmp_path, capsys, mode):
    processes = with_one_ended(tmp_path, mode, "recorder", -9)
    processes.require_alive()
    processes.require_alive()
    (line,) = capsys.readouterr().err.splitlines()
    assert "the recorder node has ended (signal 9)" in line
    assert "recorder" not in MODES[mode].parameters({})["run.wait_for"]


@pytest.mark.parametrize(
    ("mode", "name", "code"),
    [("sdk", "guard", 1), ("sdk", "recorder", 2), ("mujoco", "recorder", 1)],
)
def test_a_required_node_or_bad_input_ends_the_graph(tmp_path, mode, name, code):
    with pytest.raises(FirlError, match=rf"the {name} node has ended \(last words\)"):
        with_one_ended(tmp_path, mode, name, code).require_alive()


def test_rviz_opens_in_the_frames_of_the_run(tmp_path):
    (folder := tmp_path / "my run").mkdir()
    command = shlex.split(Processes(MODES["sdk"], "/firl", PARAMETERS, folder).rviz_command)
    assert command == ["rviz2", "-d", str(folder / "firl.rviz"), "--ros-args", "-r", "__ns:=/firl"]
    lines = (folder / "firl.rviz").read_text().splitlines()
    assert {line.strip() for line in lines if " Frame: " in line} == {
        "Fixed Frame: vision",
        "Reference Frame: spot/body",
        "Target Frame: spot/body",
    }


def test_rviz_is_suggested_only_where_it_is_installed(tmp_path, monkeypatch):
    processes = Processes(MODES["sdk"], "/firl", PARAMETERS, tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "rviz2" not in processes.viewer_hint
    (tmp_path / "rviz2").touch(0o755)
    assert processes.rviz_command in processes.viewer_hint
