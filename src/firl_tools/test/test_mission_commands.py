import json
import re
from pathlib import Path

import pytest

from firl_core.io.site_file import add_place, read_annotations
from firl_core.site import Place
from firl_nav.missions.definition import parse_mission
from firl_nav.places import add_place_here
from firl_pipeline.config import load_config
from firl_sim.mission_run import MissionRun
from firl_tools.cli import main

ROOT = Path(__file__).resolve().parents[3]
ROOM = """\
goal: [0, 0, 0]
pieces:
  - {type: block, at: [2.6, 0], length: 0.2, width: 4, top: 1.5}
  - {type: block, at: [-1.5, 1.6], length: 4.1, width: 0.2, top: 1.5}
  - {type: block, at: [-1.7, 0], length: 0.2, width: 4, top: 1.5}
  - {type: block, at: [0.5, -1.5], length: 0.8, width: 0.8, top: 1.0}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    (folder / "room.yaml").write_text(ROOM)
    assert main(["site", "build", str(folder / "room.yaml"), "--out", str(folder / "site")]) == 0
    add_place(folder / "site", "boiler", Place(pose=(1.0, 0.0, 0.0), z=0.0))
    return folder


def sim(folder, out, mission, *options):
    (folder / "round.yaml").write_text(mission)
    where = ["--world", folder / "room.yaml", "--site", folder / "site", "--out", out]
    return main(["sim", *map(str, [*where, "--mission", folder / "round.yaml", *options])])


def test_a_mission_on_a_site_lists_each_step(folder, tmp_path, capsys):
    assert sim(folder, tmp_path, "name: <b>\nsteps: [{go: Boiler}, {call: snap}]") == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [step["outcome"] for step in summary["steps"]] == ["reached"] * 2
    assert summary["steps"][0]["error_m"] < 0.15
    assert summary["final_pose"] == pytest.approx([1, 0, 0, 0], abs=0.15)
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert "go to Boiler" in text and "not called" in text


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("boyler", r"unknown place 'boyler' \(did you mean 'boiler'"),
        ("[2.7, 0, 0]", ".* in a wall"),
    ],
)
def test_a_mission_is_checked_against_the_site_first(folder, tmp_path, capsys, target, cause):
    assert sim(folder, tmp_path, f"[{{go: boiler}}, {{go: {target}}}]") == 2
    assert re.fullmatch(f"firl: mission .*round.yaml: step 2: {cause}.*\n", capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_a_low_battery_ends_the_run_at_home_where_a_place_can_be_saved(folder):
    settings = [f"site.folder={folder / 'site'}", "sim.battery=24", "sim.battery_life=50"]
    text = "home: [0.5, 0, 0]\nlow_battery: 20\nsteps: [{wait: 100}]"
    walk = MissionRun(load_config(None, settings), str(folder / "room.yaml"), 0, text, "round")
    summary = walk.run()
    assert not summary.reached and "the robot is home" in summary.message
    add_place_here(walk.stack.executive, walk.stack.state, "Charger")
    saved = read_annotations(folder / "site").place("charger")
    assert [*saved.pose, saved.z] == pytest.approx([0.5, 0, 0, 0], abs=0.15)


def test_the_manual_has_only_missions_that_can_be_read():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/missions.md").read_text(), re.DOTALL)
    assert len([parse_mission(text, "manual") for text in examples]) == 2


@pytest.mark.parametrize("options", [["--from-step", "0"], ["--from-step", "2"]])
def test_a_bad_request_is_refused_before_any_robot_is_sought(tmp_path, capsys, options):
    (tmp_path / "m.yaml").write_text("- wait: 1")
    assert main(["mission", "run", str(tmp_path / "m.yaml"), *options]) == 2
    assert "it has no step" in capsys.readouterr().err
