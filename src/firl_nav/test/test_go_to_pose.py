import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from firl_core.goal import Goal
from firl_core.robot import SharedConfig
from firl_core.site import Fix, FixState
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.errors import InputError
from firl_nav.behavior import Inputs
from firl_nav.executive import Executive
from firl_nav.status import State
from firl_nav.views.config import ViewsConfig
from firl_planner.config import PlannerConfig
from firl_policy.safety.guard import GuardConfig


class Walk:
    """A body that moves along its path at the gauge's pace, and is seen with some error."""

    def __init__(
        self, field, start=(-2.5, 0, 0), goal=(2.5, 0, 0), noise=0.0, lag=0.15, **settings
    ):
        config = PlannerConfig(**settings)
        shared = SharedConfig(robot={"lag": lag})
        self.executive = Executive(config, ViewsConfig(), GuardConfig(), shared, TransformBuffer())
        self.field = field
        self.now = 100.0
        self.pose = np.array(start, float)
        self.twist = np.zeros(3)
        self.noise = noise
        self.random = np.random.default_rng(0)
        self.poses = []
        self.paths = []
        self.along = 0.0
        self.go(goal)

    def go(self, pose):
        self.executive.submit(self.now, self.executive.go_to_pose(Goal.planar("odom", pose)))

    def state(self):
        x, y, yaw = self.pose + self.noise * self.random.uniform(-1, 1, 3)
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        return BodyState(self.now, np.array([x, y, 0.5]), turn, self.twist)

    def run(self, seconds, moving=True, **data):
        for _ in range(round(10 * seconds)):
            self.now += 0.1
            fresh = {"state": self.state(), "field": replace(self.field, stamp=self.now)}
            vars(self.executive).update(fresh | data)
            self.executive.tick(self.now)
            progress = self.executive.status
            if not progress.running:
                break
            self.move(progress.path, moving)
        return progress

    def move(self, path, moving):
        before = self.pose
        if path is not None and not (self.paths and path is self.paths[-1]):
            self.paths.append(path)
            self.along = 0.0
        if path is not None and moving:
            self.along += 0.1
            columns = (*path.poses[:, :2].T, np.unwrap(path.poses[:, 2]))
            self.pose = np.array([np.interp(self.along, path.times, c) for c in columns])
        self.twist = 10 * se2.log(se2.between(before, self.pose))
        self.poses.append(self.pose)


@pytest.fixture(scope="module")
def flat(field_of):
    return field_of(lambda x, y: 0 * x)


@pytest.fixture(scope="module")
def pillar(field_of):
    return field_of(lambda x, y: np.hypot(x - 1, y) < 0.4)


@pytest.fixture(scope="module")
def barrier(field_of):
    return field_of(lambda x, y: abs(x - 1) < 0.1)


def test_a_goal_is_reached_and_the_time_to_go_counts_down(flat):
    walk = Walk(flat)
    first = walk.run(0.1)
    second = walk.run(1.0)
    assert (first.state, first.distance_to_go) == (State.ACTIVE, pytest.approx(5.0, abs=0.01))
    assert first.predicted_time == pytest.approx(first.elapsed + 5 + 1 / 1.5 + 0.15, abs=0.02)
    assert second.path is first.path and second.time_to_go < first.time_to_go - 0.9
    last = walk.run(10)
    assert (last.outcome, last.path, last.predicted_time) == ("reached", None, first.predicted_time)
    assert walk.run(0.1) is last


def test_passing_through_the_goal_at_speed_is_not_arriving(flat):
    walk = Walk(flat, start=(2.48, 0, 0))
    moving = replace(walk.state(), twist=np.array([0.5, 0, 0]))
    assert walk.run(0.1, False, state=moving).state is State.ACTIVE
    assert walk.run(0.1).outcome == "reached"


def test_an_obstacle_that_appears_is_walked_round(flat, pillar):
    walk = Walk(flat)
    walk.run(1.5)
    walk.field = pillar
    assert walk.run(20).outcome == "reached"
    assert pillar.margin(np.array(walk.poses)).min() > 0.03


def test_two_equal_routes_cause_no_dithering(field_of):
    sides = [field_of(lambda x, y, at=at: np.hypot(x, y - at) < 0.5) for at in (0.08, -0.08)]
    walk = Walk(sides[0], noise=0.02)
    for turn in range(5):
        walk.field = sides[turn % 2]
        walk.run(1.6, moving=False)
    assert len(walk.paths) > 3
    assert all(path.poses[:, 1].min() < -0.5 for path in walk.paths)


def test_a_gap_that_comes_and_goes_soon_stops_luring_the_robot(field_of):
    shut, gapped = (
        field_of(lambda x, y, gap=gap: (abs(x) < 0.1) & (y < 1.8) & (abs(y) >= gap))
        for gap in (0.0, 0.8)
    )
    walk = Walk(shut)
    lured = []
    for _ in range(3):
        walk.field = shut
        walk.run(1.2, moving=False)
        walk.field = gapped
        lured.append(walk.run(1.7, moving=False).path.poses[:, 1].max() < 1)
    assert lured[0] and not lured[-1]


