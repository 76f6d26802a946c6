"""A* over the remembered surfaces, and over unknown ground as if it were level and open.

Only known ground changes the level, so a goal on another storey may have no route yet. The search
then ends at the best place to look for one: the edge of what is known, or a flight or ramp that
the robot has not been on. From afar, the way onto open treads can look shut, so the ground before
such a flight is a place to look too. Each place is looked at once. Costs are in metres of open,
level ground.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_site.pricing import Caution, hazard_of
from firl_site.tiles import (
    BLOCKED,
    CELL,
    NONE,
    OPEN,
    SAME_STOREY,
    Tiles,
    locate,
    slot_near,
)
from firl_site.zone_cells import ZoneCells, zone_pace

MAX_NODES = 1_500_000
_MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
_UNKNOWN_PACE = 1.3  # and the heuristic's weight, so that open ground is crossed in a line
_UNLIKELY_PACE = 4.0  # of sunken ground, an old obstacle's place, or the air just over a floor
_LOW_STOREY = 1.9  # m
_STEP = 0.3  # m of height between neighbours, past which each metre costs `_JUMP_COST`
_JUMP_COST = 30.0
_MOST_SLOTS = 64
_FAVOUR = 0.88  # the share of its cost that the last route pays
_LAYER = 1.5  # m; unknown ground is searched once in each layer of this height
# Unknown ground this deep may hide stairs, m. On another storey, a route crosses no more than this.
_FRONTIER = 1.2
_LONGEST_GAP = 3.0
_CLIMB_WORTH = 40.0  # of each metre by which a place to look is nearer to the goal's level
_DEAREST_CLIMB = 0.6  # failures in a metre of height
_SUNKEN_DEPTH = 0.4  # m that sunken ground is taken to lead down
_BESIDE_FLIGHT = 4.0  # more for the floor round a flight, which shows less than its steps do
_VIEWPOINT = 0.7  # m from the edge of known ground, within which what lies beyond is in view
_BEHIND_BLOCK = 7  # cells, within which a flight is worth a closer look
_SAME_LOOKOUT = 3.0  # m from the last one, within which a place to look is this much cheaper


class Query(NamedTuple):
    """Cells are counted from the robot's, which is `origin`. Boxes are (low, high) cells."""

    origin: Array
    start: Array  # (2,)
    start_level: float
    goal: Array  # (2,)
    goal_level: float
    tolerance: float  # m round `goal_level`
    box: Array  # that the search stays in
    lookout_box: Array  # that places to look lie in
    doubt_before: int  # obstacles whose last sighting was earlier may have gone
    barred: Array  # (n, 3) cells and levels
    last_route: Array  # (n, 3) the same
    trail: Array  # (n, 3) the same, where the robot has stood on its way to this goal
    zones: ZoneCells
    caution: Caution
    speed: float  # of the body, m/s
    climb_weight: float = 0.0  # what the heuristic expects of each metre to the goal's level
    max_nodes: int = MAX_NODES


class _Node(NamedTuple):
    i: int
    j: int
    level: float
    cost: float
    unseen: float  # m since the last known ground
    parent: int


class _Ground(NamedTuple):
    layer: int  # a slot, or for unknown ground a larger number; NONE if it is blocked
    level: float
    pace: float
    sunken: bool
    untried: bool  # inclined, and never visited


