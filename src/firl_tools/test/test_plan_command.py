import json

import numpy as np
import pytest

from firl_core.robot import RobotConfig
from firl_geometry import se2
from firl_geometry.envelope import Envelope
from firl_terrain.mapping.surface import build_terrain_map
from firl_tools.cli import main


@pytest.fixture
def plan(capsys):
    def run(*words):
        capsys.readouterr()
        code = main(["plan", *" ".join(map(str, words)).split(), "--json"])
        out, err = capsys.readouterr()
        assert len(err.splitlines()) == (code != 0)
        return code, [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.fixture
def holed_map(tmp_path):
    """6 × 4 m of level ground, with an unseen band that leaves a way round at high y."""
    height = np.zeros((80, 120))
    height[:50, 50:70] = np.nan
    build_terrain_map(0.0, 0.05, (0, 0), RobotConfig(), height).save(tmp_path / "map.npz")
    return tmp_path / "map.npz"


def test_time_is_the_paths_length_under_the_true_gauge_for_every_geometry(plan, tmp_path):
    path = tmp_path / "envelope.yaml"
    times = {}
    path.write_text("shape: randers\nforward: 1.2\nbackward: 0.5\nlateral: 0.4\nyaw: 1.2\n")
    for choice in ("--objective time", "--objective time --set geometry=euclidean", ""):
        code, [answer], _ = plan("--envelope", path, "--start 0 0 0 --goal -2 1 -1e-1", choice)
        gauge = Envelope.randers(1.2, 0.5, 0.4, 1.2).gauge(se2.twists(answer["path"])).sum()
        assert code == 0 and answer["time_s"] == pytest.approx(gauge)
        assert (answer["path"][0], answer["path"][-1]) == ([0, 0, 0], [-2, 1, -0.1])
        times[choice] = answer["time_s"]
    assert min(times, key=times.get) == "--objective time"


def test_no_foot_is_put_on_unseen_ground(plan, holed_map, tmp_path):
    plot = tmp_path / "plan.png"
    code, [answer], _ = plan("--map", holed_map, "--start 1 1 0 --goal 5 1 0 --plot", plot)
    feet = [(x, y, 0) for x in (-0.3, 0.3) for y in (-0.165, 0.165)]
    x, y, _ = se2.compose(se2.densify(answer["path"], 0.01, 0.02)[:, None], feet).T
    assert code == 0 and plot.stat().st_size > 10_000
    assert y[(x > 2.475) & (x < 3.475)].min() > 2.475 and y.max() < 3.975


def test_every_query_gets_its_line_whatever_happens_to_the_others(plan, holed_map, tmp_path):
    queries = tmp_path / "queries.csv"
    rows = ["X0;Y0;Yaw0;X1;Y1;Yaw1", "1;1;0;3;1;0", "", "1;1;0;1,5;2;0", "3;1;0;1;1;0"]
    queries.write_text("\n".join(rows), "utf-8-sig")
    code, answers, _ = plan("--map", holed_map, "--queries", queries)
    assert code == 1
    assert [answer.get("error") for answer in answers] == ["goal_blocked", None, "start_blocked"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--start 1 1 0", "--goal"),
        ("--start 1 1 0 --goal nan 1 0", "finite"),
        ("--start 9 5400002 0 --goal 9 5400001 0", "(9.00, 5400002.00) is outside the map"),
        ("--start 1 1 0 --goal 1 2 0 --set planner.stepp=1", "did you mean 'step'"),
        ("--start 1 1 0 --goal 1 2 0 --set robot.limits.yaw=0", "robot.limits.yaw"),
        ("--start 1 1 0 --goal 1 2 0 --envelope absent.yaml", "no such file"),
        ("--start 1 1 0 --goal 1 2 0 --plot plan.txt", ".png"),
    ],
)
def test_bad_input_gets_one_line(plan, holed_map, words, cause):
    code, _, message = plan("--map", holed_map, words)
    assert code == 2 and cause in message


def test_the_real_staircase_is_climbed_and_descended_facing_up(plan, shared, tmp_path):
    scan = shared / "data/scans/anymal_stairs.pcd"
    stairs = tmp_path / "stairs.npz"
    assert main(["terrain", str(scan), "--out", str(stairs)]) == 0
    _, [up], _ = plan("--map", stairs, "--start 2.1 0.75 0 --goal 4.3 0.8 0")
    _, [down], _ = plan("--map", stairs, "--start 4.3 0.8 0 --goal 2.1 0.75 0")
    assert up["ok"] and down["ok"]
    assert down["time_s"] > 1.1 * up["time_s"]
    assert np.degrees(np.abs(np.array(down["path"])[:, 2])).max() < 15
