import json
import re
import resource
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from rosbags.highlevel import AnyReader

from firl_bags.reader import Bag
from firl_bags.writer import BagWriter
from firl_core.terrain_map import TerrainMap
from firl_tools.cli import main

ODD_NAME = "/<img src=x onerror=alert(1)></script>&amp;\x1b[2J"


def firl(*words):
    return main([str(word) for word in words])


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk") / "run"
    assert firl("sim", "--world", "ramp", "--goal", 2.8, 0, 0, "--out", folder) == 0
    return folder


def test_a_run_leaves_a_standard_bag_with_its_definitions(walk):
    with AnyReader([walk / "bag"]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)
        names = {topic.removeprefix("/firl_sim/") for topic in reader.topics}
    assert names >= {"tf", "tf_static", "odom", "points", "cmd_vel", "guard/status", "planner/path"}
    assert "<h1>Spot reached the goal in" in (walk / "report.html").read_text()


def test_a_run_goes_on_when_its_bag_can_grow_no_more(walk, tmp_path, capsys):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, before[1]))
    try:
        assert firl("sim", "--world", "flat", "--goal", 2, 0, 0, "--out", tmp_path) == 0
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "recording stopped" in capsys.readouterr().err
    assert "Recording stopped: File too large" in (tmp_path / "report.html").read_text()
    assert not Bag(tmp_path).damage


def test_a_replay_needs_no_ros_and_writes_its_findings(walk, tmp_path):
    script = "import sys; sys.modules['rclpy'] = None; import firl_tools.__main__"
    words = ["replay", walk / "bag", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"clouds +/firl_sim/points", done.stdout)
    assert "FiRL's commands are the same" in done.stdout
    assert "envelope" in summary_of(tmp_path)["left_out"]
    assert np.nanmax(TerrainMap.load(tmp_path / "map.npz").height) > 0.2
    assert firl(*words) == 2


def test_two_runs_are_compared(walk, tmp_path, capsys):
    assert (
        firl("replay", walk, "--set", "cost.slope.uphill=3", "--compare", walk, "--out", tmp_path)
        == 0
    )
    ours, theirs = re.search(r"driven \(s\) +(\S+) +(\S+)", capsys.readouterr().out).groups()
    assert float(ours) > float(theirs)
    page = (tmp_path / "report.html").read_text()
    assert "<td>cost.slope.uphill</td><td>3.0</td>" in page
    assert 'class="line other"' in page


def test_the_report_says_that_a_bag_is_truncated(walk, tmp_path):
    data = (walk / "bag" / "bag.mcap").read_bytes()
    (tmp_path / "cut.mcap").write_bytes(data[: len(data) // 2])
    assert firl("replay", tmp_path / "cut.mcap", "--out", tmp_path / "out") == 0
    summary = summary_of(tmp_path / "out")
    assert summary["truncated"]
    assert summary["command_difference_max"] == 0
    assert 0.4 < summary["duration_s"] / (summary_of(walk)["time_s"] + 1.3) < 0.6
    assert "The bag is truncated" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--goal", "nan", 0, 0], "three finite numbers"),
        (["--set", "guard.coridor=1"], "did you mean 'corridor'"),
        (["--compare", "nowhere"], "trace.csv: no such file"),
        (["--set", "robot.odom_frame=vision"], "robot.odom_frame is 'vision'"),
        (["--loops", 0], "--loops must be"),
    ],
)
def test_bad_input_leaves_nothing_behind(walk, tmp_path, capsys, words, cause):
    assert firl("replay", walk, *words, "--out", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_nothing_is_written_into_the_bag(walk):
    assert firl("replay", walk / "bag", "--out", walk / "bag" / "out") == 2
    assert len(list((walk / "bag").iterdir())) == 2


def test_a_real_bag_of_transforms_gives_a_report(shared, tmp_path):
    assert firl("replay", shared / "data" / "bags" / "tf_example.bag", "--out", tmp_path) == 0
    assert summary_of(tmp_path)["duration_s"] == pytest.approx(51.6, abs=0.2)
    assert "<td>map</td><td>no clouds" in (tmp_path / "report.html").read_text()


def test_a_browser_draws_the_report_offline_and_names_stay_text(chromium, walk, tmp_path, capsys):
    source = Bag(walk)
    with closing(BagWriter(tmp_path / "bag")) as bag:
        for topic, kind, received, data in source.records(source.kinds):
            bag.write_raw(ODD_NAME if topic.endswith("points") else topic, kind, data, received)
    assert firl("replay", tmp_path / "bag", "--out", tmp_path / "out") == 0
    assert "\x1b" not in capsys.readouterr().out
    flags = [f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--dump-dom", f"--screenshot={tmp_path / 'page.png'}", "--window-size=1100,1100"]
    address = (tmp_path / "out" / "report.html").as_uri()
    done = subprocess.run(
        [*chromium, *flags, "--enable-logging=stderr", address],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert "CONSOLE" not in done.stderr
    assert done.stdout.count('class="cursor"') == 8
    assert "<img" not in done.stdout
    assert "&lt;img src=x onerror=alert(1)&gt;&lt;/script&gt;&amp;amp;" in done.stdout
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"), int)
    for colour, least in (((163, 25, 91), 100), ((122, 170, 205), 5000)):  # the way; low ground
        assert (np.abs(pixels - colour).max(axis=2) < 12).sum() > least
