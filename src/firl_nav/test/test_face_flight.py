"""A robot that is held up with its tail to a flight."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer
from firl_nav.behavior import Inputs, Step
from firl_nav.face_flight import FaceFlight
from firl_site.memory import SiteMemory

HEAD = 8 * 0.28  # the x of the last riser


def flight(x, y):
    return 0.17 * np.clip(np.ceil(x / 0.28), 0, 9)


def held(field, x, on_site=True, yielding=False, heading_for=None):
    """The goals of its looks in 30 s, and how often the behaviour was told to try again."""
    state = BodyState(0.0, np.array([x, 0, flight(x, 0) + 0.52]), np.eye(4)[3], np.zeros(3))
    memory = SiteMemory(RobotConfig())
    memory.observe(state, field)
    if on_site:
        memory = SiteMemory(RobotConfig(), memory.tiles)
    path = heading_for and SimpleNamespace(poses=np.array([[x, 0, 0], [heading_for, 0, 0]]))
    blocked = SimpleNamespace(behavior=Mock(), update=lambda _: Step(path=path, blocked=True))
    go_to = Mock(return_value=SimpleNamespace(behavior=Mock(), update=lambda _: Step(done=True)))
    runner = FaceFlight(blocked, memory, go_to)
    for now in np.arange(0, 30, 0.1).tolist():
        runner.update(Inputs(now, state, field, TransformBuffer(), yielding=yielding))
    goals = [call.args[0].locate(TransformBuffer(), "odom")[0] for call in go_to.call_args_list]
    return goals, blocked.behavior.retry.call_count


@pytest.mark.parametrize("x", [HEAD + 0.4, HEAD - 0.6], ids=["at the head", "on it"])
def test_it_faces_the_flight_from_the_landing_and_tries_again_a_few_times(field_of, x):
    field = field_of(flight)
    goals, retries = held(field, x)
    assert len(goals) == retries == 3
    assert HEAD + 0.4 < goals[0][0] < HEAD + 0.8 and field.margin(goals[0]) > 0
    assert np.cos(goals[0][2]) == pytest.approx(-1)


def test_it_stays_with_level_ground_behind_it_or_no_site_or_someone_to_wait_for(field_of):
    field = field_of(flight)
    assert held(field, -1.0) == ([], 0)
    assert held(field, HEAD + 0.4, on_site=False) == ([], 0)
    assert held(field, HEAD + 0.4, yielding=True) == ([], 0)


def test_it_turns_to_look_on_its_way_down_and_not_on_its_way_up(field_of):
    field = field_of(flight)
    assert len(held(field, HEAD - 0.6, heading_for=0.3)[0]) == 3
    assert held(field, HEAD - 0.6, heading_for=HEAD + 0.5) == ([], 0)
