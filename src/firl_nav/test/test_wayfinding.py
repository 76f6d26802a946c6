"""Goals beyond the rolling map, with a body that follows its path exactly and sees 4 m."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from firl_core.goal import Goal
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_nav.executive import Executive
from firl_nav.progress_checker import LoopDetector
from firl_nav.views.config import ViewsConfig
from firl_nav.wayfinder import Wayfinder
from firl_planner.config import PlannerConfig
from firl_planner.failures import NoPathError
from firl_planner.planner import Plan
from firl_policy.safety.guard import GuardConfig
from firl_site.memory import SiteMemory
from firl_site.storey import Storey

TICK = 0.5  # s


def walk(field_at, ground, goal, start=(0, 0, 0), **settings):
    """Every status and pose, until the goal ends."""
    config = PlannerConfig(**settings)
    executive = Executive(config, ViewsConfig(), GuardConfig(), SharedConfig(), TransformBuffer())
    executive.submit(0.0, executive.go_to_pose(goal))
    poses = [np.array(start, float)]
    statuses = []
    for now in np.arange(TICK, 200, TICK).tolist():
        x, y, yaw = poses[-1]
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        executive.add_state(
            BodyState(now, np.array([x, y, ground(x, y) + 0.52]), turn, np.zeros(3))
        )
        executive.field = replace(field_at(x, y), stamp=now)
        executive.tick(now)
        statuses.append(executive.status)
        if not executive.status.running:
            break
        if (path := executive.status.path) is not None:
            columns = (*path.poses[:, :2].T, np.unwrap(path.poses[:, 2]))
            along = now - path.stamp + TICK
            poses.append(np.array([np.interp(along, path.times, column) for column in columns]))
    return statuses, np.array(poses)


def test_a_trap_that_is_larger_than_the_map_is_left_for_good(field_of):
    def trap(x, y):
        back = (abs(x - 12) < 0.1) & (abs(y) < 6)
        return 2.0 * (back | (abs(abs(y) - 6) < 0.1) & (x > 3) & (x < 12))

    def field_at(east, north):
        field = field_of(lambda x, y: trap(x + east, y + north), sealed=False)
        return replace(field, origin=field.origin + [east, north])

    statuses, poses = walk(field_at, trap, Goal.planar("odom", (24, 0, 0)))
    assert statuses[-1].outcome == "reached"
    assert np.hypot(*np.diff(poses[:, :2], axis=0).T).sum() < 75
    assert statuses[0].distance_to_go > 23.9
    for status, pose in zip(statuses[:-1], poses):
        assert status.path is None or status.distance_to_go > math.dist(pose[:2], (24, 0)) - 1


def flight(x, y):
    return 0.17 * np.clip(np.ceil(x / 0.28), 0, 9)


def test_a_goal_that_fails_on_a_flight_ends_off_it(field_of):
    field = field_of(flight)
    goal = Goal.planar("odom", (3.2, 0, 0))
    statuses, poses = walk(lambda *_: field, flight, goal, start=(-1, 0, 0), time_limit=5.0)
    assert statuses[-1].outcome == "timeout"
    failed_at = ["leaving the stairs" in status.message for status in statuses].index(True)
    feet_on_flight = (poses[:, 0] > -0.3) & (poses[:, 0] < 8 * 0.28 + 0.3)
    assert feet_on_flight[failed_at] and not feet_on_flight[-1]


def test_a_height_that_no_ground_has_is_refused_and_not_reached(field_of):
    room = field_of(lambda x, y: 0 * x)
    statuses, _ = walk(lambda *_: room, lambda x, y: 0, Goal.planar("odom", (0, 0, 0), 2.5))
    assert statuses[-1].outcome == "no_path" and "storey" in statuses[-1].message


def test_a_plan_to_the_goal_may_not_cross_a_wall_that_only_the_memory_has(field_of):
    robot = SharedConfig().robot
    memory = SiteMemory(robot)
    state = BodyState(0.0, np.array([0, 0, 0.52]), np.array([0.0, 0, 0, 1]), np.zeros(3))
    memory.observe(state, field_of(lambda x, y: 2.0 * ((abs(y + 2) < 0.1) & (x < 2))))
    forgetful = field_of(lambda x, y: np.where((y < -1.5) & (x < 0), np.nan, 0.0), sealed=False)
    wayfinder = Wayfinder(memory, PlannerConfig(), robot)
    wayfinder.update(0.0, np.zeros(3), np.array([3.0, -3, 0]), Storey(0.0, math.inf), forgetful)
    assert wayfinder.is_local

    def plan_by(x):
        poses = se2.densify(np.array([[0, 0, 0], [x, 0, 0], [x, -3, 0], [3, -3, 0.0]]), 0.1, 0.2)
        return Plan(poses, np.arange(len(poses)), 1.0, "lattice")

    wayfinder.check(plan_by(3), forgetful)
    with pytest.raises(NoPathError):
        wayfinder.check(plan_by(-1), forgetful)


def test_a_route_that_the_body_does_not_fit_is_refused_with_the_place_and_the_rule(field_of):
    robot = SharedConfig().robot
    memory = SiteMemory(robot)
    state = BodyState(0.0, np.array([0, 0, 0.52]), np.array([0.0, 0, 0, 1]), np.zeros(3))
    memory.observe(state, field_of(lambda x, y: 0 * x, sealed=False))
    posts = field_of(lambda x, y: 1.0 * ((x > 0.8) & (x % 0.5 < 0.1)), half_side=8, sealed=False)
    wayfinder = Wayfinder(memory, PlannerConfig(), robot)
    goal = np.array([20.0, 0, 0])
    wayfinder.update(0.0, np.zeros(3), goal, Storey(0.0, math.inf), posts)
    with pytest.raises(NoPathError, match=r"in the way at x 0\.\d+.*robot.step_height") as caught:
        wayfinder.target(goal, posts)
    assert caught.value.obstruction.barrier == "wall"


def test_a_plan_may_not_reach_an_unseen_goal_from_another_storey(field_of):
    def dock_and_ramp(x, y):
        return np.where(x > 1.5, np.nan, np.clip(0.6 + 0.25 * y, 0.0, 1.2))

    robot = SharedConfig().robot
    memory = SiteMemory(robot)
    field = field_of(dock_and_ramp, sealed=False)
    state = BodyState(0.0, np.array([0, 0, 1.12]), np.array([0.0, 0, 0, 1]), np.zeros(3))
    memory.observe(state, field)
    wayfinder = Wayfinder(memory, PlannerConfig(), robot)
    wayfinder.update(0.0, np.array([0, 0, 0.6]), np.array([3.0, 0, 0]), Storey(0.0, 0.7), field)
    assert wayfinder.is_local

    def plan_by(y):
        poses = se2.densify(np.array([[0, 0, 0], [0, y, 0], [3, y, 0], [3, 0, 0.0]]), 0.1, 0.2)
        return Plan(poses, np.arange(len(poses)), 1.0, "lattice")

    wayfinder.check(plan_by(-2.5), field)
    with pytest.raises(NoPathError):
        wayfinder.check(plan_by(2.5), field)


def test_to_and_fro_is_dithering_and_the_way_out_of_a_dead_end_is_not():
    def dithers(*turning_points):
        loops = LoopDetector()
        for x in np.concatenate([np.linspace(*ends, 200) for ends in pairwise(turning_points)]):
            loops.record(np.array([x, 0.0, 0.0]))
        return loops.dithering

    assert dithers(0, 3, 0, 3, 0, 3)
    assert not dithers(0, 30, 0)
