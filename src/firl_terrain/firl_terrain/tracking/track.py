"""One thing that is followed from sweep to sweep, by a Kalman filter of constant velocity."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from firl_core.movers import Mover
from firl_geometry.arrays import Array

_WANDER = 0.2  # m/s by which a velocity changes in a second, as a standard deviation
_FIRST_SPEED_SIGMA = 1.5  # m/s
_PLACE_SIGMA = 0.04  # m, of a blob that has kept its size
_SAMPLING = 4.0  # m; this over its returns adds to that, since few show only a part of it
_FASTEST = 3.0  # m/s
_LEAST_SPEED = 0.2  # m/s; anything slower is an obstacle in the map
_LEAST_WAY = 0.1  # m
_EVIDENCE = 2  # sweeps that must show it in a place that was empty, or its old place empty
_STILL_AFTER = 1.0  # s without a sign of motion
_PLAIN_ARRIVAL = 30  # returns from a place that was empty, which need no second sweep
_SUSPECT_FOR = 1.0  # s, in which the next sweeps must show that it travels
_MEMORY = 10  # sweeps
_RIM = 0.04  # m from the outermost upright to the edge of the thing
_CORE = 0.13  # m round its centre that it fills, since only the near faces are seen


class Blob(NamedTuple):
    """Uprights that belong together. Places are complex numbers, x + iy."""

    uprights: Array
    places: Array
    centre: complex
    radius: float
    appeared: bool  # where there was nothing a moment ago
    arrivals: float  # its returns from such places


def _variance(blob: Blob) -> float:
    """Of each coordinate of its centre."""
    return _PLACE_SIGMA**2 + float(_SAMPLING / blob.uprights["returns"].sum()) ** 2


class Track:
    """It is a mover only while it both travels and changes what the rays can pass through.

    The end of a wall that comes into view travels too, but no ray passed through that before.
    """

    def __init__(self, number: int, stamp: float, blob: Blob) -> None:
        self.number = number
        self.stamp = stamp
        self.blob = blob
        self.place = blob.centre
        self.velocity = 0j
        self.past: deque[tuple[float, Blob]] = deque([(stamp, blob)], maxlen=_MEMORY)
        self.unerased = deque([blob.uprights], maxlen=_MEMORY)
        self._covariance = _variance(blob), 0.0, _FIRST_SPEED_SIGMA**2
        self._evidence = int(blob.appeared)
        self._moved_at = -math.inf
        self._heading = 1 + 0j
        self._arrived_at = -math.inf
        self._note_arrival()

    def still_for(self, stamp: float) -> float:
        """Seconds since it ceased to count as moving; negative while it does."""
        return stamp - self._moved_at - _STILL_AFTER

    def is_moving(self, stamp: float) -> bool:
        """Whether it is kept out of the map."""
        return self.still_for(stamp) < 0

    def is_suspect(self, stamp: float) -> bool:
        """Whether it has just appeared. It then goes into the map, and counts as a mover too."""
        return stamp - self._arrived_at < _SUSPECT_FOR

    def predict(self, stamp: float) -> complex:
        """Its place then."""
        return self.place + self.velocity * (stamp - self.stamp)

    def gate(self, stamp: float) -> float:
        """How far from `predict` it may be, m."""
        return min(0.25 + 0.5 * self.blob.radius + 2 * math.sqrt(self._predicted(stamp)[0]), 1.0)

    def inherit(self, parent: "Track") -> None:
        """It has parted from a group that moved as one."""
        self.velocity = parent.velocity
        self._covariance = _PLACE_SIGMA**2, 0.0, 0.25
        self._moved_at = parent._moved_at
        self._heading = parent._heading

    def update(self, stamp: float, blob: Blob) -> None:
        """A blob that has grown or shrunk has its centre elsewhere, so it counts for less."""
        place, both, speed = self._predicted(stamp)
        total = place + _variance(blob) + (blob.radius - self.blob.radius) ** 2
        surprise = blob.centre - self.predict(stamp)
        self.place = blob.centre - (1 - place / total) * surprise
        self.velocity += both / total * surprise
        self.velocity /= max(abs(self.velocity) / _FASTEST, 1.0)
        kept = 1 - place / total
        self._covariance = place * kept, both * kept, speed - both * both / total
        self.stamp = stamp
        self.blob = blob
        self.past.append((stamp, blob))
        self.unerased.append(blob.uprights)
        self._note_arrival()

    @property
    def travels(self) -> bool:
        """Whether its centre is on the way somewhere."""
        way = abs(self.place - self.past[0][1].centre)
        return abs(self.velocity) > _LEAST_SPEED and way > _LEAST_WAY

    def add_evidence(self) -> None:
        """The rays of its latest sweep show that something has moved here."""
        self._evidence += 1
        if self._evidence >= _EVIDENCE and self.travels:
            self._moved_at = self.stamp
            self._heading = self.velocity / abs(self.velocity)

    def mover(self, rise: float = 0.0) -> Mover:
        """The box round what was last seen of it, along its way, and `rise` metres higher."""
        places = self.blob.places / self._heading
        core = self.place / self._heading + _CORE * np.array([-1 - 1j, 1 + 1j])
        places = np.append(places, core)
        low = complex(places.real.min(), places.imag.min())
        high = complex(places.real.max(), places.imag.max())
        centre = (low + high) / 2 * self._heading
        bottom = float(np.sort(self.blob.uprights["bottom"])[len(self.blob.places) // 4])
        return Mover(
            id=self.number,
            stamp=self.stamp,
            x=centre.real,
            y=centre.imag,
            z=bottom + rise,
            heading=math.atan2(self._heading.imag, self._heading.real),
            length=(high - low).real + 2 * _RIM,
            width=(high - low).imag + 2 * _RIM,
            height=float(self.blob.uprights["top"].max()) - bottom,
            vx=self.velocity.real,
            vy=self.velocity.imag,
            speed_sigma=math.sqrt(self._covariance[2]),
        )

    def _note_arrival(self) -> None:
        if self.blob.appeared and self.blob.arrivals >= _PLAIN_ARRIVAL:
            self._arrived_at = self.stamp

    def _predicted(self, stamp: float) -> tuple[float, float, float]:
        """The variance of each coordinate, its covariance with the speed, and the speed's."""
        place, both, speed = self._covariance
        dt = max(stamp - self.stamp, 0.0)
        noise = _WANDER**2 * dt
        return (
            place + 2 * both * dt + (speed + noise / 3) * dt * dt,
            both + (speed + noise / 2) * dt,
            speed + noise,
        )
