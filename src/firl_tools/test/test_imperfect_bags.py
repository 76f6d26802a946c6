"""A 5 m walk on a level floor, recorded in the ways that real robots get it wrong."""

import json
import runpy
import sys

import numpy as np
import pytest

from firl_core.terrain_map import TerrainMap
from firl_tools.cli import main

HARMLESS = [
    *("mirror0.002", "dust0.002", "sitting", "footprint", "zdrift0.02", "ceiling", "ghost"),
    *("upside", "slashes", "inverted", "nochild", "mapgoal", "slowstatic"),
]


@pytest.fixture
def replay(shared, tmp_path, monkeypatch):
    def run(case):
        monkeypatch.setattr(sys, "argv", ["make_bag.py", case, str(tmp_path / "bag")])
        runpy.run_path(str(shared / "cases/make_bag.py"))
        return main(["replay", str(tmp_path / "bag"), "--out", str(tmp_path / "run")])

    return run


@pytest.mark.parametrize("case", HARMLESS)
def test_the_floor_is_level_and_the_walk_costs_six_seconds(case, replay, tmp_path):
    assert replay(case) == 0
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["guard_stops"] == 0
    assert summary["cost_s"] == pytest.approx(6.0, abs=0.1)
    terrain = TerrainMap.load(tmp_path / "run/map.npz")
    rows, columns = np.indices(terrain.height.shape) * terrain.resolution
    walked = (np.abs(columns + terrain.origin[0] - 2.5) < 3) & (
        np.abs(rows + terrain.origin[1]) < 0.8
    )
    floor = terrain.height[walked]
    assert np.isfinite(floor).mean() > 0.99
    assert np.nanmax(floor) - np.nanmin(floor) < 0.06


@pytest.mark.parametrize(("case", "tilt"), [("lio_tilt", "30°"), ("lio_flip", "180°")])
def test_an_odometry_whose_z_is_not_up_is_refused_with_the_cause(case, tilt, replay, capsys):
    assert replay(case) == 2
    error = capsys.readouterr().err
    assert "'camera_init' is not up" in error and tilt in error
