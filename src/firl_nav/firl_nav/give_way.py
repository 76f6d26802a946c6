"""Among people: the robot keeps to its path, waits, or steps out of the way."""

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
from firl_nav.behavior import Inputs, Step
from firl_nav.encounter import Encounter, least_gap
from firl_nav.leave_flight import LeaveFlight
from firl_nav.ways_aside import ways_aside
from firl_policy.control.tracking import PathTracker
from firl_policy.safety.separation import Separation
from firl_terrain.cost.cost_field import CostField

_CLEAR = 0.1  # m that must be left of a gap, to walk on
_CLEARER = 0.25  # m, to set off again, and in the place to wait in
_PATH_HORIZON = 5.0  # s
_WAIT_HORIZON = 8.0  # s
_SHORTFALL = 30.0  # s that a missing metre of gap is worth
_SAME_WAY = 4.0  # s that a right angle from the way already chosen costs, against dithering
_CHOSEN_FOR = 1.0  # s
_CONFINED = 1.5  # s/m under the terrain's limits: a flight, a beam or stepping stones
_WAIT_BEFORE = 1.5  # m
_ON_PATH = 0.8  # m from the path to the centre of someone on the same flight
_NEAR = 2.5  # m, within which a mover may be what holds the robot up
_STOPPED = 0.2  # m/s
_PATIENCE = 30.0  # s for someone who has stopped, where there is no way past


class GiveWay:
    """Runs a behaviour, and overrides its path while following that would end too near a mover.

    The behaviour is told that the robot is `yielding`, so that it does not count as stalled.
    `shared` gives the settings, which may change during a walk.
    """

    def __init__(
        self, inner: LeaveFlight, shared: Callable[[], SharedConfig], rule: Separation
    ) -> None:
        self._inner = inner
        self.behavior = inner.behavior
        self._shared = shared
        self._rule = rule
        self._tracker = PathTracker()
        self._overrode = self._yielding = False
        self._way = 0j  # the direction of the last step aside
        self._chosen_at = -math.inf
        self._stopped: Mover | None = None  # the last that came to rest

    def update(self, inputs: Inputs) -> Step:
        """The behaviour's step, one that stands, or one along a way aside."""
        step = self._inner.update(replace(inputs, yielding=self._yielding))
        state = inputs.state
        field = inputs.field
        if step.done or step.tilt is not None or not (state and state.valid and field):
            return step
        other = self._instead_of(step.path, inputs.now, state, field) if field.movers else None
        self._overrode = other is not None
        near = any(_apart(mover, state) < _NEAR for mover in field.movers)
        self._stopped = next((m for m in field.movers if m.speed < _STOPPED), self._stopped)
        patient = step.blocked and step.path is None and self._has_stopped_near(inputs.now, state)
        self._yielding = self._overrode or near or patient
        if other is not None:
            return replace(step, path=other.path, message=other.message)
        return replace(step, message="someone stands in the way") if patient else step

    def _has_stopped_near(self, now: float, state: BodyState) -> bool:
        mover = self._stopped
        return bool(mover and now - mover.stamp < _PATIENCE and _apart(mover, state) < 2 * _NEAR)

    def _instead_of(
        self, path: TimedPath | None, now: float, state: BodyState, field: CostField
    ) -> Step | None:
        encounter = self._encounter(now, state, field)
        poses, times = self._ahead(path, state.pose)
        reason = "someone is about to pass"
        if _is_taken(field, poses):
            reason = "someone is on the stairs or the narrow way ahead"
        elif least_gap(encounter, poses, times, _PATH_HORIZON) >= self._wanted:
            return None
        aside = self._step_aside(encounter, field, (poses, times))
        return Step(aside, "the robot is stepping out of someone's way" if aside else reason)

    @property
    def _wanted(self) -> float:
        return _CLEARER if self._overrode else _CLEAR

    def _encounter(self, now: float, state: BodyState, field: CostField) -> Encounter:
        velocity = complex(*state.twist[:2]) * cmath.exp(1j * state.pose[2])
        return Encounter(
            now=float(now),
            movers=as_records(field.movers),
            pose=state.pose,
            velocity=np.array([velocity.real, velocity.imag]),
            envelope=field.envelope.packed,
            acceleration=float(self._shared().robot.acceleration),
            rule=self._rule,
            tail=gaussian_tail(self._shared().risk_alpha),
        )

    def _ahead(self, path: TimedPath | None, pose: Array) -> tuple[Array, Array]:
        """What is left of a path; with none, the place where the robot stands."""
        if path is None:
            return pose[None], np.zeros(1)
        first = max(int(np.searchsorted(path.times, self._tracker.update(path, pose))) - 1, 0)
        return np.ascontiguousarray(path.poses[first:]), path.times[first:] - path.times[first]

    def _step_aside(
        self, encounter: Encounter, field: CostField, ahead: tuple[Array, Array]
    ) -> TimedPath | None:
        """The quickest way to where nobody will come, or None if standing is as good."""

        def price(poses: Array, times: Array) -> float:
            gap = least_gap(encounter, poses, times, _WAIT_HORIZON)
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


def _apart(mover: Mover, state: BodyState) -> float:
    return math.dist((mover.x, mover.y), state.position[:2]) - mover.length / 2


def _is_taken(field: CostField, poses: Array) -> bool:
    """Whether a flight or a narrow support begins just ahead along `poses`, with a mover on it."""
    confined = field.terrain_gauge(poses, [1.0, 0.0, 0.0]) > _CONFINED
    first = int(confined.argmax())
    if not first or math.dist(poses[first, :2], poses[0, :2]) > _WAIT_BEFORE:
        return False
    stretch = poses[first:][np.logical_and.accumulate(confined[first:])]
    return any(
        np.hypot(stretch[:, 0] - mover.x, stretch[:, 1] - mover.y).min() < _ON_PATH
        for mover in field.movers
    )
