import numpy as np
import pytest

from firl_bench.site import patrol, real_data
from firl_pipeline.config import load_config
from firl_sim.worlds.buildings.patrol import patrol_building


def test_a_real_pair_of_scans_aligns_within_2_cm(shared):
    distance, angle = real_data.scan_pair_error(shared / "data")
    assert distance < 0.02 and angle < np.radians(0.5)


def test_a_real_graph_nav_map_joins_its_furthest_waypoints(shared, capsys):
    pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
    assert "paths of 2" in real_data.graph_nav(load_config(), shared / "data")
    assert "places: 38" in capsys.readouterr().out


def test_only_some_furniture_differs_from_one_day_to_the_next():
    yesterday, today, places = patrol_building(1)
    assert 0 < len(set(yesterday.pieces) - set(today.pieces)) < 12
    assert all(min(abs(np.subtract(today.surfaces(p[:2]), p[3]))) < 1e-6 for p in places)


def test_a_wrong_storey_and_a_failure_count_against_a_patrol():
    legs = [
        {"outcome": outcome, "error_m": error, "height_error_m": height}
        for outcome, error, height in (
            ("reached", 0.1, 0),
            ("reached", 0.2, 0),
            ("reached", 0, 3),
            ("lost", 0, 0),
        )
    ]
    result = {"legs": legs, "walked_m": 9, "fell": False, "collided": True}
    cells = patrol.cells([result | {"samples": 4, "localised": 3}])
    assert cells == ["9", "1 of 4", "1", "0", "1", "0.20", "75.0"]
