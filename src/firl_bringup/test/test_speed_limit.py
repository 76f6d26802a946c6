import numpy as np
import pytest

from firl_bringup.profiles.spot import spot_config
from firl_core.limits import limits_envelope, within_speed_limit
from firl_geometry import se2
from firl_geometry.envelope import Envelope, sphere
from firl_pipeline.config import load_config
from firl_planner.offline import OpenGroundPlanner


def reversed_distance(settings, goal):
    config = load_config(None, settings)
    envelope = limits_envelope(config.robot.limits)
    plan = OpenGroundPlanner(config.planner, config.cost, config, envelope).plan((0, 0, 0), goal)
    return np.maximum(-se2.twists(plan.poses)[:, 0], 0).sum(), plan.time_s


@pytest.mark.parametrize("setting", ["speed_limit=0.4", "robot.limits.forward=0.4"])
@pytest.mark.parametrize("goal", [(8, 0, np.pi), (-8, 0, 0), (0, 8, 0)])
def test_a_slowed_robot_still_walks_forwards(setting, goal):
    backwards, time = reversed_distance([setting], goal)
    assert backwards < 0.5
    assert 8 / 0.4 <= time < 8 / 0.4 + 8


def test_limits_that_are_given_stay_as_they_are():
    given = ["robot.limits.forward=0.2", "robot.limits.backward=0.9"]
    for config in (load_config(None, given), spot_config("sdk", {}, None, given)):
        assert config.robot.limits.backward == 0.9
        assert config.robot.limits.lateral < 0.15
    assert load_config(None, ["robot.limits.forward=1.5"]).robot.limits.backward == 0.5


@pytest.mark.parametrize(
    "envelope", [Envelope.randers(1, 0.5, 0.4, 1), Envelope.pnorm(0.4, 0.9, 0.8, 1.5, 8)]
)
def test_no_velocity_of_a_slowed_envelope_passes_the_limit(envelope):
    slowed = within_speed_limit(envelope, 0.3)
    boundary = sphere(2000) / slowed.gauge(sphere(2000))[:, None]
    assert np.hypot(*boundary[:, :2].T).max() == pytest.approx(0.3, rel=0.01)
    assert slowed.intercepts.yaw == pytest.approx(envelope.intercepts.yaw)
    assert within_speed_limit(envelope, 5.0) is envelope
