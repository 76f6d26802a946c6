"""The guard against a site's zones, with a kinematic body under teleop."""

import math
from dataclasses import replace

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_core.site import Fix, FixState, Zone, to_site
from firl_core.state import BodyState, Command
from firl_geometry import se2
from firl_policy.safety.guard import PERIOD, Guard, GuardConfig

OFFSET = np.array([50.0, -20.0, 3.0, 1.0])
STRIP = to_site(OFFSET, [[2, -9], [3, -9], [3, 9], [2, 9]]).tolist()
CORNERS = np.array([(x, y, 0) for x in (-0.55, 0.55) for y in (-0.25, 0.25)])


@pytest.fixture(scope="module")
def floor(field_of):
    return field_of(lambda x, y: 0 * x, half_side=6.0)


def drive(field, rule, stick, start=(0, 0, 0), state=FixState.LOCALISED, steps=125):
    """The poses, the twists and the last reason. `stick` gives a twist for a pose."""
    guard = Guard(GuardConfig(), SharedConfig())
    guard.zones.set_zones([Zone(**{"polygon": STRIP, "z": 3} | rule)])
    poses = [np.array(start, float)]
    twists = [np.zeros(3)]
    for step in range(steps):
        now = step * PERIOD
        x, y, yaw = poses[-1]
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        guard.state = BodyState(now, np.array([x, y, 0.52]), turn, twists[-1])
        guard.field = replace(field, stamp=now)
        guard.zones.fix = Fix(now, state, "the robot is lost", OFFSET)
        guard.teleop = Command(now, np.array(stick(poses[-1]), float))
        output = guard.tick(now)
        change = (np.zeros(3) if output.twist is None else output.twist) - twists[-1]
        twists.append(twists[-1] + np.clip(change, -1.5 * PERIOD, 1.5 * PERIOD))
        poses.append(se2.compose(poses[-1], se2.exp(PERIOD * twists[-1])))
    return np.array(poses), np.array(twists), output.reason


def forward(_):
    return 1, 0, 0


@pytest.mark.parametrize("seed", range(6))
def test_teleop_cannot_enter_a_keep_out(floor, seed):
    yaw, turn = np.random.default_rng(seed).uniform(-1, 1, 2) * [3, 0.6]

    def at_it(pose):
        return 2 * math.cos(pose[2]), -2 * math.sin(pose[2]), turn

    poses, _, _ = drive(floor, {"type": "keep_out"}, at_it, (0.7, 0, yaw))
    assert 1.75 < se2.compose(poses[:, None], CORNERS)[..., 0].max() < 1.93


def test_a_robot_in_a_keep_out_may_only_leave(floor):
    rule = {"type": "keep_out"}
    assert drive(floor, rule, forward, (1.6, 0, 0), steps=25)[0][-1, 0] == 1.6
    assert drive(floor, rule, lambda _: (-1, 0, 0), (1.6, 0, 0), steps=50)[0][-1, 0] < 1.1


def test_a_zone_on_another_storey_does_not_count(floor):
    assert drive(floor, {"type": "keep_out", "z": 6}, forward)[0][-1, 0] > 3.5


def test_it_has_slowed_before_a_speed_zone_and_speeds_up_after(floor):
    poses, twists, _ = drive(floor, {"type": "speed", "limit": 0.4}, forward, steps=170)
    inside = (poses[:, 0] > 2) & (poses[:, 0] < 3)
    assert twists[inside, 0] == pytest.approx(0.4) and twists[-1, 0] > 0.8


def test_zones_that_cannot_be_placed_stop_the_robot(floor):
    poses, _, reason = drive(floor, {"type": "keep_out"}, forward, state=FixState.LOST, steps=9)
    assert not poses.any() and "lost" in reason
    one_way = {"type": "one_way", "heading": 0}
    assert drive(floor, one_way, forward, state=FixState.LOST, steps=9)[0].any()
