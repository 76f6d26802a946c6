"""Where the movers have been, which tells who has come to rest and who paces to and fro."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from firl_core.movers import Mover
from firl_terrain.cost.cost_field import CostField

_STRIDE = 0.4  # m between the sightings that are kept
_KEPT = 30  # of them
_STOPPED = 0.2  # m/s
_PATIENCE = 30.0  # s for which one that has stopped is taken for a person
_REMEMBERED = 120.0  # s
_KNEE = 0.3  # m
_ROUND = 0.3 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])  # m from its centre
_BERTH = 0.7  # m more of length and width; any nearer, the guard would mostly hold the robot
_LEAST_BEAT = 2.5  # m, there and back


class MoverHistory:
    """Call `add` with the movers of each update."""

    def __init__(self) -> None:
        self._trails: dict[int, deque[Mover]] = {}
        self._stopped: dict[int, Mover] = {}
        self._pacing: set[int] = set()

    def add(self, now: float, movers: Sequence[Mover]) -> None:
        """One that has never gone a stride may be a ghost, and is not waited for."""
        self._trails = {m.id: self._trails.get(m.id) or deque([m], _KEPT) for m in movers}
        self._pacing &= self._trails.keys()
        for mover in movers:
            trail = self._trails[mover.id]
            if _apart(trail[-1], mover) >= _STRIDE:
                trail.append(mover)
                if _has_turned_back(trail):
                    self._pacing.add(mover.id)
            self._stopped.pop(mover.id, None)
            if len(trail) > 1 and mover.speed < _STOPPED:
                self._stopped[mover.id] = mover
        self._stopped = {n: m for n, m in self._stopped.items() if now - m.stamp < _REMEMBERED}

    def standing(self, now: float, field: CostField) -> list[Mover]:
        """Those of `stopped` that are still waited for."""
        return [mover for mover in self.stopped(field) if now - mover.stamp < _PATIENCE]

    def stopped(self, field: CostField) -> list[Mover]:
        """Those that came to rest, and in whose place the map has an obstacle."""
        return [
            mover
            for mover in self._stopped.values()
            if (field.layer_at("wall_top", _ROUND + (mover.x, mover.y)) > mover.z + _KNEE).any()
        ]

    def beats(self) -> Iterator[Mover]:
        """Each that has turned back, as it was seen all along its way."""
        for number in self._pacing:
            for seen in self._trails[number]:
                yield seen._replace(length=seen.length + _BERTH, width=seen.width + _BERTH)


def _has_turned_back(trail: Sequence[Mover]) -> bool:
    walked = sum(itertools.starmap(_apart, itertools.pairwise(trail)))
    return walked > _LEAST_BEAT and _apart(trail[0], trail[-1]) < walked / 2


def _apart(one: Mover, other: Mover) -> float:
    return math.hypot(one.x - other.x, one.y - other.y)
