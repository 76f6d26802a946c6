import math
from dataclasses import replace

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.movers import Mover
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_geometry import se2
from firl_policy.safety.blind_corners import BLIND_CORNER
from firl_policy.safety.guard import PERIOD, Guard, GuardConfig
from firl_policy.safety.push_watch import PUSHED
from firl_policy.safety.separation import MOVER_NEAR
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map

SHARED = SharedConfig()
LAG = 4  # ticks, which is `robot.lag`
RADIUS = 0.2


def field_of(height):
    x, y = np.meshgrid(np.arange(-5, 7, 0.05), np.arange(-4, 4, 0.05))
    terrain = build_terrain_map(0.0, 0.05, (-5, -4), SHARED.robot, height(x, y))
    return CostMapper(CostConfig(), SHARED).build(terrain, limits_envelope(SHARED.robot.limits))


@pytest.fixture(scope="module")
def level():
    return field_of(lambda x, y: 0.0 * x)


def teleoperate(field, stick, seconds, movers=lambda now, pose: ()):
    """Yields the pose, twist and guard's output of a body that lags. Maps come at 5 Hz."""
    guard = Guard(GuardConfig(), SHARED)
    pose = np.zeros(3)
    twist = np.zeros(3)
    sent = [twist] * LAG
    for tick in range(round(seconds / PERIOD)):
        now = tick * PERIOD
        present = movers(now, pose)
        if tick % 5 == 0:
            guard.field = replace(field, stamp=now, movers=present)
        turn = np.array([0, 0, math.sin(pose[2] / 2), math.cos(pose[2] / 2)])
        guard.state = BodyState(now, np.array([*pose[:2], 0.52]), turn, twist)
        guard.teleop = Command(now, np.array(stick, float))
        output = guard.tick(now)
        sent.append(np.zeros(3) if output.twist is None else output.twist)
        twist = twist + np.clip(sent.pop(0) - twist, -1.5 * PERIOD, 1.5 * PERIOD)
        pose = se2.compose(pose, se2.exp(twist * PERIOD))
        yield pose, twist, output


@pytest.mark.parametrize(
    ("speed", "drives", "held"), [(0.4, True, True), (0.1, True, False), (0.4, False, False)]
)
def test_it_does_not_walk_against_something_unseen_that_pushes_it(level, speed, drives, held):
    guard = Guard(GuardConfig(stops_if_pushed=drives), SHARED)
    reasons = {}
    for tick in range(100):
        now = tick * PERIOD
        position = np.array([-speed * min(now, 2.0), 0, 0.52])
        guard.field = replace(level, stamp=now)
        guard.state = BodyState(now, position, np.array([0, 0, 0, 1.0]), np.zeros(3))
        guard.teleop = Command(now, np.array([0.5, 0, 0])) if now > 1 else None
        reasons[tick] = guard.tick(now).reason
    assert {reasons[tick] for tick in range(26, 60)} == {PUSHED if held else ""}
    assert not reasons[99]


class Pursuer:
    """Seems to walk away, and after a while comes straight at the robot at 1.6 m/s."""

    def __init__(self, place, turns_at):
        self.place = place
        self.turns_at = turns_at

    def __call__(self, now, pose):
        towards = (pose[:2] - self.place) / math.dist(pose[:2], self.place)
        self.place = self.place + PERIOD * towards * (1.6 if now >= self.turns_at else -0.2)
        return (Mover(1, now, *self.place, 0, 0, 2 * RADIUS, 2 * RADIUS, 1.7, *-towards / 5, 0.1),)


@pytest.mark.parametrize("seed", range(20))
def test_the_robot_is_at_rest_before_a_mover_can_reach_it(level, seed):
    random = np.random.default_rng(seed)
    bearing = random.uniform(-math.pi, math.pi)
    start = random.uniform(2, 4) * np.array([math.cos(bearing), math.sin(bearing)])
    pursuer = Pursuer(start, random.uniform(0.5, 2))
    stick = random.uniform(-1, 1, 3) * [3, 1, 1]
    fastest = 0.0
    for pose, twist, output in teleoperate(level, stick, 10, pursuer):
        fastest = max(fastest, np.abs(twist).max())
        outside = np.abs(se2.between(pose, [*pursuer.place, 0])[:2]) - [0.55, 0.25]
        if np.hypot(*np.maximum(outside, 0)) <= RADIUS:
            assert fastest > 0.2
            assert np.abs(twist).max() < 1e-9
            assert output.reason == MOVER_NEAR
            return
    pytest.fail("they never met")


def test_the_newest_sighting_counts_and_so_does_one_that_only_the_field_still_has(level):
    near = Mover(1, 0.0, 1.0, 0, 0, 0, 0.3, 0.5, 1.7, 0, 0, 0.1)
    for in_field, tracked, held in (
        ((), (near,), True),
        ((near,), (), True),
        ((near._replace(stamp=-0.2),), (near._replace(x=4.0),), False),
    ):
        guard = Guard(GuardConfig(), SHARED)
        guard.state = BodyState(0.0, np.array([0, 0, 0.52]), np.array([0, 0, 0, 1.0]), np.zeros(3))
        guard.field = replace(level, movers=in_field)
        guard.movers = tracked
        guard.teleop = Command(0.0, np.ones(3))
        assert (guard.tick(0.0).reason == MOVER_NEAR) == held


def test_a_distant_mover_does_not_slow_the_robot(level):
    *_, (_, twist, output) = teleoperate(level, [1, 0, 0], 2, Pursuer(np.array([0, 3.5]), 9))
    assert (twist[0], output.mode) == (pytest.approx(1), "moving")


@pytest.mark.parametrize(
    ("top", "end", "slowed"), [(2.0, 3.0, True), (0.5, 3.0, False), (2.0, 9.0, False)]
)
def test_it_slows_only_where_a_wall_that_could_hide_someone_ends(top, end, slowed):
    field = field_of(lambda x, y: np.where((y > 0.7) & (x < end), top, 0.0))
    steps = list(teleoperate(field, [1, 0, 0], 5.5))
    speeds = [twist[0] for pose, twist, _ in steps if pose[0] > 1]
    assert any(output.reason == BLIND_CORNER for *_, output in steps) == slowed
    assert min(speeds) == pytest.approx(0.6 if slowed else 1, abs=0.05)
    assert speeds[-1] == pytest.approx(1)
