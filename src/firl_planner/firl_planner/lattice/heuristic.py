"""The lattice search's heuristic: the cost to the goal from each cell, if turning were free.

It is a search over the plane, backward from the goal. A cell is open if the body may stand there
at any of the lattice's headings, so where this search finds no way, the lattice has none either.
A coarse search has cells of twice the size. It is far quicker, but proves nothing, and it
gives up on ground whose cost changes within such a cell.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, noalloc_kernel
from firl_planner.lattice.bucket_queue import EMPTY, BucketQueue, pop, push, room
from firl_planner.lattice.grid import Lattice, directions
from firl_planner.objective import PlanningProblem, level_prices, may_escape, motion_cost, sample_at
from firl_terrain.cost.layers import (
    HEIGHT,
    HIDDEN,
    SLOPE,
    STAIRS,
    STAIRS_REACH,
    SUPPORT,
    WALL_TOP,
    WALL_X,
    WALL_Y,
    FieldArrays,
    bilinear,
    locate,
    nearest,
)
from firl_terrain.cost.metric import TerrainSample, level_sample, sample_under
from firl_terrain.cost.stance import OPEN_STANCE

_ALONG_AXES = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
# A coarse cell's body moves aside for room where an edge is this near its flank, m.
_CROWDED = 0.1
_GENTLE = 0.7  # of `max_slope`: so much at the body's centre is taken to be allowed at its feet


class Thoroughness(NamedTuple):
    """Cells are settled until a route through them costs `ratio` of the best, plus `metres`."""

    ratio: float
    metres: float
    greed: float  # the weight of this search's own heuristic
    shift: float  # cells by which the body may move aside from a cell's centre
    smoothing: float  # the share of a cell's course that it takes from the next one


EXACT = Thoroughness(ratio=1.1, metres=2.0, greed=1.0, shift=0.0, smoothing=0.0)
COARSE = Thoroughness(ratio=1.0, metres=1.5, greed=1.1, shift=0.5, smoothing=0.6)


class _Cells(NamedTuple):
    costs: Array  # to the goal; infinite where the body cannot be
    settled: Array
    courses: Array  # (n, 2): x and y of the direction of travel
    parents: Array  # the next cell on the way
    rows: Array  # of `_step_lengths`, for the steps that lead on from each
    reverses: Array  # whether the slope there is better taken with the body turned round


class PlaneSearch:
    """From the cell of the node `goal` to that of `start`, unless that costs more than `limit`.

    `estimate` is the start's cost: infinite if it found no way, and over `limit` if it gave up.
    """

    def __init__(
        self,
        problem: PlanningProblem,
        lattice: Lattice,
        start: int,
        goal: int,
        how: Thoroughness = EXACT,
        limit: float = math.inf,
    ) -> None:
        self._lattice = lattice
        self._ends = start // lattice.headings, goal // lattice.headings
        paces = level_prices(problem, _ALONG_AXES)
        gait = tuple(_ALONG_AXES[paces.argmin(), :2].tolist())
        self.gait = math.atan2(gait[1], gait[0])
        self._least = float(paces.min()) * lattice.step
        count = lattice.rows * lattice.columns
        self.cells = _Cells(
            np.where(lattice.interior().ravel(), np.inf, -np.inf),
            np.zeros(count, bool),
            np.zeros((count, 2)),
            np.zeros(count, np.int64),
            np.zeros(count, np.uint8),
            np.zeros(count, bool),
        )
        steps = directions(lattice.border)
        queue = BucketQueue.holding(6 * count + len(steps), self._least / 4)
        graph = steps, _step_lengths(lattice.border)
        self._reached, self._front = _settle(
            problem, lattice, *graph, queue, self.cells, *self._ends, self._least, gait, how, limit
        )
        self.estimate = self._front if self._reached < 0 else float(self.cells.costs[self._reached])

    def estimates(self) -> Array:
        """For each cell. Those that were not settled get a lower bound."""
        rows, columns = np.ogrid[: self._lattice.rows, : self._lattice.columns]
        to_start, to_goal = (
            self._least * np.sqrt((rows - row) ** 2 + (columns - column) ** 2).ravel()
            for row, column in (divmod(end, self._lattice.columns) for end in self._ends)
        )
        bounds = np.maximum(self._front - to_start, to_goal)
        return np.where(self.cells.settled, self.cells.costs, bounds).astype(np.float32)

    def route(self) -> Array:
        """The cells from beside the start to the goal, once a way has been found."""
        cells = [self._reached]
        while cells[-1] != self._ends[1]:
            cells.append(self.cells.parents.item(cells[-1]))
        return np.array(cells)


@lru_cache
def _step_lengths(reach: int) -> Array:
    """[a, b] is what step b adds after step a, in cells; the last row is for no step before.

    Two steps that together make a knight's move are as long as that is.
    """
    steps = directions(reach)
    alone = np.linalg.norm(steps, axis=1)
    joined = np.linalg.norm(steps[:, None] + steps, axis=2)
    knight = np.isclose(joined, math.sqrt(5)) & np.isclose(alone[:, None] * alone, math.sqrt(2))
    return np.vstack([np.where(knight, joined - alone[:, None], alone), alone])


@inline_kernel
def _apart(lattice: Lattice, a: int, b: int) -> float:
    row_a, column_a = divmod(np.uint32(a), np.uint32(lattice.columns))
    row_b, column_b = divmod(np.uint32(b), np.uint32(lattice.columns))
    return math.sqrt((float(row_a) - row_b) ** 2 + (float(column_a) - column_b) ** 2)


@inline_kernel
def _is_against_wall(field: FieldArrays, x: float, y: float) -> bool:
    """Whether a wall is nearer to this point than the body's flank would be."""
    place = locate(field, x, y)
    rise = nearest(field.layers, place, WALL_TOP) - nearest(field.layers, place, HEIGHT)
    dx = field.origin_x + nearest(field.layers, place, WALL_X) - x
    dy = field.origin_y + nearest(field.layers, place, WALL_Y) - y
    body = field.parameters
    flank = min(body.half_width, body.half_length) + 0.5 * field.resolution
    return rise > body.step_height and dx * dx + dy * dy < flank * flank


