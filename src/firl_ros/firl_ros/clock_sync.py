"""When a simulator may take its next step: not ahead of the wall, nor far ahead of the nodes."""

import math
from collections.abc import Iterable

from firl_geometry.errors import FirlError

MAX_LEAD = 0.25  # simulated s ahead of the slowest node, which is inside every watchdog's default
MAX_DEBT = 2.0  # wall s of delay that are made up afterwards
PATIENCE = 120.0  # wall s for which one node may hold the clock


class ClockSync:
    """The clock starts once every node has been heard."""

    def __init__(self, nodes: Iterable[str], step: float, speed: float) -> None:
        self._reached = dict.fromkeys(nodes, -math.inf)
        self._interval = step / speed
        self._due: float | None = None
        self._stepped = math.inf

    def on_heartbeat(self, node: str, stamp: float) -> None:
        """Take a heartbeat."""
        if node in self._reached:
            self._reached[node] = stamp

    def behind(self, now: float) -> list[str]:
        """The nodes that hold the clock."""
        return [node for node, stamp in self._reached.items() if now - stamp > MAX_LEAD]

    def may_step(self, now: float, wall: float) -> bool:
        """Whether to step now. Raises FirlError if a node has held the clock for too long."""
        if behind := self.behind(now):
            if wall - self._stepped > PATIENCE:
                raise FirlError(f"the {behind[0]} node has not answered for {PATIENCE:g} s")
            return False
        due = wall if self._due is None else max(self._due, wall - MAX_DEBT)
        if wall < due - self._interval / 2:
            return False
        self._due = due + self._interval
        self._stepped = wall
        return True
