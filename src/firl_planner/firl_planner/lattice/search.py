"""Weighted A* over the lattice, with no graph: a node meets the map only when it is expanded.

The move that leads to a node is also checked only then, for the whole footprint and between its
ends. If it is blocked, the node goes back in the queue with its best parent that is not.
"""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_planner.lattice.bucket_queue import EMPTY, BucketQueue, bucket_of, drain, pop, push, room
from firl_planner.lattice.grid import Lattice, node_pose
from firl_planner.lattice.turning import FREE_TURNING, Turning, with_turning
from firl_planner.objective import (
    PlanningProblem,
    clearance_penalty,
    is_start_violation,
    level_prices,
    motion_cost,
    sample_at,
)
from firl_terrain.cost.metric import TerrainSample

# With this margin at every pose that is checked, the margin between them is not negative, m.
GUARD = 0.01
FOUND, EXHAUSTED, PAUSED, FULL = range(4)
NO_GOAL = -1
# Where margins have proved not to be distances, a move is checked at least this often, m.
_FINE_STRIDE = 0.005
_PUSHES_PER_NODE = 16
_FROM_START = 255
_CLOSED = 1
_BLOCKED = -np.inf


class _State(NamedTuple):
    costs: Array  # from the start, by node
    moves: Array  # the move that led to each node
    margins: Array  # of expanded nodes: _CLOSED plus whole centimetres. 0 until then
    estimates: Array  # to the goal, by cell
    turning: Turning
    suspect: Array  # by cell: whether moves into it are checked at every `_FINE_STRIDE`
    offsets: Array  # (headings, m)
    level: Array  # (headings, m): the moves' costs on level ground
    hopeful: Array  # scratch space for m moves
    start: tuple[float, float, float]
    guard: float


class Search:
    """From a pose anywhere on the lattice's area to the node `goal`, a number of steps at a time.

    With no `estimates` it is Dijkstra's search; with NO_GOAL it sweeps the whole lattice.
    Every pose keeps the margin `guard`, or the goal's if that is less. It enters no node that is
    `barred`, a mask or a list, and checks moves finely into the cells of the mask `suspect`.
    """

    def __init__(
        self,
        problem: PlanningProblem,
        lattice: Lattice,
        start: Array,
        goal: int,
        estimates: Array | None = None,
        max_expansions: int | None = None,
        guard: float = GUARD,
        barred: Array | None = None,
        suspect: Array | None = None,
        turning: Turning = FREE_TURNING,
    ) -> None:
        self._problem = problem
        self._lattice = lattice
        self._goal = goal
        level = level_prices(problem, lattice.twists.reshape(-1, 3)).reshape(lattice.headings, -1)
        cells = np.where(lattice.interior().ravel(), np.inf, _BLOCKED).astype(np.float32)
        # With no estimates, buckets as wide as the cheapest move still give the exact order.
        width = float(level.min()) * (0.999 if estimates is None else 0.25)
        self._guided = estimates is not None
        if estimates is None:
            estimates = np.zeros_like(cells)
        cells[np.isinf(estimates)] = _BLOCKED
        at_goal = guard if goal == NO_GOAL else sample_at(problem, *node_pose(lattice, goal)).margin
        self.guard = min(guard, at_goal)
        self._state = _State(
            np.repeat(cells, lattice.headings),
            np.zeros(lattice.size, np.uint8),
            np.zeros(lattice.size, np.uint8),
            estimates,
            turning,
            np.zeros(len(cells), bool) if suspect is None else suspect,
            lattice.offsets().astype(np.int32),
            level.astype(np.float32),
            np.zeros(len(lattice.moves), np.uint8),
            tuple(start.tolist()),
            self.guard,
        )
        if barred is not None:
            self._state.costs[barred] = _BLOCKED
        nodes = min(lattice.size, max_expansions or lattice.size)
        self._queue = BucketQueue.holding(_PUSHES_PER_NODE * nodes + 1000, width)
        self._weight = math.nan
        self._seeds = _seed(problem, lattice, self._state, lattice.nearest(start))
        self.expansions = 0

    @property
    def costs(self) -> Array:
        """The cost from the start to each node that has been expanded."""
        return self._state.costs

    @property
    def expanded(self) -> Array:
        """Whether each node has been reached by a clear move, and expanded."""
        return np.asarray(self._state.margins > 0)

    def run(self, expansions: int, weight: float = 1.0) -> int:
        """Go on, with the estimates times `weight`. Returns FOUND, EXHAUSTED, PAUSED or FULL."""
        weight = weight if self._guided else 0.0
        if weight != self._weight:
            waiting = np.concatenate([self._seeds, drain(self._queue)])
            _requeue(self._lattice, self._state, self._queue, waiting, weight)
            self._weight = weight
        outcome, done = _expand(
            self._problem, self._lattice, self._state, self._queue, self._goal, weight, expansions
        )
        self.expansions += done
        return outcome

    def path(self) -> Array:
        """The poses from the start to the goal, once it has been found."""
        poses = _trace(self._lattice, self._state.moves, self._state.offsets, self._goal)
        return np.concatenate([[self._state.start], poses[::-1]])