@kernel
def search(tiles: Tiles, query: Query) -> tuple[Array, bool, int]:
    """The route's (n, 3) cells and levels, whether it ends at the goal, and the nodes made.

    It has no rows if there is neither a way nor a place to look.
    """
    barred = _levels_by_cell(query.barred)
    favoured = _levels_by_cell(query.last_route)
    nodes = [_Node(query.start[0], query.start[1], query.start_level, 0.0, 0.0, NONE)]
    costs = {0: 0.0}  # by cell and layer; negative once it is expanded
    queue = [(0.0, 0, 0)]
    lookout = NONE
    lookout_cost = math.inf
    while queue and len(nodes) < query.max_nodes:
        _, number, key = heapq.heappop(queue)
        if costs[key] < 0.0:
            continue
        costs[key] = -1.0
        node = nodes[number]
        on_storey = abs(node.level - query.goal_level) <= query.tolerance
        if on_storey and node.i == query.goal[0] and node.j == query.goal[1]:
            return _trace(nodes, number), True, len(nodes)
        here = _ground(tiles, query, node.i, node.j, node.level)
        if here.untried or not on_storey:
            cost = _lookout_cost(query, node, here.sunken)
            promising = cost < lookout_cost and (
                here.untried or node.unseen >= _FRONTIER or _faces_shut_flight(tiles, query, node)
            )
            if promising and not _was_looked_at(nodes, number, query.trail):
                lookout = number
                lookout_cost = cost
        if node.unseen > _LONGEST_GAP and not on_storey:
            continue
        open_sides = 0
        for move in range(8):
            i = node.i + _MOVES[move][0]
            j = node.j + _MOVES[move][1]
            between = 1 << move % 4 | 1 << (move + 1) % 4
            if not _is_in(query.box, i, j) or (move >= 4 and not open_sides & between):
                continue
            there = _ground(tiles, query, i, j, node.level)
            if there.layer == NONE or _is_marked(barred, i, j, there.level):
                continue
            length = CELL if move < 4 else CELL * math.sqrt(2.0)
            pace = there.pace * (_FAVOUR if _is_marked(favoured, i, j, there.level) else 1.0)
            if len(query.zones.keys):
                east = _MOVES[move][0] * CELL / length
                north = _MOVES[move][1] * CELL / length
                x = query.origin[0] + i
                y = query.origin[1] + j
                pace *= zone_pace(query.zones, x, y, there.level, east, north, query.speed)[0]
                if pace == math.inf:
                    continue
            open_sides |= 1 << move
            jump = max(abs(there.level - node.level) - _STEP, 0.0)
            cost = node.cost + pace * length + _JUMP_COST * jump
            key = _cell_key(i, j) << 8 | there.layer
            if key in costs and costs[key] <= cost:
                continue
            costs[key] = cost
            unseen = 0.0 if there.layer < _MOST_SLOTS else node.unseen + length
            nodes.append(_Node(i, j, there.level, cost, unseen, number))
            estimate = cost + _UNKNOWN_PACE * _apart(query.goal, i, j)
            estimate += query.climb_weight * max(
                abs(there.level - query.goal_level) - query.tolerance, 0.0
            )
            heapq.heappush(queue, (estimate, len(nodes) - 1, key))
    return _trace(nodes, lookout), False, len(nodes)


@inline_kernel
def _ground(tiles: Tiles, query: Query, i: int, j: int, level: float) -> _Ground:
    """What feet at `level` meet in a cell."""
    tile, index = locate(tiles, query.origin[0] + i, query.origin[1] + j)
    slot = slot_near(tiles, tile, index, level)
    layer = _MOST_SLOTS + round((level - query.start_level) / _LAYER) % 128
    if slot == NONE:
        over = slot_near(tiles, tile, index, level - _LOW_STOREY + SAME_STOREY) != NONE
        return _Ground(layer, level, _UNLIKELY_PACE if over else _UNKNOWN_PACE, False, False)
    surface = tiles.surfaces[tile, index, slot]
    if surface.kind == OPEN:
        untried = surface.inclined and not surface.visited
        pace = 0.1 * (surface.pace + query.caution.wariness * surface.wary_pace)
        hazard = hazard_of(surface.hazard_up, surface.hazard_down, surface.level - level)
        pace += query.caution.failure_price * query.speed * hazard
        return _Ground(slot, np.float64(surface.level), pace, False, untried)
    if surface.kind == BLOCKED and surface.seen >= query.doubt_before:
        layer = NONE
    return _Ground(layer, level, _UNLIKELY_PACE, surface.kind != BLOCKED, False)


