"""Where movers were seen to go during a run, for its report."""

import math
from collections import deque
from collections.abc import Iterable

from firl_core.movers import Mover

_MAX_TRAILS = 300
_MAX_POINTS = 200  # of one
_SPACING = 0.2  # m
_Trail = deque[tuple[float, float]]


class MoverTrails:
    """`trails` has the (x, y) along the latest part of each of the latest tracks."""

    def __init__(self) -> None:
        self.trails: deque[_Trail] = deque(maxlen=_MAX_TRAILS)
        self._open: dict[int, _Trail] = {}

    def add(self, movers: Iterable[Mover]) -> None:
        """Take all the movers that there are now."""
        earlier = self._open
        self._open = {}
        for mover in movers:
            place = mover.x, mover.y
            trail = earlier.get(mover.id)
            if trail is None:
                trail = deque([place], maxlen=_MAX_POINTS)
                self.trails.append(trail)
            elif math.dist(place, trail[-1]) > _SPACING:
                trail.append(place)
            self._open[mover.id] = trail