@kernel
def _trace(lattice: Lattice, moves: Array, offsets: Array, goal: int) -> Array:
    """The poses from the goal back to the node that the start leads to."""
    count = 1
    node = goal
    while moves[node] != _FROM_START:
        node = _parent(lattice, offsets, node, int(np.int64(moves[node])))[0]
        count += 1
    poses = np.empty((count, 3))
    node = goal
    for i in range(count):
        poses[i, 0], poses[i, 1], poses[i, 2] = node_pose(lattice, node)
        if i + 1 < count:
            node = _parent(lattice, offsets, node, int(np.int64(moves[node])))[0]
    return poses


@inline_kernel
def _parent(lattice: Lattice, offsets: Array, node: int, move: int) -> tuple[int, int]:
    """The node from which a move leads to this one, and its heading."""
    k = (node - lattice.moves[move, 2]) % lattice.headings
    return node - offsets[k, move], k


@inline_kernel
def _to_go(lattice: Lattice, state: _State, node: int) -> float:
    cell, k = divmod(np.uint32(node), np.uint32(lattice.headings))
    return with_turning(state.turning, state.estimates[cell], int(np.int64(cell)), int(np.int64(k)))


@inline_kernel
def _stride(margin: float, guard: float) -> float:
    """How far the body may move, unchecked. A map's margins are only roughly distances."""
    return 0.8 * max(margin - guard, 0.0) + 2.0 * GUARD


@noalloc_kernel
def _is_clear(
    problem: PlanningProblem,
    guard: float,
    pose: tuple[float, float, float],
    twist: tuple[float, float, float],
    first_margin: float,
    last_margin: float,
    longest: float,
) -> bool:
    """Whether a move is clear between its ends.

    It advances by what each margin vouches for, and at most by `longest`.
    """
    vx, vy, wz = twist
    length = math.sqrt(vx * vx + vy * vy) + problem.radius * abs(wz)
    done = min(_stride(first_margin, guard), longest)
    while done < length - min(_stride(last_margin, guard) - GUARD, longest):
        fraction = done / length
        x, y, yaw = se2.advance(
            pose[0], pose[1], pose[2], fraction * vx, fraction * vy, fraction * wz
        )
        here = sample_at(problem, x, y, yaw).margin
        if here < guard and not is_start_violation(problem, x, y, yaw):
            return False
        done += min(_stride(here, guard), longest)
    return True


@kernel
def _seed(problem: PlanningProblem, lattice: Lattice, state: _State, nearest: int) -> Array:
    """Join the start to the nodes round it, each by one twist."""
    seeds = np.empty(27, np.int32)
    count = 0
    x0, y0, yaw0 = state.start
    ground = sample_at(problem, x0, y0, yaw0)
    for i in range(27):
        cell = nearest // lattice.headings + (i // 9 - 1) * lattice.columns + i // 3 % 3 - 1
        node = cell * lattice.headings + (nearest + i % 3 - 1) % lattice.headings
        x, y, yaw = node_pose(lattice, node)
        twist = se2.twist_between(x0, y0, yaw0, x, y, yaw)
        longest = _FINE_STRIDE if state.suspect[cell] else math.inf
        clear = _is_clear(problem, state.guard, state.start, twist, 0.0, 0.0, longest)
        if clear and state.costs[node] > 0:
            state.costs[node] = motion_cost(problem, ground, twist[0], twist[1], twist[2])
            state.moves[node] = _FROM_START
            seeds[count] = node
            count += 1
    return seeds[:count]


@kernel
def _requeue(
    lattice: Lattice, state: _State, queue: BucketQueue, nodes: Array, weight: float
) -> None:
    queued = np.zeros(len(state.costs), np.bool_)
    for node in nodes:
        if not (state.margins[node] or queued[node]) and math.isfinite(state.costs[node]):
            queued[node] = True
            number = int(np.int64(node))
            push(queue, number, state.costs[node] + weight * _to_go(lattice, state, number))


