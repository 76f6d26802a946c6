"""A building as it is drawn, along its own axes, and the parts that the families share."""

import math
from typing import Any, NamedTuple

import numpy as np

from firl_geometry import se2
from firl_sim.worlds.world import World

WALL = 0.1  # m thick
SLAB = 0.18
DOOR_HEIGHT = 2.05
Point = tuple[float, float]
Place = tuple[float, float, float]  # x, y and the ground's height
_CLEAR = 1.2  # m round a place that is kept clear


class Area(NamedTuple):
    """A rectangle along the axes."""

    west: float
    south: float
    east: float
    north: float

    def grown(self, by: float) -> "Area":
        """Further out on every side."""
        return Area(self.west - by, self.south - by, self.east + by, self.north + by)

    def holds(self, x: float, y: float) -> bool:
        """Whether a point is inside."""
        return self.west <= x <= self.east and self.south <= y <= self.north


class Flight(NamedTuple):
    """The last of its `risers` is the edge of the landing that it leads to."""

    risers: int
    rise: float
    run: float
    width: float
    thickness: float

    @property
    def length(self) -> float:
        """From the first riser to the last."""
        return (self.risers - 1) * self.run


class Draft:
    """Collects pieces. `sealed` asks the family to leave no way between its two ends."""

    def __init__(self, random: np.random.Generator, sealed: bool) -> None:
        self.random = random
        self.sealed = sealed
        self._pieces: list[dict[str, Any]] = []
        self._clear: list[Point] = []

    def between(self, low: float, high: float) -> float:
        """A uniform draw."""
        return float(self.random.uniform(low, high))

    def count(self, least: int, most: int) -> int:
        """A whole number, with both ends included."""
        return int(self.random.integers(least, most + 1))

    def chance(self, probability: float) -> bool:
        """True this often."""
        return bool(self.random.random() < probability)

    def place(self, area: Area, ground: float = 0.0) -> Place:
        """A start or a goal, a metre inside an area. Later clutter keeps off it."""
        inner = area.grown(-min(1.0, (area.east - area.west) / 2, (area.north - area.south) / 2))
        x, y = np.add(inner[:2], self.random.random(2) * np.subtract(inner[2:], inner[:2])).tolist()
        self.keep_clear(x, y)
        return x, y, ground

    def keep_clear(self, x: float, y: float) -> None:
        """Of clutter."""
        self._clear.append((x, y))

    def add(self, kind: str, at: Point, heading: float = 0.0, **sizes: Any) -> None:
        """Any piece of a world file."""
        self._pieces.append({"type": kind, "at": at, "heading": heading, **sizes})

    def box(self, area: Area, top: float, bottom: float | None = None) -> None:
        """With a `bottom` it floats."""
        at = area.west, (area.south + area.north) / 2
        length = area.east - area.west
        self.add("block", at, length=length, width=area.north - area.south, top=top, bottom=bottom)

    def slab(self, area: Area, top: float) -> None:
        """A floor with room under it."""
        self.box(area, top, top - SLAB)

    def wall(self, a: Point, b: Point, top: float, bottom: float | None = None) -> None:
        """Centred on the line from `a` to `b`."""
        self.add(
            "block", a, _heading(a, b), length=math.dist(a, b), width=WALL, top=top, bottom=bottom
        )

    def wall_with_door(self, a: Point, b: Point, top: float) -> None:
        """The doorway is 0.85 to 1.1 m wide, anywhere along it."""
        length = math.dist(a, b)
        half = self.between(0.85, 1.1) / 2
        middle = self.between(half + 0.3, length - half - 0.3)
        near, centre, far = (
            (a[0] + (b[0] - a[0]) * along / length, a[1] + (b[1] - a[1]) * along / length)
            for along in (middle - half, middle, middle + half)
        )
        self.wall(a, near, top)
        self.wall(far, b, top)
        if top > DOOR_HEIGHT:
            self.wall(near, far, top, DOOR_HEIGHT)
        self.keep_clear(*centre)

    def enclose(self, area: Area, top: float) -> None:
        """Four walls just outside an area."""
        west, south, east, north = area.grown(WALL / 2)
        corners = [(west, south), (east, south), (east, north), (west, north)]
        for a, b in zip(corners, corners[1:] + corners[:1]):
            self.wall(a, b, top)

    def cage(self, place: Place) -> None:
        """Round a place."""
        x, y, _ = place
        self.enclose(Area(x, y, x, y).grown(self.between(1.0, 1.4)), 2.0)

    def rail(self, a: Point, b: Point, base: float) -> None:
        """Along an edge at height `base`."""
        if math.dist(a, b) > WALL:
            self.add("rail", a, _heading(a, b), length=math.dist(a, b), base=base)

    def draw_flight(self, climb: float) -> Flight:
        """Risers of about 0.12 to 0.2 m, open one time in three."""
        risers = math.ceil(climb / self.between(0.13, 0.2))
        rise = climb / risers
        thickness = 0.04 if self.chance(1 / 3) else rise + 0.12
        return Flight(risers, rise, self.between(0.27, 0.32), self.between(0.85, 1.4), thickness)

    def stairs(self, flight: Flight, foot: Point, heading: float, base: float = 0.0) -> None:
        """Between rails. `foot` is the middle of the first riser."""
        risers, rise, run, width, thickness = flight
        sizes = {"steps": risers - 1, "rise": rise, "run": run, "width": width}
        self.add("stairs", foot, heading, base=base, thickness=thickness, rails=True, **sizes)
        for along in (-0.8, flight.length + 0.8):
            self.keep_clear(
                foot[0] + along * math.cos(heading), foot[1] + along * math.sin(heading)
            )

    def scatter(self, area: Area, count: int, size: Point, top: float, base: float = 0.0) -> None:
        """Up to `count` boxes that stand from `base` to `top`, turned either way."""
        for _ in range(count):
            if spot := self.free_spot(area, size):
                self.box(spot, top, base)

    def free_spot(self, area: Area, size: Point) -> Area | None:
        """A random one inside an area, unless that is too near a place that is kept clear."""
        along, across = size if self.chance(0.5) else size[::-1]
        x = self.between(area.west, max(area.east - along, area.west))
        y = self.between(area.south, max(area.north - across, area.south))
        spot = Area(x, y, x + along, y + across)
        return None if any(spot.grown(_CLEAR).holds(*point) for point in self._clear) else spot

    def world(self, start: Place, goal: Place) -> World:
        """Turned by any angle, with the start at the origin and both ends facing any way."""
        turn, start_yaw, goal_yaw = self.random.uniform(-math.pi, math.pi, 3).tolist()

        def moved(point: Point, heading: float) -> list[float]:
            return list(se2.between([*start[:2], turn], [*point, heading]).tolist())

        pieces = []
        for piece in self._pieces:
            x, y, heading = moved(piece["at"], piece["heading"])
            pieces.append(piece | {"at": (x, y), "heading": heading})
        ends = {"start": (0.0, 0.0, start_yaw), "goal": moved(goal[:2], goal_yaw)}
        return World.model_validate(
            {**ends, "start_z": start[2], "goal_z": goal[2], "pieces": pieces}
        )


def _heading(a: Point, b: Point) -> float:
    return math.atan2(b[1] - a[1], b[0] - a[0])
