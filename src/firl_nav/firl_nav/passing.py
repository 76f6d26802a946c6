"""The quickest way past the movers that keeps clear of them: on the path, later, or round them."""

import math
from typing import NamedTuple

from firl_core.path import TimedPath
from firl_geometry.arrays import Array
from firl_nav.detours import detours, timed
from firl_nav.encounter import Encounter, play_out
from firl_nav.ways_aside import Way, rest_of
from firl_policy.control.tracking import PathTracker
from firl_terrain.cost.cost_field import CostField

_WATCHED = 5.0  # s for which the gap must hold
_DELAYS = (0.6, 1.2, 2.0, 3.0)  # s
_WORTH_A_SEARCH = 1.2  # s that the movers would cost on the path
_LEAST_GAIN = 0.8  # s, for which the robot leaves its path, or a detour that it has begun
_SEARCH_PERIOD = 0.35  # s
_OFF_DETOUR = 0.3  # m
_REJOINED = 1.5  # s before its end


class Passage(NamedTuple):
    """`detour` is None on the behaviour's own path. With `waits` the robot stands for now."""

    arrival: float  # s from now
    detour: TimedPath | None = None
    waits: bool = False


class Passing:
    """Keeps to a detour for as long as nothing is clearly quicker."""

    def __init__(self) -> None:
        self._detour: TimedPath | None = None
        self._tracker = PathTracker()
        self._searched = -math.inf

    def choose(
        self, encounter: Encounter, field: CostField, ahead: Way, wanted: float, to_set_off: float
    ) -> Passage | None:
        """None if no way leaves a gap of `wanted` metres. A new one must leave `to_set_off`."""
        best = Passage(_arrival(encounter, ahead, 0.0, wanted))
        if best.arrival == math.inf and len(ahead[1]) > 1:
            later = min(_arrival(encounter, ahead, delay, to_set_off) for delay in _DELAYS)
            best = Passage(later, waits=True)
        if (kept := self._kept(field, encounter.pose)) is not None:
            moved_on = math.dist(
                kept[0][-1, :2], ahead[0][-1, :2]
            )  # as a long route's stretch does
            arrival = _arrival(encounter, kept, 0.0, wanted) - _LEAST_GAIN
            arrival += moved_on / field.envelope.intercepts.forward
            best = Passage(arrival, self._detour) if arrival < best.arrival else best
        lost = self._detour is not None and best.arrival == math.inf
        due = lost or abs(encounter.now - self._searched) >= _SEARCH_PERIOD
        if due and best.arrival > ahead[1][-1] + _WORTH_A_SEARCH:
            self._searched = encounter.now
            best = _quickest_detour(encounter, field, ahead, to_set_off, best)
        self._detour = best.detour
        return best if best.arrival < math.inf else None

    def _kept(self, field: CostField, pose: Array) -> Way | None:
        """The rest of the detour, if the robot is on it and it is still free."""
        if self._detour is None:
            return None
        poses, times = rest_of(self._detour, self._tracker, pose)
        on_it = math.dist(poses[:2, :2].mean(axis=0), pose[:2]) < _OFF_DETOUR
        on_it = on_it and times[-1] > _REJOINED
        room = field.margin(poses)
        return (poses, times) if on_it and room.min() >= min(room[0], 0) else None


def _arrival(encounter: Encounter, way: Way, delay: float, wanted: float) -> float:
    gap, arrival = play_out(encounter, *way, delay, _WATCHED)
    return arrival if gap >= wanted else math.inf


def _quickest_detour(
    encounter: Encounter, field: CostField, ahead: Way, wanted: float, best: Passage
) -> Passage:
    least = best.arrival - _LEAST_GAIN
    chosen = None
    for way in sorted(detours(field, encounter.pose, ahead), key=lambda way: way[1][-1]):
        if way[1][-1] >= least:
            break
        if (arrival := _arrival(encounter, way, 0.0, wanted)) < least:
            least = arrival
            chosen = way
    if chosen is None:
        return best
    return Passage(least, TimedPath(encounter.now, *timed(field, chosen[0])))
