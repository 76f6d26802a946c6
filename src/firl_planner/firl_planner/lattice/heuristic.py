"""The lattice search's heuristic: the cost to the goal from each cell, if turning were free.

It is a search over the plane, backward from the goal. A cell is open if the body may stand there
at any of the lattice's headings, so where this search finds no way, the lattice has none either.
"""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_planner.lattice.bucket_queue import EMPTY, BucketQueue, pop, push, room
from firl_planner.lattice.grid import Lattice, directions
from firl_planner.objective import PlanningProblem, level_prices, may_escape, motion_cost, sample_at
from firl_terrain.cost.metric import TerrainSample

# Cells are settled until a route through them costs this ratio of the best, plus this many metres.
_DETOUR_RATIO = 1.1
_DETOUR_METRES = 2.0
_ALONG_AXES = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])


def cost_to_go(problem: PlanningProblem, lattice: Lattice, start: int, goal: int) -> Array | None:
    """An estimate for each cell, infinite where the body cannot be; None if there is no way."""
    paces = level_prices(problem, _ALONG_AXES)
    least = float(paces.min()) * lattice.step
    steps = directions(lattice.border)
    queue = BucketQueue.holding(6 * lattice.rows * lattice.columns + len(steps), least / 4)
    costs = np.where(lattice.interior().ravel(), np.inf, -np.inf)
    cells = start // lattice.headings, goal // lattice.headings
    best_gait = _ALONG_AXES[paces.argmin()]
    found = _settle(problem, lattice, steps, queue, costs, *cells, least, *best_gait[:2].tolist())
    return costs.astype(np.float32) if found else None


@inline_kernel
def _apart(lattice: Lattice, a: int, b: int) -> float:
    row_a, column_a = divmod(np.uint32(a), np.uint32(lattice.columns))
    row_b, column_b = divmod(np.uint32(b), np.uint32(lattice.columns))
    return math.sqrt((float(row_a) - row_b) ** 2 + (float(column_a) - column_b) ** 2)


@noalloc_kernel
def _best_stance(
    problem: PlanningProblem, lattice: Lattice, x: float, y: float, wish: float
) -> tuple[TerrainSample, float]:
    """A site and yaw with nearly the spare margin, from the yaw `wish` on, or else about the most.

    It skips the headings that a margin shows to be no better.
    """
    turn = math.tau / lattice.headings
    first = lattice.yaw0 + turn * round((wish - lattice.yaw0) / turn)
    best = sample_at(problem, x, y, first)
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


@noalloc_kernel
def _pace(
    problem: PlanningProblem,
    lattice: Lattice,
    cell: int,
    course: float,
    gait_x: float,
    gait_y: float,
) -> float:
    """The cost of a metre along `course`. Stairs dictate how the body faces, and a slope may."""
    x = lattice.x0 + cell % lattice.columns * lattice.step
    y = lattice.y0 + cell // lattice.columns * lattice.step
    ground, yaw = _best_stance(problem, lattice, x, y, course - math.atan2(gait_y, gait_x))
    if ground.margin < 0.0 and not may_escape(problem, x, y):
        return math.inf
    if ground.stairs > 0.0:
        return motion_cost(problem, ground, math.copysign(1.0, math.cos(course - yaw)), 0.0, 0.0)
    cost = motion_cost(problem, ground, gait_x, gait_y, 0.0)
    if ground.hazard_forward != ground.hazard_reverse:
        turned = sample_at(problem, x, y, yaw + math.pi)
        cost = min(cost, motion_cost(problem, turned, -gait_x, -gait_y, 0.0))
    return cost


@kernel
def _settle(
    problem: PlanningProblem,
    lattice: Lattice,
    steps: Array,
    queue: BucketQueue,
    costs: Array,
    start: int,
    goal: int,
    least: float,
    gait_x: float,
    gait_y: float,
) -> bool:
    """A* towards the start, carried on past it. `least` is the lowest cost of a cell's width."""
    settled = np.zeros(len(costs), np.bool_)
    courses = np.zeros(len(costs), np.float32)
    lengths = np.empty(len(steps))
    backward = np.empty(len(steps))
    for d in range(len(steps)):
        lengths[d] = lattice.step * math.hypot(steps[d, 0], steps[d, 1])
        backward[d] = math.atan2(-steps[d, 1], -steps[d, 0])
    costs[goal] = 0.0
    bound = math.inf
    reached = False
    front = math.inf
    push(queue, goal, 0.0)
    while True:
        cell = pop(queue)
        if cell == EMPTY:
            break
        if settled[cell]:
            continue
        to_start = _apart(lattice, cell, start)
        if costs[cell] + least * to_start > bound or room(queue) < len(steps):
            front = costs[cell] + least * to_start
            reached = True
            break
        settled[cell] = True
        pace = _pace(problem, lattice, cell, float(courses[cell]), gait_x, gait_y)
        if pace == math.inf:
            costs[cell] = math.inf
            continue
        if to_start < 1.5 and not reached:
            reached = True
            bound = _DETOUR_RATIO * costs[cell] + _DETOUR_METRES * least / lattice.step
        for d in range(len(steps)):
            other = cell + steps[d, 1] * lattice.columns + steps[d, 0]
            cost = costs[cell] + pace * lengths[d]
            if cost < costs[other] and not settled[other]:
                costs[other] = cost
                courses[other] = backward[d]
                push(queue, other, cost + least * _apart(lattice, other, start))
    for cell in range(len(costs)):
        if not settled[cell]:
            beyond = front - least * _apart(lattice, cell, start)
            costs[cell] = max(beyond, least * _apart(lattice, cell, goal))
    return reached
