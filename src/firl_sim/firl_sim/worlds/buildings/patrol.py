"""A building to patrol: three storeys that differ only in their furniture, and one stairwell."""

from typing import NamedTuple

import numpy as np

from firl_sim.worlds.buildings.draft import Area, Draft, Place
from firl_sim.worlds.buildings.several_storeys import u_stairs
from firl_sim.worlds.world import World

STOREYS = 3
MOVED = 0.2  # of the furniture, from one day to the next
_LOBBY = 3.5  # m
_PIECES = 6  # that are tried in each room
_SIZES = ((1.2, 0.6), (0.6, 0.6), (1.0, 0.8))
_STRIP = 1.4  # m along two walls, in which furniture stands; so the middle stays open


class PatrolBuilding(NamedTuple):
    """`places` are x, y, yaw and the ground's height. The same two lie on every storey."""

    yesterday: World
    today: World
    places: list[tuple[float, float, float, float]]


def patrol_building(seed: int, alike: bool = False) -> PatrolBuilding:
    """The robot starts at the first place. `alike` storeys had the same furniture yesterday."""
    (yesterday, places), (today, _) = (_draw(seed, moved, alike) for moved in (0.0, MOVED))
    return PatrolBuilding(yesterday, today, places)


def _draw(
    seed: int, moved: float, alike: bool
) -> tuple[World, list[tuple[float, float, float, float]]]:
    draft = Draft(np.random.default_rng([seed, 5]), sealed=False)
    storey = draft.between(2.6, 3.2)
    depth = draft.between(4.0, 5.0)
    floor = u_stairs(draft, storey, STOREYS, (_LOBBY + 2 * depth,) * 2, (2.0, 3.0))
    rooms = [
        floor._replace(west=floor.west + k * depth, east=floor.west + (k + 1) * depth)
        for k in (0, 1)
    ]
    for room in rooms:
        for base in storey * np.arange(STOREYS):
            door = (floor.south + floor.north) / 2 if room is rooms[1] else floor.south + 2.2
            for ends in ((floor.south, door - 0.55), (door + 0.55, floor.north)):
                draft.wall((room.east, ends[0]), (room.east, ends[1]), base + storey - 0.2, base)
        draft.keep_clear(room.east, door)
    spots = [draft.place(room.grown(-0.8))[:2] for room in rooms]
    mover = Draft(np.random.default_rng([seed, 6]), sealed=False)
    for spot in spots:
        mover.keep_clear(*spot)
    for bases in (storey * np.arange(STOREYS)).reshape(1 if alike else STOREYS, -1).tolist():
        for room in rooms:
            _furnish(draft, room, bases, mover, moved)
    places: list[Place] = [(*spot, k * storey) for k in range(STOREYS) for spot in spots]
    world = draft.world(places[0], places[1])
    turn = complex(*world.goal[:2]) / (complex(*spots[1]) - complex(*spots[0]))
    turned = [turn * (complex(x, y) - complex(*spots[0])) for x, y, _ in places]
    yaws = [world.start[2], world.goal[2]] * STOREYS
    return world, [(at.real, at.imag, yaw, z) for at, yaw, (_, _, z) in zip(turned, yaws, places)]


def _furnish(draft: Draft, room: Area, bases: list[float], mover: Draft, moved: float) -> None:
    """Both days draw the same numbers, so that only the moved pieces differ."""
    strips = room._replace(north=room.south + _STRIP), room._replace(south=room.north - _STRIP)
    for piece in range(_PIECES):
        size = _SIZES[piece % len(_SIZES)]
        height = draft.between(0.5, 1.6)
        spot = draft.free_spot(strips[piece % 2].grown(-0.05), size)
        elsewhere = draft.free_spot(strips[1 - piece % 2].grown(-0.05), size)
        for base in bases:
            if today := (elsewhere if mover.chance(moved) and spot else spot):
                draft.box(today, base + height, base)