def test_a_clearly_better_route_is_taken(field_of):
    walk = Walk(field_of(lambda x, y: (abs(x) < 0.1) & (y < 2)))
    walk.run(0.2)
    walk.field = field_of(lambda x, y: (abs(x) < 0.1) & (abs(y - 1.5) < 0.5))
    assert walk.run(20).outcome == "reached"
    assert np.array(walk.poses)[:, 1].max() < 1.5


def test_a_robot_that_is_pushed_off_its_path_gets_one_from_where_it_is(flat):
    walk = Walk(flat)
    walk.run(1.0)
    walk.pose = pushed = walk.pose + [0, 0.35, 0]
    assert walk.run(0.1).path.poses[0] == pytest.approx(pushed)


def test_a_blocked_way_is_waited_for_short_of_the_block(flat, barrier):
    walk = Walk(flat)
    walk.run(0.5)
    walk.field = barrier
    waiting = walk.run(3)
    assert (waiting.state, waiting.path, waiting.outcome) == (State.WAITING, None, None)
    assert "no path" in waiting.message and walk.pose[0] < -0.5
    walk.field = flat
    assert walk.run(10).outcome == "reached"


@pytest.mark.parametrize(
    ("start", "goal", "code"),
    [
        ((-2, 0, 0), (2.5, 0, 0), "no_path"),
        ((-2, 0, 0), (1, 0, 0), "goal_blocked"),
        ((1, 0, 0), (2.5, 0, 0), "start_blocked"),
    ],
)
def test_a_lasting_block_fails_after_some_patience(barrier, start, goal, code):
    walk = Walk(barrier, start, goal)
    assert walk.run(4).state is State.WAITING
    failed = walk.run(3)
    assert (failed.outcome, failed.path) == (code, None)


def test_a_robot_that_only_trembles_has_stalled(flat):
    walk = Walk(flat, start=(-2.4, 0, 0), noise=0.02)
    assert walk.run(9.5, moving=False).state is State.ACTIVE
    assert walk.run(6, moving=False).outcome == "stalled"


@pytest.mark.parametrize("source", ["state", "field"])
def test_first_data_is_waited_for_but_not_for_ever(flat, source):
    walk = Walk(flat)
    assert walk.run(14, **{source: None}).state is State.WAITING
    assert walk.run(2, **{source: None}).outcome == "stale_data"


@pytest.mark.parametrize("fault", ["old odometry", "old map", "NaN", "clock set back"])
def test_bad_data_stops_the_robot_and_then_fails(flat, fault):
    walk = Walk(flat)
    walk.run(0.5)
    data = {
        "old odometry": {"state": replace(walk.state(), stamp=90.0)},
        "old map": {"field": replace(flat, stamp=90.0)},
        "NaN": {"state": replace(walk.state(), position=np.full(3, np.nan))},
        "clock set back": {"state": replace(walk.state(), stamp=200.0)},
    }[fault]
    assert walk.run(0.1, **data).path is None
    assert walk.run(0.1).state is State.ACTIVE
    assert walk.run(4, **data).outcome == "stale_data"


def test_a_new_goal_pre_empts_and_a_refused_one_does_not(flat):
    walk = Walk(flat)
    walk.run(1.0)
    for bad in ((math.nan, 0, 0), (1e6, 0, 0), (1, 2)):
        with pytest.raises(InputError):
            walk.go(bad)
    assert walk.run(0.1).path.poses[-1] == pytest.approx((2.5, 0, 0))
    walk.go((0, 2, 1))
    assert walk.run(0.1).path.poses[-1] == pytest.approx((0, 2, 1))
    walk.executive.cancel(walk.now)
    assert (walk.run(0.1).outcome, walk.executive.status.path) == ("cancelled", None)


