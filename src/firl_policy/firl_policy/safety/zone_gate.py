"""The guard's hold on a site's keep-outs and speed zones. It can only slow or stop the robot."""

import math
from collections.abc import Sequence

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.site import Fix, Zone, to_site
from firl_core.state import BodyState
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_geometry.se2 import advance
from firl_policy.safety.braking import safe_scale
from firl_terrain.cost.zones import (
    KEEP_OUT,
    NO_ZONES,
    ZoneTable,
    footprint_gap,
    is_on_storey,
    to_boundary,
)

KEEP_OUT_MARGIN = 0.1  # m from the footprint
_SPEED_MARGIN = 0.15  # m from the body's centre
_FIX_TIMEOUT = 3.0  # s
_SPACING = 0.04  # m between the poses that are checked


class ZoneGate:
    """Set `fix` whenever the localiser reports. Without zones to hold, it is not read."""

    def __init__(self, robot: RobotConfig) -> None:
        self._robot = robot
        self._given: Sequence[Zone] = ()
        self._zones = NO_ZONES
        self.fix = Fix()

    def set_zones(self, zones: Sequence[Zone]) -> None:
        """Quick if they are the same object as before."""
        if zones is not self._given:
            self._given = zones
            self._zones = ZoneTable.of([z for z in zones if z.type in ("keep_out", "speed")])

    def refusal(self, now: float) -> str:
        """Why the zones cannot be held, so that the robot may not move at all."""
        if not len(self._zones.rules):
            return ""
        if not self.fix.good:
            return f"the site's zones cannot be held: {self.fix.message}"
        return "the localiser is silent" if abs(now - self.fix.stamp) > _FIX_TIMEOUT else ""

    def scale(
        self, state: BodyState, twist: Array, reaction: float, braking: float
    ) -> tuple[float, str]:
        """The share of a twist that keeps every zone's rule, and the reason if it is less than 1.

        The twist would run on for `reaction` seconds, and then take `braking` to stop.
        """
        if not len(self._zones.rules):
            return 1.0, ""
        robot = self._robot
        offset = self.fix.offset
        pose = to_site(offset, state.pose) + [0, 0, offset[3]]
        level = float(state.position[2] - robot.body_height + offset[2])
        horizon = reaction + braking / 2
        speed = math.hypot(twist[0], twist[1])
        zones = self._zones.near(pose, speed * horizon + robot.length + robot.width)
        free = _free_times(zones, pose, level, twist, horizon, robot.length, robot.width)
        least = 1.0, ""
        for rule, time in zip(zones.rules[free < horizon], free[free < horizon].tolist()):
            share = safe_scale(time, reaction, braking)
            if rule["kind"] == KEEP_OUT:
                least = min(least, (share, "a keep-out zone is ahead"))
            elif speed > rule["a"]:
                least = min(least, (max(share, float(rule["a"]) / speed), "a zone's speed limit"))
        return least


def warm_up(robot: RobotConfig, state: BodyState) -> None:
    """Compile the check, so that a zone which is added in a walk does not hold the guard up."""
    gate = ZoneGate(robot)
    gate.set_zones([Zone(type="keep_out", polygon=((0, 0), (1, 0), (0, 1)))])
    gate.scale(state, np.ones(3), 1.0, 1.0)


@kernel
def _free_times(
    zones: ZoneTable,
    pose: Array,
    level: float,
    twist: Array,
    horizon: float,
    length: float,
    width: float,
) -> Array:
    """Seconds until each zone is met. A body that is too near a keep-out may only leave it."""
    free = np.full(len(zones.rules), horizon)
    reach = math.hypot(length, width) / 2
    travel = horizon * (math.hypot(twist[0], twist[1]) + reach * abs(twist[2]))
    count = int(travel / _SPACING) + 1
    for index in range(len(free)):
        if not is_on_storey(zones, index, level):
            continue
        least = KEEP_OUT_MARGIN
        for step in range(count + 1):
            time = horizon * step / count
            at = advance(
                pose[0], pose[1], pose[2], time * twist[0], time * twist[1], time * twist[2]
            )
            apart = to_boundary(zones, index, at[0], at[1])[0]
            if zones.rules[index].kind != KEEP_OUT:
                met = apart < _SPEED_MARGIN
            elif apart > reach + KEEP_OUT_MARGIN:
                met = False
            else:
                gap = footprint_gap(zones, index, at, length, width)
                if step == 0:
                    least = min(least, gap - 1e-9)
                met = gap < least
            if met:
                free[index] = horizon * max(step - 1, 0) / count
                break
    return free