@inline_kernel
def _is_open(problem: PlanningProblem, x: float, y: float) -> bool:
    """Whether the body can turn freely here. Asking its feet would mean far more memory to read."""
    field = problem.field
    place = locate(field, x, y)
    roomy = nearest(field.layers, place, SUPPORT) > problem.radius + _CROWDED
    gentle = nearest(field.layers, place, SLOPE) < _GENTLE * field.parameters.max_slope
    return roomy and gentle and nearest(field.layers, place, STAIRS) > STAIRS_REACH


@inline_kernel
def _is_delicate(field: FieldArrays, ground: TerrainSample, x: float, y: float) -> bool:
    """Stairs, a climb that unseen ground hides, or a one-way zone."""
    one_way = ground.zone.way_ahead != 0.0 or ground.zone.way_left != 0.0
    return (
        ground.stairs > 0.0 or one_way or nearest(field.layers, locate(field, x, y), HIDDEN) > 0.0
    )


@inline_kernel
def _roomiest(field: FieldArrays, x: float, y: float, dx: float, dy: float) -> tuple[float, float]:
    """The point that is furthest from any edge, up to (dx, dy) either way; or one with room."""
    most = -math.inf
    best = 0.0
    for share in (0.0, 0.5, -0.5, 1.0, -1.0):
        place = locate(field, x + share * dx, y + share * dy)
        support = bilinear(field.layers, place, SUPPORT) + place.beyond
        if support > most:
            most = support
            best = share
        if most > field.parameters.half_width + _CROWDED:
            break
    return x + best * dx, y + best * dy


@noalloc_kernel
def _best_stance(
    problem: PlanningProblem, lattice: Lattice, x: float, y: float, wish: float, hasty: bool
) -> tuple[TerrainSample, float]:
    """A site and yaw with nearly the spare margin, from the yaw `wish` on, or else about the most.

    It skips the headings that a margin shows to be no better, and if `hasty` all others at a wall.
    """
    turn = math.tau / lattice.headings
    first = lattice.yaw0 + turn * round((wish - lattice.yaw0) / turn)
    if hasty and _is_open(problem, x, y):
        ground = sample_under(problem.field, OPEN_STANCE, x, y, math.cos(first), math.sin(first))
        return ground, first
    best = sample_at(problem, x, y, first)
    if hasty and best.margin < 0.0 and _is_against_wall(problem.field, x, y):
        return best, first
    best_yaw = first
    k = 0
    ground = best
    yaw = first
    # The body is the same at both ends: only stairs tell a heading from its opposite.
    while best.margin < 0.75 * problem.spare:
        if ground.stairs > 0.0:
            opposite = sample_at(problem, x, y, yaw + math.pi)
            if opposite.margin > ground.margin:
                ground = opposite
                yaw = yaw + math.pi
        if ground.margin > best.margin:
            best = ground
            best_yaw = yaw
        wanted = 0.0 if best.margin < 0.0 else best.margin + 0.5 * problem.spare
        k += max(math.ceil((wanted - ground.margin) / (problem.radius * turn)), 1)
        if 2 * k >= lattice.headings or best.margin >= 0.75 * problem.spare:
            break
        yaw = first + k * turn
        ground = sample_at(problem, x, y, yaw)
    return best, best_yaw


