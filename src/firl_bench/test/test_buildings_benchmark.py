"""`firl bench buildings` walks, resumes from its log, and counts every wrong outcome."""

import argparse
import json

import numpy as np
import pytest

from firl_bench.walking import buildings, long_walk
from firl_sim.worlds.world import load_world


def bench(*words):
    parser = argparse.ArgumentParser()
    buildings.arguments(parser)
    return buildings.run(parser.parse_args(map(str, words)))


def test_a_walk_is_logged_and_its_world_can_be_read(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(buildings, "TIME_LIMIT", 0.2)
    log = tmp_path / "log"
    for _ in range(2):
        bench("--first-seed", 3, "--seeds", 1, "--log", log, "--worlds", tmp_path)
        assert "| dock | 0 of 1, 1 timeout | 0 of 0 |" in capsys.readouterr().out
    assert json.loads(log.read_text())["case"] == "buildings, seed 3"
    assert load_world(str(tmp_path / "dock_3.yaml")).goal_z is not None


def test_running_out_of_time_is_no_refusal_and_arriving_with_no_way_is_false():
    def result(outcome, way):
        harms = {"fell": outcome == "fell", "collided": False}
        return {"outcome": outcome, "way_m": way, "walked_m": 15.0, "time_s": 20.0, **harms}

    results = [result(outcome, 10.0) for outcome in ("reached", "missed", "fell")]
    results += [result(outcome, None) for outcome in ("no_path", "timeout", "reached")]
    assert buildings.cells(results) == [
        *("1 of 3, 1 missed, 1 fell", "1 of 3, 1 timeout, 1 reached"),
        *("1", "0", "2", "20 ± 0", "1.50"),
    ]


def test_a_walk_that_fails_on_the_true_map_counts_but_gives_no_ratio():
    known = [
        {"outcome": "reached", "time_s": 10.0, "in_view": True},
        {"outcome": "reached", "time_s": 10.0, "in_view": False},
        {"outcome": "lost", "time_s": 1.0, "in_view": False},
    ]
    assert buildings.compared([11.0, 30.0, 20.0], known).splitlines()[2:] == [
        "| way in view | 1 of 1 | 1.10 (1.10 to 1.10) |",
        "| all | 2 of 3 | 2.05 (1.58 to 2.52) |",
    ]


def test_the_long_walk_is_two_kilometres_and_each_goal_stands_on_its_storey():
    world = long_walk.hall()
    places = np.array(list(long_walk.goals()))
    assert 2000 < np.hypot(*np.diff(places[:, :2], axis=0).T).sum() < 2100
    assert len(set(places[:, 3].round(2))) == 3
    for x, y, _, z in places:
        assert world.storey_at(np.array([x, y]), z, "goal_z") == pytest.approx(z)
