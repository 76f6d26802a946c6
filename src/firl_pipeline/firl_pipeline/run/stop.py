"""The moment at which a run went wrong, with all that the report shows of it."""

from dataclasses import dataclass
from typing import NamedTuple

from firl_core.path import TimedPath
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_planner.obstruction import Obstruction
from firl_terrain.cost.ground_rules import RuleMap

# The outcomes that only a simulator knows of. The first stands, whatever follows it.
MISHAPS = {"fell": "the robot fell", "collided": "the robot touched an obstacle or a mover"}
CUT = 1.5  # m above the robot's ground, at which the true world is cut open


class TrueGround(NamedTuple):
    """A simulated world's `height` (ny, nx), in the odometry frame; `origin` is cell [0, 0]'s."""

    resolution: float
    origin: Array
    height: Array


@dataclass
class LoggedGoal:
    """`plan` is the first one. `outcome` is empty until it ends, and then "reached" or a code.

    `remark` is the executive's last word while it ran, such as what it waited for.
    """

    start: float
    pose: Array
    plan: TimedPath | None = None
    plan_cost: float = float("nan")
    outcome: str = ""
    message: str = ""
    remark: str = ""
    path: TimedPath | None = None  # the last
    obstruction: Obstruction | None = None


@dataclass(frozen=True)
class Stop:
    """`maps` are what was remembered of the robot's storey, and then the fine map round it."""

    time: float
    outcome: str
    message: str
    state: BodyState
    goal: LoggedGoal | None
    maps: tuple[RuleMap, ...]
