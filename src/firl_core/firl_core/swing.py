"""How high a walking robot lifts its feet."""

import math
from enum import IntEnum

_LIFETIME = 0.5  # s


class Swing(IntEnum):
    """The values are those of `swing_height` in Spot's API."""

    LOW = 1
    MEDIUM = 2
    HIGH = 3


class SwingRequest:
    """The policy's last choice, which lapses to `MEDIUM` unless it is renewed."""

    def __init__(self) -> None:
        self._swing = Swing.MEDIUM
        self._asked = -math.inf

    def renew(self, now: float, value: int) -> None:
        """A value that is no `Swing` means `MEDIUM`."""
        self._swing = Swing(value) if value in list(Swing) else Swing.MEDIUM
        self._asked = now

    def at(self, now: float) -> Swing:
        """The height that is in force."""
        return self._swing if 0 <= now - self._asked <= _LIFETIME else Swing.MEDIUM
