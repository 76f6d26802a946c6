import math

import numpy as np
import pytest

from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_geometry.errors import InputError
from firl_policy.control.gait_response import GaitConfig, GaitResponse
from firl_policy.safety.dead_band import DeadBand
from firl_policy.safety.guard import GuardConfig

BAND = 0.3, 0.8, (0.05, 0.08), RobotConfig()


def moving(twist):
    return BodyState(0.0, np.zeros(3), np.array([0, 0, 0, 1.0]), np.array(twist))


def test_the_defaults_change_nothing():
    response = GaitResponse(GaitConfig(), RobotConfig())
    twist = np.array([0.3, -0.1, 0.7])
    assert (response.steadied(1.0, moving(twist)).twist == twist).all()
    assert (response.command(twist) == twist).all()


@pytest.mark.parametrize("asked", [1.0, 1.15], ids=["at the limit", "past it"])
def test_a_sway_is_taken_out_and_the_answer_to_a_command_is_not_delayed(asked):
    response = GaitResponse(GaitConfig(sway_period=0.8), RobotConfig(lag=0.5, acceleration=100))
    for step in range(30):
        since = max(step - 15, 0) / 10
        speed = 1 - (1 + since / 0.25) * math.exp(-since / 0.25)
        sway = 0.15 * math.sin(2 * math.pi * step / 8)
        response.command(np.array([asked * (since > 0), 0, 0]))
        steadied = response.steadied(step / 10, moving([speed, sway, 0]))
        if step >= 8:
            assert steadied.twist == pytest.approx([speed, 0, 0], abs=1e-6)


def test_a_body_that_walks_later_than_it_turns_is_steered_from_where_it_will_coast_to():
    response = GaitResponse(GaitConfig(turn_lag=0.2), RobotConfig(lag=0.5))
    steadied = response.steadied(0.0, moving([1.0, 0.5, 1.0]))
    assert response.lag == pytest.approx(0.1)
    assert steadied.pose == pytest.approx([0.4, 0.2, 0.0])


def test_a_box_admits_every_limit_at_once_and_passes_none():
    robot = RobotConfig()
    box = GuardConfig(limits_shape="box").limits(robot)
    twists = np.random.default_rng(0).normal(size=(1000, 3))
    twists /= box.gauge(twists)[:, None]
    assert (twists <= np.add([1.0, 0.4, 1.0], 1e-9)).all()
    assert (twists >= np.subtract([-0.5, -0.4, -1.0], 1e-9)).all()
    assert box.gauge([1.0, 0.4, 1.0]) < 1.02
    assert GuardConfig().limits(robot).gauge([1.0, 0.4, 1.0]) == pytest.approx(math.sqrt(3))


def test_a_command_makes_up_for_each_gain():
    response = GaitResponse(GaitConfig(gains=(0.5, 0.25, 0.8, 2.0)), RobotConfig())
    assert response.command(np.array([0.2, 0.4, 1.0])) == pytest.approx([0.4, 0.5, 0.5])
    assert response.command(np.array([-0.2, 0, 0]))[0] == pytest.approx(-0.8)


def test_a_walk_and_a_turn_are_each_lifted_to_their_own_band():
    band = DeadBand(*BAND)
    for twist, lifted in (([0.1, 0, 0], [0.3, 0, 0]), ([0, 0, -0.4], [0, 0, -0.8])):
        twist = np.array(twist)
        assert band.swallows(twist)
        assert band.lifted(twist, twist) == pytest.approx(lifted)
        assert not band.swallows(band.lifted(twist, twist))
    with pytest.raises(InputError, match="yaw"):
        DeadBand(0.3, 1.0, *BAND[2:])


def test_a_robot_that_sways_back_as_it_stops_is_left_to_settle_but_not_for_ever():
    band = DeadBand(*BAND)
    away = np.array([0.07, 0, 0])
    assert not band.rests(0.0, away, np.zeros(3))
    assert band.rests(0.1, away / 2, np.zeros(3))
    assert band.rests(0.5, away, np.zeros(3))
    assert not band.rests(1.0, away, np.zeros(3))


def test_the_arrival_follows_from_where_the_robot_rests():
    assert GuardConfig().arrive_within == (0, 0)
    assert GuardConfig(dead_band=0.3).arrive_within == (0.22, 0.3)
    assert GuardConfig(dead_band=0.3, rest_distance=0.06).arrive_within == (0.11, 0.3)
