import numpy as np
import pytest

from firl_bench.planner.tables import TABLES, TableCase, planning, read_cases, score
from firl_bench.planner.wind import GOALS, STARTS, grid_times
from firl_geometry.envelope import Envelope
from firl_planner.free_space import FreeSpacePlanner


@pytest.mark.parametrize("name", TABLES)
def test_plans_match_the_reference_tables(shared, name):
    planner = FreeSpacePlanner()
    cases = read_cases(shared / "reference" / name)
    refined = score(planning(planner), cases).ratios
    assert 0.998 < refined.mean() <= 1.005 and refined.max() <= 1.03
    assert score(lambda *query: planner.propose(*query)[0], cases).ratios.mean() <= 1.02


def test_a_path_that_stops_short_counts_as_a_failure():
    cases = [TableCase(np.zeros(3), np.array([2.0, 0, 0]), Envelope.randers(1, 1, 1, 1), 2.0)]
    assert score(lambda start, goal, _: np.array([start, goal]), cases).ratios == [1]
    assert score(lambda start, goal, _: np.array([start, 0.99 * goal]), cases).ratios == [np.inf]


def test_in_still_air_the_reference_grid_gives_distances():
    distances = np.linalg.norm(GOALS[:, None] - STARTS, axis=2)
    assert grid_times(0.0, spacing=0.1) == pytest.approx(distances, rel=0.006)
