import numpy as np
import pytest
import yaml

from firl_core.io.envelope_file import read_envelope
from firl_planner.envelope.identify.log import MotionLog, write_csv_log
from firl_planner.envelope.identify.synthetic import PAPER_TRUTH, independent_log
from firl_sim.envelope_sweep import plane
from firl_sim.robots.spot.gait import TOP_SPEEDS
from firl_tools.cli import main


def firl(*words):
    return main(["envelope", *map(str, words)])


def test_a_sweep_of_the_simulated_spot_gives_its_top_speeds(tmp_path):
    log, out, plot = (tmp_path / name for name in ("log.csv", "e.yaml", "e.png"))
    assert firl("sweep", "--out", log, "--directions", 16) == 0
    assert firl("fit", log, "--out", out, "--plot", plot) == 0
    assert read_envelope(out).intercepts == pytest.approx(TOP_SPEEDS, rel=0.2)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_bag_of_a_walk_gives_the_speed_that_was_walked(tmp_path, capsys):
    run = tmp_path / "run"
    out = tmp_path / "e.yaml"
    walk = f"sim --world flat --goal 6 0 0 --set robot.limits.forward=0.5 --out {run}"
    assert main(walk.split()) == 0
    assert firl("fit", run / "bag", "--out", out) == 0
    assert "commands /firl_sim/cmd_vel" in capsys.readouterr().out
    assert read_envelope(out).intercepts.forward == pytest.approx(0.5, rel=0.1)
    assert "forward" in yaml.safe_load(out.read_text())["lower_bounds"]


def test_lower_bounds_are_said_on_the_screen_and_in_the_file(tmp_path, capsys):
    log = independent_log(PAPER_TRUTH, 0, 400)
    write_csv_log(tmp_path / "log.csv", MotionLog(log.stamps, log.twists))
    assert firl("fit", tmp_path / "log.csv", "--out", tmp_path / "e.yaml") == 0
    assert capsys.readouterr().out.count("lower bound: ") == 4
    assert len(yaml.safe_load((tmp_path / "e.yaml").read_text())["lower_bounds"]) == 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fit log.csv --out e.yaml", "log log.csv: too short"),
        ("fit absent.csv --out e.yaml", "no such file"),
        ("fit log.csv --out ./log.csv", "different files"),
        ("fit log.csv --out e.yaml --plot fit.doc", "--plot fit.doc"),
        ("fit . --out e.yaml", "the folder holds no .mcap"),
        ("fit . --out metadata.yaml", "belongs to a bag"),
        ("sweep --out new.csv --slope 15", "radians"),
        ("sweep --out new.csv --slope nan", "radians"),
        ("sweep --out new.csv --payload -1", "payload"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    write_csv_log(tmp_path / "log.csv", independent_log(PAPER_TRUTH, 0, 5))
    assert firl(*words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_the_plane_rises_towards_its_bearing():
    heights = plane(0.3, np.pi / 2).heights(np.array([[0.0, 0], [5, 0], [0, 5]]))
    np.testing.assert_allclose(heights, [0, 0, 5 * np.tan(0.3)], atol=1e-6)


def test_one_wild_command_is_named_and_not_fitted(tmp_path, capsys):
    log = independent_log(PAPER_TRUTH, 0, 400)
    log.commands[100, 1] = -9999
    write_csv_log(tmp_path / "log.csv", log)
    assert firl("fit", tmp_path / "log.csv", "--out", tmp_path / "e.yaml") == 2
    assert f"9999 at t = {log.stamps[100]:.2f}" in capsys.readouterr().err
