"""The families on level ground. Each draws a building, and returns its two ends."""

import numpy as np

from firl_sim.worlds.buildings.draft import Area, Draft, Place

_CEILING = 2.5
_PALLET = (1.2, 1.0)


def office(draft: Draft) -> tuple[Place, Place]:
    """Rooms with desks on both sides of a corridor. Some open only into the next room."""
    edges = np.cumsum([0, *draft.random.uniform(3.2, 4.6, draft.count(3, 4))]).tolist()
    half = draft.between(1.4, 2.0) / 2
    depth = half + draft.between(3.4, 4.6)
    draft.enclose(Area(0, -depth, edges[-1], depth), _CEILING)
    bays = range(len(edges) - 1)
    rooms = {
        (side, bay): Area(edges[bay], min(ys), edges[bay + 1], max(ys))
        for side, ys in ((-1, (-half, -depth)), (1, (half, depth)))
        for bay in bays
    }
    first, last = (list(rooms)[k] for k in draft.random.choice(len(rooms), 2, replace=False))
    ends = draft.place(rooms[first]), draft.place(rooms[last])
    for (side, bay), room in rooms.items():
        shut = draft.sealed and (side, bay) == last
        inner = bay > 0 and not shut and draft.chance(0.3)
        inner &= not (draft.sealed and (side, bay - 1) == last)
        front = draft.wall if inner or shut else draft.wall_with_door
        front((room.west, side * half), (room.east, side * half), _CEILING)
        if bay > 0:
            partition = draft.wall_with_door if inner else draft.wall
            partition((room.west, room.south), (room.west, room.north), _CEILING)
    for room in rooms.values():
        draft.scatter(room, 2, (0.9, 0.45), 1.8)
        for desk in filter(None, (draft.free_spot(room, (1.6, 0.8)) for _ in range(3))):
            draft.box(desk, 0.75, 0.71)
            for x in (desk.west, desk.east - 0.05):
                draft.box(desk._replace(west=x, east=x + 0.05), 0.71)
    return ends


def warehouse(draft: Draft) -> tuple[Place, Place]:
    """Aisles between long racks, of which some are shut by a stack of goods."""
    length = draft.between(16, 24)
    aisle = draft.between(1.6, 2.4)
    racks = draft.count(3, 4)
    hall = Area(0, 0, length, racks * (aisle + 1.0) + aisle)
    draft.enclose(hall, 4.0)
    ends = draft.place(hall._replace(east=3.0)), draft.place(hall._replace(west=length - 3.0))
    left_open = draft.count(0, racks)
    for row in range(racks + 1):
        south = row * (aisle + 1.0)
        if row < racks:
            draft.box(Area(3.5, south + aisle, length - 3.5, south + aisle + 1.0), 3.0)
        if row != left_open and draft.chance(0.6):
            x = draft.between(5, length - 6)
            draft.box(Area(x, south, x + 1.2, south + aisle), draft.between(0.6, 1.6))
    draft.scatter(hall, 5, _PALLET, 0.144)
    draft.scatter(hall, 3, _PALLET, 1.1)
    if draft.sealed:
        draft.cage(ends[1])
    return ends


def plant_room(draft: Draft) -> tuple[Place, Place]:
    """Machines, thin posts, ducts high and low, and pipes on the floor."""
    room = Area(0, 0, draft.between(12, 17), draft.between(5, 8))
    draft.enclose(room, 3.0)
    ends = draft.place(room._replace(east=2.6)), draft.place(room._replace(west=room.east - 2.6))
    draft.scatter(room, 5, (draft.between(1, 2.2), draft.between(0.8, 1.4)), 1.5)
    draft.scatter(room, 6, (0.04, 0.04), 2.5)
    draft.scatter(room, 2, (0.4, 3.0), 0.9, 0.55)
    draft.scatter(room, 2, (0.4, 3.0), 1.4, 1.0)
    for x in np.linspace(4, room.east - 4, draft.count(1, 3)).tolist():
        size = draft.between(0.04, 0.15)
        draft.box(room._replace(west=x, east=x + size), size)
    if draft.sealed:
        x = draft.between(5, room.east - 5)
        draft.box(room._replace(west=x, east=x + 0.4), 0.4)
    return ends


def yard(draft: Draft) -> tuple[Place, Place]:
    """Open ground with containers, a kerb, and a walled bay that is open towards one end."""
    length = draft.between(25, 45)
    ends = draft.place(Area(-1, -4, 1, 4)), draft.place(Area(length - 1, -4, length + 1, 4))
    mouth = draft.between(5, 9)
    back = mouth + draft.between(6, length - 15)
    south = -draft.between(4, 9)
    north = draft.between(4, 9)
    corners = [(mouth, south), (back, south), (back, north), (mouth, north)]
    for k in range(3):
        draft.wall(corners[k], corners[k + 1], 2.0)
    draft.scatter(Area(2, -14, length - 2, 14), 5, (6.1, 2.4), 2.6)
    draft.box(Area(length - 4.0, -14, length - 3.7, 14), draft.between(0.08, 0.16))
    if draft.sealed:
        draft.cage(ends[1])
    return ends