@noalloc_kernel
def _faces_shut_flight(tiles: Tiles, query: Query, node: _Node) -> bool:
    """Whether, in some direction from known ground, a block has an untried flight behind it."""
    if node.unseen > 0.0:
        return False
    for east, north in _MOVES:
        if _ground(tiles, query, node.i + east, node.j + north, node.level).layer != NONE:
            continue
        for k in range(2, _BEHIND_BLOCK + 1):
            if _ground(tiles, query, node.i + k * east, node.j + k * north, node.level).untried:
                return True
    return False


@inline_kernel
def _lookout_cost(query: Query, node: _Node, sunken: bool) -> float:
    if not _is_in(query.lookout_box, node.i, node.j):
        return math.inf
    cost = node.cost + _apart(query.goal, node.i, node.j)
    if math.isfinite(query.tolerance):
        # Any other way to that level is a climb too, so caution must not shun the one in view.
        worth = _CLIMB_WORTH + query.caution.failure_price * query.speed * _DEAREST_CLIMB
        cost += worth * abs(node.level - _SUNKEN_DEPTH * sunken - query.goal_level)
    if node.unseen == 0.0 and abs(node.level - query.start_level) < _STEP:
        cost += _BESIDE_FLIGHT
    last = query.last_route
    if len(last) and CELL * math.hypot(last[-1, 0] - node.i, last[-1, 1] - node.j) < _SAME_LOOKOUT:
        cost -= _SAME_LOOKOUT
    return cost


@kernel
def _was_looked_at(nodes: list[_Node], number: int, trail: Array) -> bool:
    """Whether the robot has stood where the way to a node leaves known ground."""
    node = nodes[number]
    while node.unseen > 0.0:
        node = nodes[node.parent]
    for k in range(len(trail)):
        apart = CELL * math.hypot(trail[k, 0] - node.i, trail[k, 1] - node.j)
        if apart < _VIEWPOINT and abs(trail[k, 2] - node.level) < SAME_STOREY:
            return True
    return False


@inline_kernel
def _apart(cell: Array, i: int, j: int) -> float:
    """Metres by moves along the axes and diagonals, and a little more off the straight line."""
    along = abs(cell[0] - i)
    across = abs(cell[1] - j)
    octile = max(along, across) + (math.sqrt(2.0) - 1.0) * min(along, across)
    return float(CELL * (octile + 0.02 * math.sqrt(along * along + across * across)))


@inline_kernel
def _is_in(box: Array, i: int, j: int) -> bool:
    return bool(box[0, 0] <= i <= box[1, 0] and box[0, 1] <= j <= box[1, 1])


@inline_kernel
def _cell_key(i: int, j: int) -> int:
    """Positive and distinct, within 2¹⁹ cells of the origin."""
    return (i + (1 << 19)) << 20 | j + (1 << 19)


@kernel
def _levels_by_cell(rows: Array) -> dict[int, float]:
    levels = {0: 0.0}
    for k in range(len(rows)):
        levels[_cell_key(int(rows[k, 0]), int(rows[k, 1]))] = rows[k, 2]
    return levels


@kernel
def _is_marked(levels: dict[int, float], i: int, j: int, level: float) -> bool:
    key = _cell_key(i, j)
    return len(levels) > 1 and key in levels and abs(levels[key] - level) < SAME_STOREY


@kernel
def _trace(nodes: list[_Node], last: int) -> Array:
    chain = []
    while last != NONE:
        chain.append(last)
        last = nodes[last].parent
    rows = np.empty((len(chain), 3))
    for k in range(len(chain)):
        node = nodes[chain[-1 - k]]
        rows[k, 0] = node.i
        rows[k, 1] = node.j
        rows[k, 2] = node.level
    return rows
