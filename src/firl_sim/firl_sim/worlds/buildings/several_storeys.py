"""The families with stairs or ramps. Each draws a building, and returns its low and high end."""

import math

from firl_sim.worlds.buildings.draft import SLAB, Area, Draft, Place, Point

_WELL = 0.2  # m between the two flights of a storey
_RAIL = 0.02  # m from an edge to the middle of its rail


def stair_tower(draft: Draft) -> tuple[Place, Place]:
    """Two or three lobbies over each other, joined by U stairs with landings from 1.2 m."""
    storey = draft.between(2.6, 3.2)
    storeys = draft.count(2, 3)
    top = storeys * storey
    lobby = u_stairs(draft, storey, storeys, (3.5, 6), (0.1, 2.5))
    highest = top - storey
    ends = draft.place(lobby._replace(east=-0.8)), draft.place(lobby._replace(east=-0.8), highest)
    if draft.sealed:
        draft.wall((-0.5, lobby.south), (-0.5, lobby.north), top, highest)
    return ends


def u_stairs(draft: Draft, storey: float, storeys: int, depth: Point, sides: Point) -> Area:
    """Walled floors over each other, and their stairwell. Returns the floors' area.

    That reaches from the stairwell, and past each of its sides, by draws from these ranges.
    """
    top = storeys * storey
    flight = draft.draw_flight(storey / 2)
    width = flight.width
    span = 2 * width + _WELL
    landing = Area(flight.length, 0, flight.length + draft.between(1.2, 1.8), span).grown(0.001)
    lobby = Area(-draft.between(*depth), -draft.between(*sides), 0, span + draft.between(*sides))
    west, south, east, north = (
        lobby.west - 0.05,
        lobby.south - 0.05,
        landing.east + 0.05,
        lobby.north + 0.05,
    )
    outline = [(west, south), (0.05, south), (0.05, -0.1), (east, -0.1)]
    outline += [(east, span + 0.1), (0.05, span + 0.1), (0.05, north), (west, north)]
    for a, b in zip(outline, outline[1:] + outline[:1]):
        draft.wall(a, b, top)
    for k in range(storeys - 1):
        draft.stairs(flight, (0, width / 2), 0, k * storey)
        draft.slab(landing, (k + 0.5) * storey)
        draft.stairs(flight, (flight.length, span - width / 2), math.pi, (k + 0.5) * storey)
        draft.slab(lobby, (k + 1) * storey)
    highest = top - storey
    draft.rail((-_RAIL, -0.05), (-_RAIL, width + _WELL - 0.05), highest)
    return lobby


def dock(draft: Draft) -> tuple[Place, Place]:
    """A walled yard with a solid dock along one side, and a ramp or a flight at its end."""
    height = draft.between(0.9, 1.3)
    run = height / math.tan(math.radians(draft.between(7, 14)))
    platform = Area(draft.between(6, 9), 0, 12.5, draft.between(6, 11))
    yard = Area(0, 0, platform.east, platform.north + run + 3.0)
    draft.enclose(yard, 3.5)
    draft.box(platform, height)
    apron = yard._replace(east=platform.west, north=platform.north)
    ends = draft.place(apron), draft.place(platform, height)
    x = draft.between(platform.west + 1.2, platform.east - 1.2)
    flight = draft.draw_flight(height)
    if not draft.sealed and draft.chance(0.5):
        foot = x, platform.north + run
        draft.add(
            "ramp", foot, -math.pi / 2, length=run, width=draft.between(1.5, 2.4), rise=height
        )
    elif not draft.sealed:
        draft.stairs(flight, (x, platform.north + flight.length), -math.pi / 2)
    draft.scatter(apron, 2, (3.0, 1.8), 2.0)
    draft.scatter(platform._replace(north=platform.north - 2), 2, (1.2, 1.0), height + 1, height)
    return ends


def mezzanine(draft: Draft) -> tuple[Place, Place]:
    """A railed deck on posts over one end of a hall, with a straight or an L-shaped stair."""
    height = draft.between(2.0, 2.9)
    turns = draft.chance(0.5)
    flight = draft.draw_flight(height / 2 if turns else height)
    edge = draft.between(5, 8)
    breadth = max(draft.between(7, 9), turns * (flight.length + 5.0))
    hall = Area(0, 0, edge + flight.length + draft.between(3, 5), breadth)
    deck = hall._replace(east=edge)
    draft.enclose(hall, height + 2.5)
    draft.slab(deck, height)
    y = draft.between(1.0, 1.6 if turns else breadth - 1.0)
    half = 0.0 if draft.sealed else flight.width / 2
    draft.rail((edge - _RAIL, 0), (edge - _RAIL, y - half), height)
    draft.rail((edge - _RAIL, y + half), (edge - _RAIL, breadth), height)
    for post in (0.1, breadth / 2, breadth - 0.2):
        draft.box(Area(edge - 0.1, post, edge, post + 0.1), height - SLAB)
    x = edge + flight.length
    if not draft.sealed:
        draft.stairs(flight, (x, y), math.pi, turns * height / 2)
    if not draft.sealed and turns:
        side = max(draft.between(1.2, 1.7), flight.width)
        landing = Area(x, y - side / 2, x + side, y + side / 2)
        draft.slab(landing, height / 2)
        draft.rail((landing.west, landing.south), (landing.east, landing.south), height / 2)
        draft.rail((landing.east, landing.south), (landing.east, landing.north), height / 2)
        draft.stairs(flight, (x + side / 2, landing.north + flight.length), -math.pi / 2)
    ends = draft.place(deck), draft.place(deck, height)
    draft.scatter(deck, 3, (1.2, 1.0), 1.1)
    draft.scatter(deck, 2, (1.2, 0.6), height + 1.2, height)
    return ends


def catwalk(draft: Draft) -> tuple[Place, Place]:
    """A flight to a railed walkway that turns a corner, and ends on a platform, in a hall."""
    height = draft.between(1.3, 2.6)
    flight = draft.draw_flight(height)
    half = flight.width / 2
    corner = draft.between(4, 7)  # the walkway runs from the origin to here along x, then along y
    end = draft.between(4, 6)
    turn = Area(corner, 0, corner, 0).grown(max(draft.between(0.65, 0.9), half))
    platform = Area(corner - 1.1, end, corner + 1.1, end + 2.2)
    hall = Area(-flight.length - 3.5, -2.5, corner + 2.5, end + 3.5)
    draft.enclose(hall, height + 2.5)
    draft.stairs(flight, (-flight.length, 0), 0)
    gap = 1.2 * draft.sealed
    draft.slab(Area(0, -half, turn.west, half), height)
    draft.slab(Area(corner - half, turn.north, corner + half, end - gap), height)
    for area in (turn, platform):
        draft.slab(area, height)
        draft.box(Area(corner, area.north - 0.2, corner + 0.1, area.north - 0.1), height - SLAB)
    west, south, east, north = turn.grown(_RAIL)
    half += _RAIL
    outline = [(0, half), (west, half), (west, north), (corner - half, north), (corner - half, end)]
    outline += [(platform.west, end), (platform.west, platform.north)]
    outline += [(platform.east, platform.north), (platform.east, end), (corner + half, end)]
    outline += [(corner + half, north), (east, north), (east, south), (west, south)]
    outline += [(west, -half), (0, -half)]
    for k in range(len(outline) - 1):
        draft.rail(outline[k], outline[k + 1], height)
    ends = draft.place(hall._replace(south=1.0, east=0.0)), draft.place(platform, height)
    draft.scatter(hall._replace(south=1.0), 3, (1.5, 1.0), 1.0)
    return ends
