"""The moment at which a run went wrong, with all that the report shows of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from firl_core.movers import Mover
from firl_core.path import TimedPath
from firl_core.site import Fix, Zone, to_odom
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_planner.obstruction import Obstruction
from firl_terrain.cost.ground_rules import RuleMap
from firl_terrain.cost.zones import STOREY_BAND

# The outcomes that only a simulator knows of. The first stands, whatever follows it.
MISHAPS = ("fell", "collided")
CUT = 1.5  # m above the robot's ground, at which the true world is cut open


class Mishaps(Protocol):
    """What a simulator knows of falls and contacts. `least_gap` is 0 once a mover has touched."""

    @property
    def fell(self) -> bool: ...
    @property
    def collided(self) -> bool: ...
    @property
    def struck(self) -> bool: ...
    @property
    def least_gap(self) -> float: ...


def worst_mishap(known: Mishaps) -> tuple[str, str] | None:
    """The outcome and its message, if the robot has fallen or collided."""
    if not (known.fell or known.collided):
        return None
    if known.least_gap > 0:
        touched = "touched an obstacle"
    else:
        touched = "hit something" if known.struck else "ran into a mover"
    deeds = " and ".join([touched] * known.collided + ["fell"] * known.fell)
    subject = "a mover walked into the robot, which" if known.struck else "the robot"
    return "fell" if known.fell else "collided", f"{subject} {deeds}"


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


class ZoneOutline(NamedTuple):
    """A site's zone. `corners` (n, 2) are in the odometry frame, and end with the first."""

    name: str
    type: str
    corners: Array

    def distance(self, point: Array) -> float:
        """Metres from a point to its nearest side."""
        sides = np.diff(self.corners, axis=0)
        offsets = point - self.corners[:-1]
        along = np.clip((offsets * sides).sum(axis=1) / (sides**2).sum(axis=1), 0, 1)
        return float(np.hypot(*(offsets - along[:, None] * sides).T).min())


def zone_outlines(zones: Iterable[Zone], fix: Fix, ground: float) -> tuple[ZoneOutline, ...]:
    """Those that hold on the storey whose height is `ground` in the odometry frame."""
    return tuple(
        ZoneOutline(zone.name, zone.type, to_odom(fix.offset, [*zone.polygon, zone.polygon[0]]))
        for zone in zones
        if zone.z is None or abs(zone.z - fix.offset[2] - ground) <= STOREY_BAND
    )


@dataclass(frozen=True)
class Stop:
    """`maps` are what was remembered of the robot's storey, and then the fine map round it."""

    time: float
    outcome: str
    message: str
    state: BodyState
    goal: LoggedGoal | None
    maps: tuple[RuleMap, ...]
    zones: tuple[ZoneOutline, ...]
    in_site: Array | None  # the robot's x and y there
    movers: tuple[Mover, ...]  # as they were tracked
