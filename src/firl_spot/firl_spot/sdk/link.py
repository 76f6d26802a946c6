"""What the link to the robot carries, and how often range data may be asked for over it.

Answers share one queue, so a state waits for whatever was sent before it. Range data is therefore
asked for one sensor at a time, and no faster than the link drains. Each image measures the link
anew: it takes longer than a state by the time that its bytes need.
"""

import math
from collections import deque
from typing import NamedTuple

from firl_spot.config import CAMERAS, DriverConfig

RANGE_PERIOD = 0.2  # s between the readings of one sensor, on a link that allows it
IMAGE_BYTES = 424 * 240 * 2
GRID_BYTES = 128 * 128 * 7
SLOW_IMAGES = 5  # one after another, before the link is given up; a hiccup delays fewer
GRID_PRIORITY = 2.0  # on a slow link the grid, which looks all round, is read this much more often
_IMAGE_SAMPLES = 3
_STATE_SAMPLES = 25
_FRACTION = 0.75  # of the link, for range data
_SLOWED = 0.8  # share of the full rate, under which the operator is told


class Trip(NamedTuple):
    """One call that was answered."""

    began: float  # s on a steady clock
    travel: float  # s there and back
    held: float  # s on the robot
    size: int  # bytes of the answer


class LinkBudget:
    """Delays only ever add, so the least of the latest samples is the estimate."""

    def __init__(self, config: DriverConfig) -> None:
        # s for one image: with more, the state or a camera comes too near its watchdog.
        self._longest = min(0.4 * config.state_timeout, 0.1 * config.range_timeout)
        self._states: deque[float] = deque(maxlen=_STATE_SAMPLES)
        self._images: deque[float] = deque(maxlen=_IMAGE_SAMPLES)
        self._held = 0.0
        self._slow = 0
        self._slow_until = -math.inf

    def add_state(self, trip: Trip) -> None:
        """Take a small answer, which measures the latency."""
        self._states.append(trip.travel)

    def add_image(self, trip: Trip) -> None:
        """Take a large one, which measures the bandwidth."""
        sending = max(trip.travel - min(self._states, default=trip.travel), 0.0)
        self._images.append(sending * IMAGE_BYTES / trip.size)
        self._held = trip.held
        if self._images[-1] <= self._longest:
            self._slow = 0
        elif trip.began >= self._slow_until:  # calls that overlap meet the same hiccup
            self._slow += 1
            self._slow_until = trip.began + trip.travel

    @property
    def image_time(self) -> float:
        """Seconds for which one depth image fills the link."""
        return min(self._images, default=0.0)

    @property
    def latency(self) -> float:
        """Seconds for which a call is under way without filling the link."""
        return min(self._states, default=0.0) + self._held

    def spacing(self, size: int) -> float:
        """Seconds from asking for this many bytes until more may be asked for."""
        return max(
            self.image_time * size / IMAGE_BYTES / _FRACTION, RANGE_PERIOD / (len(CAMERAS) + 2)
        )

    @property
    def window(self) -> int:
        """How many calls for range data may be under way: one, and those that latency hides."""
        return 1 + math.floor(self.latency / self.spacing(IMAGE_BYTES) + 0.5)

    @property
    def sensor_rate(self) -> float:
        """About how many times a second each camera is read."""
        cycle = len(CAMERAS) * self.spacing(IMAGE_BYTES) + GRID_PRIORITY * self.spacing(GRID_BYTES)
        return 1 / max(cycle, RANGE_PERIOD)

    @property
    def problem(self) -> str:
        """Why the robot must not walk on this link; empty if it may."""
        if self._slow < SLOW_IMAGES:
            return ""
        return (
            f"the link carries {_megabits(self.image_time):.1f} Mbit/s, and walking needs "
            f"{_megabits(self._longest):.1f}; move nearer, or use a computer on the robot"
        )

    @property
    def notice(self) -> str:
        """What a slow link costs; empty if next to nothing."""
        if self.problem or self.sensor_rate > _SLOWED / RANGE_PERIOD:
            return self.problem
        return (
            f"the link carries {_megabits(self.image_time):.0f} Mbit/s, so each camera is read "
            f"{self.sensor_rate:.1f} times a second, not {1 / RANGE_PERIOD:.0f}"
        )


def _megabits(image_time: float) -> float:
    return 8e-6 * IMAGE_BYTES / image_time
