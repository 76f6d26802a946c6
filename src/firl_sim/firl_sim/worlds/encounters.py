"""Seeded meetings with people who do not yield, timed for a robot that walks at 1 m/s."""

import cmath
import math
from collections.abc import Callable

import numpy as np

from firl_sim.worlds.world import Block, Mover, World

WAY = 8.0  # m to the goal, along x
_SETTING_OFF = 2.8  # s that the robot loses at the start, most of it in looking at its feet
_WALL_TOP = 2.0  # m
_THICKNESS = 0.15  # m
_Scene = tuple[list[Block], list[Mover]]


def encounter(seed: int) -> tuple[str, World]:
    """The seed's kind, of `KINDS`, and its world."""
    kind = list(KINDS)[seed % len(KINDS)]
    pieces, movers = KINDS[kind](np.random.default_rng([seed, 19]))
    return kind, World(goal=(WAY, 0.0, 0.0), pieces=tuple(pieces), movers=tuple(movers))


def _person(
    random: np.random.Generator, meeting: complex, heading: float, speed: float, late: float = 0.0
) -> Mover:
    """Someone who is at a place `late` seconds after the robot would be level with it."""
    direction = cmath.exp(1j * heading)
    lead = speed * (_SETTING_OFF + meeting.real + late)
    ends = meeting - lead * direction, meeting + 14 * direction
    size = random.uniform((0.25, 0.4, 1.5), (0.4, 0.55, 1.9))
    return Mover(size=size.tolist(), path=[(end.real, end.imag) for end in ends], speed=speed)


def _speed(random: np.random.Generator) -> float:
    return random.uniform(0.6, 1.6)


def _side(random: np.random.Generator) -> float:
    return float(random.choice((-1, 1)))


def _wall(start: complex, end: complex) -> Block:
    length, heading = cmath.polar(end - start)
    at = start.real, start.imag
    return Block(at=at, heading=heading, length=length, width=_THICKNESS, top=_WALL_TOP)


def _crossing(random: np.random.Generator) -> _Scene:
    heading = _side(random) * random.uniform(math.pi / 3, 2 * math.pi / 3)
    late = random.uniform(-1, 1)
    return [], [_person(random, random.uniform(3, 5), heading, _speed(random), late)]


def _head_on(random: np.random.Generator) -> _Scene:
    meeting = complex(random.uniform(3.5, 5), random.uniform(-0.4, 0.4))
    return [], [_person(random, meeting, math.pi + random.uniform(-0.15, 0.15), _speed(random))]


def _overtaking(random: np.random.Generator) -> _Scene:
    """Someone comes up from behind, or the robot comes up behind someone slow."""
    meeting = complex(random.uniform(5, 7), random.uniform(-0.4, 0.4))
    if random.random() < 0.5:
        return [], [_person(random, meeting, random.uniform(-0.1, 0.1), random.uniform(1.3, 1.6))]
    return [], [_person(random, meeting, random.uniform(-0.1, 0.1), random.uniform(0.3, 0.45))]


def _corner(random: np.random.Generator) -> _Scene:
    """Someone crosses from behind the end of a wall that runs beside the way."""
    side = _side(random)
    corner = complex(random.uniform(3, 4.5), side * random.uniform(0.8, 1.5))
    walls = [_wall(corner - 4, corner), _wall(corner, corner + 12j * side)]
    meeting = corner.real + random.uniform(0.5, 1.0)
    late = random.uniform(-1, 1)
    return walls, [_person(random, meeting, -side * math.pi / 2, _speed(random), late)]


def _door(random: np.random.Generator) -> _Scene:
    """Someone comes the other way through a door that has no room for both."""
    x = random.uniform(4, 5)
    half = random.uniform(0.9, 1.2) / 2
    walls = [_wall(complex(x, side * half), complex(x, side * 8)) for side in (-1, 1)]
    late = random.uniform(-2.5, 0.5)
    person = _person(random, x, math.pi + random.uniform(-0.2, 0.2), _speed(random), late)
    return walls, [person]


def _group(random: np.random.Generator) -> _Scene:
    """Three to eight walk two abreast, across the way or against it."""
    heading = _side(random) * random.uniform(math.pi / 2, math.pi)
    middle = random.uniform(3.5, 5)
    speed = _speed(random)
    people = []
    for n in range(random.integers(3, 9)):
        row, file = divmod(n, 2)
        place = middle + (file - 0.5) * 0.75j * cmath.exp(1j * heading)
        late = middle - place.real + (row - 0.5 + random.uniform(-0.15, 0.15)) * 1.1 / speed
        people.append(_person(random, place, heading, speed, late))
    return [], people


KINDS: dict[str, Callable[[np.random.Generator], _Scene]] = {
    "crossing": _crossing,
    "head_on": _head_on,
    "overtaking": _overtaking,
    "corner": _corner,
    "door": _door,
    "group": _group,
}
