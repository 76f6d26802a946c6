"""What turning adds to the heuristic: first to face along the way, and last to the goal's heading.

The figures are those of level, open ground. Heading 0 of the lattice is the goal's.
"""

import math
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel
from firl_planner.lattice.grid import Lattice
from firl_planner.objective import PlanningProblem, level_prices


class Turning(NamedTuple):
    """`delays` and `paces` go by the number of headings from a cell's facing to a node's."""

    facings: Array  # by cell: the heading at which the body best walks its way to the goal
    delays: Array  # what both turns add to a long walk
    paces: Array  # the cost of walking without them, over that of the best gait
    on_the_spot: Array  # by heading: the cost of turning to the goal's

    @classmethod
    def of(
        cls, problem: PlanningProblem, lattice: Lattice, courses: Array, arrival: float, gait: float
    ) -> "Turning":
        """`courses` are each cell's bearing of travel, and `arrival` that near the goal, in rad.

        `gait` is the bearing of the cheapest motion in the body's frame.
        """
        count = lattice.headings
        turn = math.tau / count
        bearings = gait - turn * np.arange(count)
        paces = level_prices(
            problem, np.stack([np.cos(bearings), np.sin(bearings), 0 * bearings], 1)
        )
        level = level_prices(problem, lattice.twists.reshape(-1, 3)).reshape(count, -1)
        course = np.array([math.cos(lattice.yaw0 + gait), math.sin(lattice.yaw0 + gait)])
        lost = level - paces[0] * lattice.step * (lattice.moves[:, :2] @ course)
        # The least that is lost by each step between the headings k and k + 1, and its running sum.
        left = lost[:, lattice.moves[:, 2] == 1].min(axis=1).clip(0)
        right = np.roll(lost[:, lattice.moves[:, 2] == -1].min(axis=1).clip(0), -1)
        lefts = np.cumsum(left) - left
        rights = np.cumsum(right) - right
        last = -round((arrival - gait - lattice.yaw0) / turn) % count
        final_turn = min(lefts[last], right.sum() - rights[last])
        steps = np.arange(count)
        return cls(
            (np.rint((courses - gait - lattice.yaw0) / turn).astype(np.int32) % count),
            np.minimum(rights, left.sum() - lefts) + final_turn,
            np.maximum(paces, paces[last]) / paces[0],
            np.minimum(steps * level[0, -2], (count - steps) * level[0, -1]),
        )


FREE_TURNING = Turning(np.zeros(0, np.int32), np.zeros(0), np.zeros(0), np.zeros(0))


@inline_kernel
def with_turning(turning: Turning, estimate: float, cell: int, heading: int) -> float:
    """A cell's estimate, for one heading. Near the goal it is cheaper not to face along the way."""
    if not len(turning.facings):
        return float(estimate)
    askew = heading - turning.facings[cell]  # a negative index wraps round, as headings do
    direct = math.sqrt((turning.paces[askew] * estimate) ** 2 + turning.on_the_spot[heading] ** 2)
    return float(min(estimate + turning.delays[askew], direct))