@inline_kernel
def _pace(
    problem: PlanningProblem,
    lattice: Lattice,
    cells: _Cells,
    cell: int,
    gait: tuple[float, float],
    shift: float,
) -> float:
    """The cost of a metre along a cell's course. Stairs dictate how the body faces; a slope may.

    It is infinite where the body cannot be, and NaN where a coarse cell cannot tell.
    """
    x = lattice.x0 + cell % lattice.columns * lattice.step
    y = lattice.y0 + cell // lattice.columns * lattice.step
    east, north = cells.courses[cell, 0], cells.courses[cell, 1]
    gait_x, gait_y = gait
    if shift:
        aside = shift * lattice.step / (math.sqrt(east * east + north * north) + 1e-9)
        x, y = _roomiest(problem.field, x, y, -aside * north, aside * east)
    wish = math.atan2(north * gait_x - east * gait_y, east * gait_x + north * gait_y)
    ground, yaw = _best_stance(problem, lattice, x, y, wish, shift > 0.0)
    if shift and _is_delicate(problem.field, ground, x, y):
        return math.nan
    if ground.margin < 0.0 and not may_escape(problem, x, y):
        return math.inf
    if ground.stairs > 0.0:
        ahead = math.copysign(1.0, east * math.cos(yaw) + north * math.sin(yaw))
        return motion_cost(problem, ground, ahead, 0.0, 0.0)
    cost = motion_cost(problem, ground, gait_x, gait_y, 0.0)
    if ground.hazard_forward != ground.hazard_reverse:
        # The other way round, the body is where it was, and so is no better off than on the level.
        least = motion_cost(problem, level_sample(), -gait_x, -gait_y, 0.0)
        if least * (ground.scale if problem.balanced else 1.0) < cost:
            turned = sample_at(problem, x, y, yaw + math.pi)
            other = motion_cost(problem, turned, -gait_x, -gait_y, 0.0)
            cells.reverses[cell] = other < cost
            cost = min(cost, other)
    return cost


@noalloc_kernel
def _settle(
    problem: PlanningProblem,
    lattice: Lattice,
    steps: Array,
    lengths: Array,
    queue: BucketQueue,
    cells: _Cells,
    start: int,
    goal: int,
    least: float,
    gait: tuple[float, float],
    how: Thoroughness,
    limit: float,
) -> tuple[int, float]:
    """A* towards the start, carried on past it. `least` is the lowest cost of a cell's width.

    Returns the first cell beside the start, or -1; and the cost of a route through the next cell.
    """
    costs = cells.costs
    alone = len(steps)
    costs[goal] = 0.0
    cells.rows[goal] = alone
    bound = limit * how.greed
    reached = -1
    push(queue, goal, 0.0)
    while True:
        cell = pop(queue)
        if cell == EMPTY:
            return reached, math.inf
        if cells.settled[cell]:
            continue
        to_start = _apart(lattice, cell, start)
        front = costs[cell] + how.greed * least * to_start
        if front > bound or room(queue) < len(steps):  # with no room, a way is presumed
            return cell if reached < 0 and front <= bound else reached, front
        cells.settled[cell] = True
        pace = _pace(problem, lattice, cells, cell, gait, how.shift) * lattice.step
        if math.isnan(pace):
            return -1, math.inf
        if pace == math.inf:
            costs[cell] = math.inf
            continue
        if to_start < 1.5 and reached < 0:
            reached = cell
            bound = how.ratio * costs[cell] + how.metres * least / lattice.step
        row = cells.rows[cell]
        for d in range(len(steps)):
            other = cell + steps[d, 1] * lattice.columns + steps[d, 0]
            cost = costs[cell] + pace * lengths[row, d]
            if cost < costs[other] and not cells.settled[other]:
                costs[other] = cost
                cells.parents[other] = cell
                cells.rows[other] = d if lengths[row, d] == lengths[alone, d] else alone
                for axis in range(2):
                    kept = how.smoothing * cells.courses[cell, axis]
                    cells.courses[other, axis] = kept - steps[d, axis]
                push(queue, other, cost + how.greed * least * _apart(lattice, other, start))
