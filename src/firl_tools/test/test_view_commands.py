import json
import math
from pathlib import Path

import pytest
import yaml

from firl_bringup.profiles.spot import spot_config
from firl_tools.cli import main

DOCK = str(Path(__file__).resolve().parents[3] / "examples/dock.yaml")
AWAY = ["--start", "1.9", "-0.8", "0.7", "--set", "sim.odometry_offset=[0.4,-0.3]"]
TINY = ["walks=0", "encoder_steps=2", "supervised_steps=2", "geometric_steps=2", "batch=4"]


def sim(folder, out, *options):
    views = f"views.folder={folder / 'views'}"
    return main(["sim", "--world", DOCK, "--set", views, "--out", str(out), *options])


def summary(out):
    return json.loads((out / "summary.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dock")
    assert sim(folder, folder / "first", "--remember", "Dock") == 0
    return folder


def test_with_its_odometry_off_it_finds_the_view_and_misses_the_pose(folder, tmp_path):
    assert sim(folder, tmp_path / "view", "--view", "dock", *AWAY) == 0
    assert summary(tmp_path / "view")["final_error_m"] < 0.15
    assert summary(tmp_path / "view")["final_error_rad"] < math.radians(10)
    taken = summary(tmp_path / "view")["time_s"]
    assert summary(tmp_path / "view")["predicted_time_s"] == pytest.approx(taken, abs=1)
    assert sim(folder, tmp_path / "pose", *AWAY) == 1
    assert summary(tmp_path / "pose")["final_error_m"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("offset", ["[0,0]", "[0.4,-0.3]"])
def test_a_view_is_not_reached_at_its_twin(folder, tmp_path, offset):
    world = yaml.safe_load(Path(DOCK).read_text())
    world["pieces"] += [p | {"at": [p["at"][0], p["at"][1] + 8]} for p in world["pieces"]]
    (tmp_path / "twins.yaml").write_text(yaml.safe_dump(world))
    options = ["--world", str(tmp_path / "twins.yaml"), "--start", "2.2", "7.8", "0.2"]
    options += ["--view", "dock", "--set", f"sim.odometry_offset={offset}"]
    assert sim(folder, tmp_path, *options) == 1
    assert summary(tmp_path)["outcome"] == "no_match"
    assert "drift explains" in summary(tmp_path)["message"]
    assert summary(tmp_path)["final_pose"][:2] == pytest.approx([2.2, 7.8], abs=0.15)


def test_on_bare_ground_it_stops_and_says_why(folder, tmp_path, capsys):
    assert sim(folder, tmp_path, "--view", "dock", "--world", "flat") == 1
    assert "featureless" in capsys.readouterr().out
    assert summary(tmp_path)["final_error_m"] == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--view", "gate"], "no view 'gate'"),
        (["--remember", "dock"], "already"),
        (["--remember", "../dock"], "name"),
        (["--view", "dock", "--goal", "1", "0", "0"], "either"),
        (["--remember", "gate", "--set", "views.enabled=false"], "views are off"),
        (["--view", "dock", "--set", "views.model=nowhere"], "no such file"),
    ],
)
def test_bad_input_is_refused_before_the_walk(folder, tmp_path, capsys, options, words):
    assert sim(folder, tmp_path / "run", *options) == 2
    assert words in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_model_trained_on_a_bag_refuses_the_shipped_models_view(folder, tmp_path, capsys):
    settings = [word for pair in TINY for word in ("--set", pair)]
    command = ["train", "world-model", "--out", str(tmp_path / "model"), *settings]
    assert main(command) == 2
    assert main([*command, "--bags", str(folder / "first/bag")]) == 0
    own = f"views.model={tmp_path / 'model'}"
    assert sim(folder, tmp_path / "run", "--view", "dock", "--set", own) == 1
    assert "another encoder" in capsys.readouterr().err


def test_views_are_off_on_a_real_spot_until_enabled():
    assert not spot_config("sdk", {"hostname": "127.0.0.1"}, None, []).views.enabled
    assert spot_config("sdk", {"hostname": "127.0.0.1"}, None, ["views.enabled=true"]).views.enabled
