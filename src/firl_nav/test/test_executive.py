"""The executive's rules, with a scripted behaviour."""

import re
from pathlib import Path

import numpy as np
import pytest

from firl_core.goal import Goal
from firl_core.outcome import Outcome
from firl_core.robot import SharedConfig
from firl_core.state import Transform
from firl_core.transforms import TransformBuffer
from firl_nav.behavior import Behavior, Step
from firl_nav.executive import Executive
from firl_nav.progress_checker import LoopDetector
from firl_nav.status import State
from firl_nav.views.config import ViewsConfig
from firl_planner.config import PlannerConfig
from firl_policy.safety.guard import GuardConfig
from firl_terrain.warm_up_scene import PATH

LEVEL = np.array([0.0, 0.0, 0.0, 1.0])


class Scripted(Behavior):
    NAME = "scripted"
    NOUN = "a script"

    def __init__(self, *steps):
        self.steps = iter(steps)

    def update(self, inputs):
        return next(self.steps)


@pytest.fixture
def tree():
    return TransformBuffer()


@pytest.fixture
def executive(tree):
    return Executive(PlannerConfig(), ViewsConfig(), GuardConfig(), SharedConfig(), tree)


def test_a_result_that_comes_after_the_end_moves_nothing(executive):
    executive.submit(0.0, Scripted(Step(PATH)))
    work = executive.begin_update(0.0)
    executive.cancel(0.0)
    executive.submit(0.0, Scripted())
    executive.finish_update(0.1, work)
    assert (executive.status.state, executive.status.path) == (State.WAITING, None)


def test_a_bug_in_a_behaviour_ends_its_task_and_is_not_hidden(executive):
    executive.submit(0.0, Scripted(Step(PATH)))
    executive.tick(0.0)
    with pytest.raises(StopIteration):
        executive.tick(0.1)
    assert (executive.status.outcome, executive.status.path) == (Outcome.INTERNAL, None)


def test_progress_follows_the_route_and_not_the_time_spent(executive):
    executive.submit(0.0, Scripted(*(Step(PATH, time_to_go=left) for left in (10, 5, 40, 30))))
    fractions = []
    for now in (0.0, 5.0, 500.0, 510.0):
        executive.tick(now)
        fractions.append(executive.status.fraction_done)
    assert fractions == [0, 0.5, 0, 0.25]
    assert executive.status.predicted_time == 10


@pytest.mark.parametrize("frame_arrives", [False, True])
def test_a_goal_waits_a_second_for_its_frame_and_replaces_nothing_meanwhile(
    executive, tree, frame_arrives
):
    first = executive.submit(0.0, Scripted(*[Step(PATH)] * 2))
    told = []
    behavior = executive.go_to_pose(Goal.planar("map", [1, 0, 0], height=3.0))
    second = executive.submit(0.0, behavior, told.append)
    executive.tick(0.5)
    assert (executive.status.task, told) == (first, [])
    if frame_arrives:
        tree.add(Transform(0.0, "map", "odom", np.array([0.0, 2.0, 1.0]), LEVEL))
    executive.tick(1.1)
    if frame_arrives:
        assert executive.status.task == second
        assert (*executive.status.goal, behavior.goal_height) == (1, -2, 0, 2)
    else:
        assert (executive.status.task, told[-1].outcome) == (first, Outcome.INVALID_GOAL)


def constants(interface):
    text = (Path(__file__).resolve().parents[2] / "firl_msgs" / interface).read_text()
    return dict(re.findall(r"^\w+ (\w+)=(\d+)", text, re.MULTILINE))


def test_the_messages_have_a_constant_for_each_state_and_outcome():
    status = constants("msg/NavigationStatus.msg")
    names = {member.name for member in (*State, *Outcome)}
    assert names ^ status.keys() == {"INVALID_START", "NO_OUTCOME"}
    action = constants("action/NavigateToPose.action")
    assert action.pop("NONE") == status["REACHED"]
    assert action.items() <= status.items()


def metres_until_looping(*knots):
    detector = LoopDetector()
    knots = np.array(knots, float)
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(knots, axis=0), axis=1)))
    for metres in np.arange(0, along[-1], 0.1):
        detector.record(np.array([np.interp(metres, along, axis) for axis in knots.T]))
        if detector.looping:
            return metres
    return None


def test_pacing_and_circling_are_noticed_within_a_few_laps():
    assert metres_until_looping(*[(0, 0, 0), (16, 0, 0)] * 15) < 5 * 16
    assert metres_until_looping(*[(0, 0, 0), (5, 0, 0), (5, 5, 0), (0, 5, 0)] * 9) < 5 * 20


def test_long_dead_ends_and_stair_towers_are_no_loops():
    hub = (0, 0, 0)
    dead_ends = [(80, 0, 0), hub, (0, 80, 0), hub, (80, 0, 0), (80, 9, 0), (80, 0, 0), hub]
    assert metres_until_looping(hub, *dead_ends) is None
    tower = [(3 * (flight % 2), 0, 1.5 * flight) for flight in range(12)]
    assert metres_until_looping(*tower, *tower[::-1]) is None