@inline_kernel
def _arrives(
    problem: PlanningProblem, lattice: Lattice, state: _State, node: int, move: int, m: float
) -> bool:
    """Whether the move into a node, whose margin is `m`, is clear."""
    parent, k = _parent(lattice, state.offsets, node, move)
    twist = lattice.twists[k, move, 0], lattice.twists[k, move, 1], lattice.twists[k, move, 2]
    first_margin = 0.01 * (state.margins[parent] - _CLOSED)
    longest = _FINE_STRIDE if state.suspect[node // lattice.headings] else math.inf
    pose = node_pose(lattice, parent)
    return _is_clear(problem, state.guard, pose, twist, first_margin, m, longest)


@noalloc_kernel
def _adopt(problem: PlanningProblem, lattice: Lattice, state: _State, node: int, m: float) -> None:
    """Give a node its cheapest expanded parent whose move is clear, if it has one."""
    state.costs[node] = math.inf
    for move in range(len(lattice.moves)):
        parent, k = _parent(lattice, state.offsets, node, move)
        if state.margins[parent] and state.costs[parent] + state.level[k, move] < state.costs[node]:
            x, y, yaw = node_pose(lattice, parent)
            ground = sample_at(problem, x, y, yaw)
            twists = lattice.twists
            step = motion_cost(
                problem, ground, twists[k, move, 0], twists[k, move, 1], twists[k, move, 2]
            )
            cost = state.costs[parent] + step
            if cost < state.costs[node] and _arrives(problem, lattice, state, node, move, m):
                state.costs[node] = cost
                state.moves[node] = move


@inline_kernel
def _relax(
    problem: PlanningProblem,
    lattice: Lattice,
    state: _State,
    queue: BucketQueue,
    node: int,
    ground: TerrainSample,
    weight: float,
) -> None:
    """Offer a node as parent to its neighbours. Only hopeful moves meet the terrain's metric."""
    k = np.uint32(node) % np.uint32(lattice.headings)
    costs = state.costs
    offsets = state.offsets[k]
    level = state.level[k]
    twists = lattice.twists[k]
    scale = np.float32(
        clearance_penalty(problem, ground.margin) * (ground.scale if problem.balanced else 1.0)
    )
    here = costs[node]
    hopeful = state.hopeful
    count = 0
    for move in range(len(offsets)):
        hopeful[np.uint64(count)] = move
        count += here + scale * level[move] < costs[np.uint64(node + offsets[move])]
    for i in range(count):
        move = hopeful[i]
        other = np.uint64(node + offsets[move])  # spares numba's tests for a negative index
        if state.margins[other]:
            continue
        old = costs[other]
        cost = here + scale * level[move]
        if not ground.plain:
            cost = here + motion_cost(
                problem, ground, twists[move, 0], twists[move, 1], twists[move, 2]
            )
        if cost < old:
            costs[other] = cost
            state.moves[other] = move
            to_go = weight * _to_go(lattice, state, int(np.int64(other))) if weight else 0.0
            if old == np.inf or bucket_of(queue, cost + to_go) != bucket_of(queue, old + to_go):
                push(queue, int(np.int64(other)), cost + to_go)


@noalloc_kernel
def _expand(
    problem: PlanningProblem,
    lattice: Lattice,
    state: _State,
    queue: BucketQueue,
    goal: int,
    weight: float,
    budget: int,
) -> tuple[int, int]:
    costs = state.costs
    margins = state.margins
    done = 0
    while done < budget:
        if room(queue) < len(lattice.moves):
            return FULL, done
        node = pop(queue)
        if node == EMPTY:
            return EXHAUSTED, done
        if margins[node] or not math.isfinite(costs[node]):
            continue
        done += 1
        x, y, yaw = node_pose(lattice, node)
        ground = sample_at(problem, x, y, yaw)
        if ground.margin < state.guard and not is_start_violation(problem, x, y, yaw):
            costs[node] = _BLOCKED
            continue
        move = int(np.int64(state.moves[node]))
        if move != _FROM_START and not _arrives(problem, lattice, state, node, move, ground.margin):
            _adopt(problem, lattice, state, node, ground.margin)
            if costs[node] < math.inf:
                push(queue, node, costs[node] + weight * _to_go(lattice, state, node))
            continue
        margins[node] = _CLOSED + int(100.0 * max(ground.margin, 0.0))
        if node == goal:
            return FOUND, done
        _relax(problem, lattice, state, queue, node, ground, weight)
    return PAUSED, done
