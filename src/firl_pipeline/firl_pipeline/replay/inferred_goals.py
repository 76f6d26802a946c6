"""Goals for a bag that has none: the poses that the robot went on to reach."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from firl_core.state import BodyState
from firl_geometry.arrays import Array

LEG = 6.0  # m along the way, from where a goal is given to the goal
HANDOVER = 0.75  # the share of a leg after which the next is given, so that FiRL does not brake
# m or rad that count as having moved
_STEP = 0.1
_TURN = 0.2
_REST = 2.0  # s without moving, which end a leg
_SHORTEST = 0.4  # m
_JUMP = 2.0  # m between two poses, or s back in time


class InferredGoal(NamedTuple):
    """A goal (x, y, yaw), and the recorder's time at which to give it. None takes it back."""

    received_ns: int
    goal: Array | None


class _Mark(NamedTuple):
    received_ns: int
    way: float
    pose: Array


def infer_goals(states: Iterable[tuple[int, BodyState]]) -> Iterator[InferredGoal]:
    """Reads one leg ahead. A leg also ends where the robot rests, or the recording jumps."""
    marks: list[_Mark] = []
    latest = None
    stamp = -math.inf
    for received, state in states:
        pose = state.pose
        last = marks[-1] if marks else _Mark(received, 0.0, pose)
        step = math.dist(pose[:2], last.pose[:2])
        jumped = step > _JUMP or state.stamp < stamp - _JUMP
        if latest is not None and (jumped or received - last.received_ns > _REST * 1e9):
            yield from _final(marks, latest)
            marks = []
        latest = _Mark(received, last.way + step, pose)
        stamp = state.stamp
        if not marks:
            marks = [latest]
        elif step > _STEP or abs(math.remainder(pose[2] - last.pose[2], math.tau)) > _TURN:
            if len(marks) == 1:  # it has only just set off
                marks[0] = last._replace(received_ns=max(last.received_ns, received - 500_000_000))
            marks.append(latest)
        if latest.way - marks[0].way >= LEG:
            yield InferredGoal(marks[0].received_ns, pose)
            marks = [mark for mark in marks if mark.way - marks[0].way >= HANDOVER * LEG]
    if latest is not None:
        yield from _final(marks, latest)


def _final(marks: list[_Mark], end: _Mark) -> Iterator[InferredGoal]:
    if marks and marks[-1].way - marks[0].way >= _SHORTEST:
        yield InferredGoal(marks[0].received_ns, end.pose)
        yield InferredGoal(end.received_ns, None)
