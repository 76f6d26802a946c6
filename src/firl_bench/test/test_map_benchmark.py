import numpy as np
import pytest

from firl_bench.planner import maps as planner_maps
from firl_bench.planner.random_maps import RandomMap
from firl_core.robot import RobotConfig
from firl_terrain.mapping.surface import build_terrain_map


def test_the_benchmarks_judge_sees_a_collision_between_two_clear_poses():
    terrain = build_terrain_map(0.0, 0.05, (0, 0), RobotConfig(), np.zeros((4, 4)))
    world = RandomMap(4.0, np.array([[2.0, 2.0, 0, 0, 0, 0.3]]), terrain)
    assert world.clearance(np.array([[0.5, 2, 0], [3.5, 2, 0]])) < 0
    assert world.clearance(np.array([[0.5, 2.7, 0], [3.5, 2.7, 0]])) == pytest.approx(0.15, 1e-2)


def test_a_random_map_is_crossed_no_slower_than_by_exhaustive_search():
    case = planner_maps.draw_case(1000)
    planner = planner_maps.Planner(planner_maps.PlannerConfig(), planner_maps.SharedConfig())
    ours = planner_maps.planned(planner, case)
    theirs = planner_maps.exhaustive(case)
    assert ours.time_s < 1.02 * theirs.time_s < np.inf
    assert min(ours.clearance, theirs.clearance) > 0.05