def test_the_manuals_behaviour_runs(flat):
    manual = (Path(__file__).resolve().parents[3] / "docs/architecture.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    walk = Walk(flat, start=(0, 0, 0))
    goals = [Goal.planar("odom", pose) for pose in ((1, 0, 0), (0, 1, 0))]
    walk.executive.submit(walk.now, names["InTurn"](map(walk.executive.go_to_pose, goals)))
    assert walk.run(15).outcome == "reached"
    assert np.max(walk.poses, axis=0)[0] > 0.9 and walk.pose[1] > 0.9


@pytest.fixture(scope="module")
def blind(field_of):
    """Only the ground under the body is known, and the rest is barred."""
    return field_of(lambda x, y: np.where((abs(x) < 0.5) & (abs(y) < 0.35) | (x > 1.5), 0, np.nan))


def postures_until(walk, seconds, **data):
    postures = []
    for _ in range(round(10 * seconds)):
        state = replace(walk.state(), stamp=walk.now + 0.1, **data)
        tilt = walk.run(0.1, state=state).tilt
        if tilt is not None and tilt.round(3).tolist() not in postures[-1:]:
            postures.append(tilt.round(3).tolist())
    return postures


def test_a_blind_robot_looks_once_each_way_and_then_says_what_it_lacks(blind):
    walk = Walk(blind, start=(0, 0, 0), patience=2.0)
    assert postures_until(walk, 6) == [[0, 0.4], [0, -0.4], [-0.3, 0], [0.3, 0]]
    assert walk.executive.status.state is State.WAITING
    assert postures_until(walk, 2) == []
    assert "terrain.blind_reach" in walk.executive.status.message


def test_it_stops_looking_as_soon_as_it_has_a_way(blind, flat):
    walk = Walk(blind, start=(0, 0, 0), patience=0.0)
    assert postures_until(walk, 0.5) == [[0, 0.4]]
    walk.field = flat
    assert postures_until(walk, 0.7) == [[0, 0.4]]
    assert (walk.executive.status.state, walk.executive.status.tilt) == (State.ACTIVE, None)


def test_it_looks_before_it_sets_off_over_ground_that_it_has_not_seen(field_of):
    field = field_of(lambda x, y: np.where((x > 0.5) & (x < 1), np.nan, 0), sealed=False)
    assert postures_until(Walk(field, start=(0, 0, 0)), 0.3) == [[0, 0.4]]


def test_it_looks_behind_before_it_walks_far_round_its_blind_ground(field_of):
    def aisle(x, y):
        blind = (x < -0.55) & (x > -1) & (abs(y) < 0.5)
        return np.where(blind, np.nan, 1.0 * ((abs(abs(y) - 0.55) < 0.05) & (abs(x) < 2)))

    walk = Walk(field_of(aisle), start=(0, 0, 0), goal=(-3, 0, 0))
    assert postures_until(walk, 2)[:2] == [[0, 0.4], [0, -0.4]]


def test_on_a_slope_it_tilts_no_further_than_the_guard_allows(blind):
    uphill = np.array([0, math.sin(-0.35 / 2), 0, math.cos(0.35 / 2)])
    postures = postures_until(Walk(blind, start=(0, 0, 0)), 2, orientation=uphill)
    assert postures[:2] == [[0, 0.4], [0, -0.2]]


def test_a_goal_has_a_time_limit(flat):
    assert Walk(flat, time_limit=2.0).run(3).outcome == "timeout"


def test_a_map_that_keeps_sending_the_robot_back_ends_the_goal(field_of):
    north, south = (
        field_of(lambda x, y, side=side: (abs(x) < 0.1) & (side * y < 2.4)) for side in (1, -1)
    )
    walk = Walk(north, start=(-1, 0, 0))
    while walk.run(0.1).running:
        assert walk.now < 200
        if abs(walk.pose[1]) > 1.2:
            walk.field = south if walk.pose[1] > 0 else north
    assert walk.executive.status.outcome == "no_progress"


def test_a_far_goal_that_came_before_any_odometry_fails_as_invalid(flat):
    assert Walk(flat, goal=(1e300, 0, 0)).run(0.1).outcome == "invalid_goal"


@pytest.mark.parametrize(("speed", "arrives"), [(0.11, False), (-0.11, True)])
def test_a_late_robot_has_not_arrived_if_it_would_coast_off_its_goal(flat, speed, arrives):
    walk = Walk(flat, start=(0.07, 0, 0), goal=(0, 0, 0), lag=0.5)
    walk.twist = np.array([speed, 0, 0])
    assert walk.run(0.1).running != arrives


@pytest.mark.parametrize(
    ("short", "uncertainty", "after"),
    [(0.02, 0.02, 0.0), (0.02, math.nan, 0.0), (0.02, 0.08, 2.0), (0.07, 0.02, 2.0)],
)
def test_on_a_site_it_gives_a_rough_arrival_two_seconds_to_get_better(
    flat, short, uncertainty, after
):
    walk = Walk(flat, start=(-short, 0, 0))
    fix = Fix(0.0, FixState.LOCALISED, uncertainty=uncertainty)
    transforms = TransformBuffer()
    transforms.add(fix.transform("odom"), static=True)
    behavior = walk.executive.go_to_pose(Goal.planar("map", (0, 0, 0)))
    behavior.validate(Inputs(walk.now, walk.state(), flat, transforms, fix))
    done = []
    for _ in range(12):
        field = replace(flat, stamp=walk.now)
        done.append(behavior.update(Inputs(walk.now, walk.state(), field, transforms, fix)).done)
        walk.now += 0.25
    assert 0.25 * done.index(True) == after
