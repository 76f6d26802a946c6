"""Among people: the robot keeps to its path, goes round, waits, or steps out of the way."""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firl_core.movers import Mover, as_records
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_geometry.cvar import gaussian_tail
from firl_nav.behavior import Inputs, Runner, Step
from firl_nav.encounter import Encounter, play_out, straightened
from firl_nav.mover_history import MoverHistory
from firl_nav.passing import Passing
from firl_nav.single_file import is_taken
from firl_nav.ways_aside import Way, rest_of, ways_aside
from firl_planner.failures import PlanningError
from firl_planner.obstruction import Obstruction
from firl_policy.control.tracking import PathTracker
from firl_policy.safety.separation import Separation
from firl_terrain.cost.cost_field import CostField

_CLEAR = 0.1  # m that must be left of a gap, to walk on
_CLEARER = 0.25  # m, to set off again, and in the place to wait in
_WAIT_HORIZON = 13.0  # s; any less, and fleeing ahead of someone slow would seem to do
_SHORTFALL = 150.0  # s that a missing metre of gap is worth
_SAME_WAY = 20.0  # s that a right angle from the way already chosen costs, against dithering
_CHOSEN_FOR = 1.0  # s
_NEAR = 2.5  # m, within which a mover may be what holds the robot up
_BEAT_PATIENCE = 15.0  # s for which it looks for a way round someone who paces to and fro
_CHORD = 50  # poses
_SAME_PLACE = 0.8  # m
_STOPPED_THERE = "someone or something that was moving has stopped there"
_TAKEN = "someone is on the stairs or the narrow way ahead"


class GiveWay:
    """Runs a behaviour, and overrides its path while following that would end too near a mover.

    The behaviour is told that the robot is `yielding`, so that it does not count as stalled.
    `shared` gives the settings, which may change during a walk.
    """

    def __init__(self, inner: Runner, shared: Callable[[], SharedConfig], rule: Separation) -> None:
        self._inner = inner
        self.behavior = inner.behavior
        self._shared = shared
        self._rule = rule
        self._tracker = PathTracker()
        self._history = MoverHistory()
        self._passing = Passing()
        self._beats_until = math.inf
        self._held = self._yielding = False
        self._way = 0j  # the direction of the last step aside
        self._chosen_at = -math.inf

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, one that stands, or one along a way aside."""
        try:
            step = self._inner.update(replace(inputs, yielding=self._yielding))
        except PlanningError as error:
            if self._is_someone(error.obstruction, inputs.field):
                raise error.reworded(f"{error}; {_STOPPED_THERE}") from None
            raise
        state = inputs.state
        field = inputs.field
        if step.done or step.tilt is not None or not (state and state.valid and field):
            return step
        self._history.add(inputs.now, field.movers)
        standing = self._history.standing(inputs.now, field)
        other = None
        if people := [*field.movers, *standing]:
            ahead = self._ahead(step.path, state.pose)
            encounter = self._encounter(inputs.now, state, field, _direction(ahead[0]))
            other = self._instead_of(ahead, encounter, field, people)
        self._held &= other is not None
        near = any(_apart(mover, state) < _NEAR for mover in field.movers)
        no_way = step.blocked and step.path is None
        patient = no_way and any(_apart(mover, state) < 2 * _NEAR for mover in standing)
        self._yielding = other is not None or near or patient
        if other is not None:
            return replace(step, path=other.path, message=other.message)
        return replace(step, message="someone stands in the way") if patient else step

    def _is_someone(self, block: Obstruction | None, field: CostField | None) -> bool:
        if block is None or field is None:
            return False
        stopped = self._history.stopped(field)
        return any(math.dist((one.x, one.y), block.position) < _SAME_PLACE for one in stopped)

    def _instead_of(
        self, ahead: Way, encounter: Encounter, field: CostField, people: list[Mover]
    ) -> Step | None:
        """None if the robot may keep to its path."""
        taken = is_taken(field, ahead[0], people)
        wanted = _CLEARER if self._held else _CLEAR
        passage = None if taken else self._passing.choose(encounter, field, ahead, wanted, _CLEARER)
        if passage and passage.detour and is_taken(field, passage.detour.poses, people):
            passage = None
        self._held = passage is None or passage.waits
        if not self._held and len(encounter.beats):
            self._beats_until = encounter.now + _BEAT_PATIENCE
        if passage and passage.detour:
            return Step(passage.detour, "the robot is going round someone")
        if not self._held:
            return None
        if not passage and (aside := self._step_aside(encounter, field, ahead)):
            return Step(aside, "the robot is stepping out of someone's way")
        return Step(message=_TAKEN if taken else "someone is about to pass")

    def _ahead(self, path: TimedPath | None, pose: Array) -> Way:
        """With no path, the place where the robot stands."""
        return (pose[None], np.zeros(1)) if path is None else rest_of(path, self._tracker, pose)

    def _encounter(
        self, now: float, state: BodyState, field: CostField, along: complex
    ) -> Encounter:
        velocity = complex(*state.twist[:2]) * cmath.exp(1j * state.pose[2])
        return Encounter(
            now=float(now),
            movers=as_records([straightened(mover, along) for mover in field.movers]),
            beats=as_records(self._beats(now)),
            pose=state.pose,
            velocity=np.array([velocity.real, velocity.imag]),
            envelope=field.envelope.packed,
            acceleration=float(self._shared().robot.acceleration),
            rule=self._rule,
            tail=gaussian_tail(self._shared().risk_alpha),
        )

    def _beats(self, now: float) -> list[Mover]:
        """With no way round them, the robot at last tries to slip through."""
        beats = list(self._history.beats())
        self._beats_until = min(self._beats_until, now + _BEAT_PATIENCE) if beats else math.inf
        return beats if now < self._beats_until else []

    def _step_aside(self, encounter: Encounter, field: CostField, ahead: Way) -> TimedPath | None:
        """The quickest way to where nobody will come, or None if standing is as good."""

        def price(poses: Array, times: Array) -> float:
            gap, _ = play_out(encounter, poses, times, 0.0, _WAIT_HORIZON)
            return _SHORTFALL * max(_CLEARER - gap, 0.0)

        pose = encounter.pose
        least = price(pose[None], np.zeros(1))
        stepping = encounter.now - self._chosen_at < _CHOSEN_FOR
        least += _SAME_WAY if stepping and least else 0.0
        best = None
        ways = []
        for poses, times in ways_aside(field, pose, ahead) if least else []:
            way = complex(*(poses[-1, :2] - pose[:2])) or 1 + 0j
            change = 1 - (way * self._way.conjugate()).real / abs(way) if stepping else 0.0
            ways.append((times[-1] + _SAME_WAY * change, way, poses, times))
        for effort, way, poses, times in sorted(ways, key=lambda entry: entry[0]):
            if effort >= least:
                break
            if (cost := effort + price(poses, times)) < least:
                least = cost
                best = TimedPath(encounter.now, poses, times)
                self._way = way / abs(way)
                self._chosen_at = encounter.now
        return best


def _direction(poses: Array) -> complex:
    """Of the first metres of a path, as a unit x + iy."""
    chord = complex(*(poses[:_CHORD][-1, :2] - poses[0, :2]))
    return chord / abs(chord) if chord else cmath.exp(1j * poses[0, 2])


def _apart(mover: Mover, state: BodyState) -> float:
    return math.dist((mover.x, mover.y), state.position[:2]) - mover.length / 2
