"""A regular lattice over SE(2). Its edges are one small table of moves, the same at every cell."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel


class Lattice(NamedTuple):
    """Node (row * columns + column) * headings + k is the pose

        (x0 + column * step, y0 + row * step, yaw0 + 2π k / headings).

    `moves` (m, 3) are changes of column, row and k, and `twists` (headings, m, 3) the constant
    body twists that make them. The outer `border` cells are never entered, so no move leaves.
    """

    x0: float
    y0: float
    yaw0: float
    step: float
    columns: int
    rows: int
    headings: int
    border: int
    moves: Array
    twists: Array

    @classmethod
    def covering(
        cls, anchor: Array, low: Array, high: Array, step: float, headings: int, reach: int
    ) -> "Lattice":
        """The lattice between the corners `low` and `high`, with a node at the pose `anchor`.

        A move goes up to `reach` cells: 2 gives 50 neighbours, and 3 the paper's 98.
        """
        before = np.floor((anchor[:2] - low) / step + 1e-6).astype(int) + reach
        after = np.floor((high - anchor[:2]) / step + 1e-6).astype(int) + reach
        x0, y0 = (anchor[:2] - before * step).tolist()
        columns, rows = (before + after + 1).tolist()
        yaw0 = float(anchor[2])
        moves = _moves(reach)
        twists = _twists(yaw0, step, headings, reach)
        return cls(x0, y0, yaw0, step, columns, rows, headings, reach, moves, twists)

    @property
    def size(self) -> int:
        """The number of nodes, with the border's."""
        return self.rows * self.columns * self.headings

    def interior(self) -> Array:
        """Whether each of the (rows, columns) cells may be entered."""
        inner = np.zeros((self.rows, self.columns), bool)
        inner[self.border : -self.border, self.border : -self.border] = True
        return inner

    def centres(self) -> Array:
        """The x and y of every cell, as (rows, columns, 2)."""
        return self.centres_of(np.arange(self.rows * self.columns).reshape(self.rows, -1))

    def centres_of(self, cells: Array) -> Array:
        """The x and y (..., 2) of cells, which are given by their numbers."""
        rows, columns = np.divmod(cells, self.columns)
        return np.asarray(np.stack([columns, rows], axis=-1) * self.step + [self.x0, self.y0])

    def offsets(self) -> Array:
        """What each move adds to a node's number, as (headings, m)."""
        k = np.arange(self.headings)[:, None]
        column, row, turn = self.moves.T
        cells = row * self.columns + column
        return np.asarray(cells * self.headings + (k + turn) % self.headings - k)

    def nearest(self, pose: Array) -> int:
        """The node nearest to a pose that the lattice covers."""
        column = round((pose[0] - self.x0) / self.step)
        row = round((pose[1] - self.y0) / self.step)
        k = round((pose[2] - self.yaw0) / math.tau * self.headings) % self.headings
        return int((row * self.columns + column) * self.headings + k)


@inline_kernel
def node_pose(lattice: Lattice, node: int) -> tuple[float, float, float]:
    """The pose of a node."""
    cell, k = divmod(np.uint32(node), np.uint32(lattice.headings))
    row, column = divmod(cell, np.uint32(lattice.columns))
    yaw = se2.wrap_angle(lattice.yaw0 + math.tau * k / lattice.headings)
    return lattice.x0 + column * lattice.step, lattice.y0 + row * lattice.step, yaw


@lru_cache
def directions(reach: int) -> Array:
    """The shortest step of up to `reach` cells in each direction, as (d, 2) columns and rows."""
    span = range(-reach, reach + 1)
    return np.array([(i, j) for j in span for i in span if math.gcd(i, j) == 1])


@lru_cache
def _moves(reach: int) -> Array:
    steps = [(i, j, turn) for i, j in directions(reach) for turn in (-1, 0, 1)]
    return np.array([*steps, (0, 0, -1), (0, 0, 1)])


@lru_cache(maxsize=8)
def _twists(yaw0: float, step: float, headings: int, reach: int) -> Array:
    starts = np.zeros((headings, 1, 3))
    starts[:, 0, 2] = yaw0 + math.tau * np.arange(headings) / headings
    ends = starts + _moves(reach) * [step, step, math.tau / headings]
    return se2.log(se2.between(starts, ends))
