"""The follower's steering, and what becomes of a policy's outputs."""

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_core.swing import Swing, SwingRequest
from firl_geometry import se2
from firl_policy.control.choices import SLOWEST, Choices
from firl_policy.control.policy import Policy, PolicyConfig

SHARED = SharedConfig()
LIMITS = limits_envelope(SHARED.robot.limits)
XS = np.linspace(-3, 3, 61)
PATH = TimedPath(0.0, np.column_stack([XS, 0 * XS, 0 * XS]), XS + 3)


@pytest.fixture(scope="module")
def level(field_of):
    return field_of(lambda x, y: 0 * x, half_side=5.0)


def act(policy, field, pose, twist):
    turn = np.array([0, 0, np.sin(pose[2] / 2), np.cos(pose[2] / 2)])
    state = BodyState(0.0, np.array([*pose[:2], 0.5]), turn, twist)
    return policy.act(0.0, state, PATH, field, LIMITS).twist


def test_a_robot_that_answers_late_comes_to_rest_on_the_goal(level):
    policy = Policy(PolicyConfig(controller="follower"), SHARED)
    pose = PATH.poses[0]
    twist = np.zeros(3)
    asked = [twist] * 5  # half a second more than `robot.lag`
    for _ in range(160):
        asked.append(act(policy, level, pose, twist))
        twist = twist + 0.5 * (asked[-6] - twist)
        pose = se2.compose(pose, se2.exp(0.1 * twist))
    assert abs(pose[0] - 3) < 0.05 and np.abs(asked[-20:]).max() < 0.1


def test_the_follower_takes_out_a_steady_veer(level):
    policy = Policy(PolicyConfig(controller="follower"), SHARED)
    pose = PATH.poses[0]
    twist = np.zeros(3)
    for _ in range(42):
        asked = act(policy, level, pose, twist)
        twist += 0.5 * (asked + [0, 0.12 * asked[0], 0] - twist)
        pose = se2.compose(pose, se2.exp(0.1 * twist))
    assert pose[0] > 1 and abs(pose[1]) < 0.02  # pure pursuit alone stays 0.06 m off


def test_a_robot_that_is_held_up_winds_up_no_steering(level):
    policy = Policy(PolicyConfig(controller="follower"), SHARED)
    twists = [act(policy, level, np.array([-3, 0.1, 0.1]), np.zeros(3)) for _ in range(30)]
    assert twists[-1] == pytest.approx(twists[0])


def test_every_output_changes_the_pace_and_none_passes_the_followers():
    paces = Choices.from_outputs(np.linspace(-8, 8, 50)[:, None] * [1, 0, 0]).pace
    assert (np.diff(paces) > 0).all()
    assert (paces.min(), paces.max()) == pytest.approx((SLOWEST, 1), abs=0.01)
    chosen = Choices(np.array([0.5, 1, 0.3]), np.array([True, False, False]), np.array(list(Swing)))
    np.testing.assert_allclose(Choices.from_outputs(chosen.outputs()), chosen, atol=1e-5)


@pytest.mark.parametrize(("payload", "outside"), [(5, False), (40, True)])
def test_outside_its_data_the_policy_leaves_the_robot_to_the_follower(level, payload, outside):
    policy = Policy(PolicyConfig(payload_kg=payload), SHARED)
    twist = act(policy, level, PATH.poses[0], np.zeros(3))
    follower = Policy(PolicyConfig(controller="follower"), SHARED)
    assert policy.fell_back == outside
    assert twist == pytest.approx(act(follower, level, PATH.poses[0], np.zeros(3)), abs=1e-4)
    assert policy.swing is Swing.MEDIUM


def test_a_swing_height_lapses_and_a_wrong_one_is_medium():
    request = SwingRequest()
    request.renew(1.0, 3)
    assert [request.at(now) for now in (0.5, 1.2, 2.0)] == [Swing.MEDIUM, Swing.HIGH, Swing.MEDIUM]
    request.renew(3.0, 9)
    assert request.at(3.0) is Swing.MEDIUM


@pytest.mark.parametrize("controller", ["cvar", "follower"])
def test_the_feet_are_lifted_high_over_a_pipe_and_only_there(field_of, controller):
    field = field_of(lambda x, y: 0.15 * (abs(x) < 0.08))
    policy = Policy(PolicyConfig(controller=controller), SHARED)
    for index, swing in ((0, Swing.MEDIUM), (25, Swing.HIGH), (34, Swing.HIGH), (50, Swing.MEDIUM)):
        act(policy, field, PATH.poses[index], np.zeros(3))
        assert policy.swing is swing
