"""Which of the robot's contacts are collisions, and how near movers have come."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_sim.collision.gaps import robot_gap, touches_above
from firl_sim.collision.rays import CENTRE, HALF, boxes_near
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.worlds.movers import Movers

RESTING_SPEED = 0.1  # m/s
_TOUCH = 0.002  # m
_REACH = 1.1  # m from the body's centre to any part of it
_PARTING = 1.0  # s without touching a mover, after which a contact with it is a new one


class Contacts:
    """`least_gap` is infinite in a world without movers."""

    def __init__(self, boxes: Array, movers: Movers) -> None:
        self._boxes = boxes[1:]  # but for the floor
        self._movers = movers
        self._touched = np.full(len(movers.boxes), -math.inf)
        self.least_gap = math.inf

    def leg_hits(self, robot: Snapshot, height: float) -> bool:
        """Whether a leg touches something that reaches above `height` in the world."""
        near = boxes_near(self._boxes, robot.position, _REACH)
        return len(near) > 0 and touches_above(near, robot.legs, _TOUCH, height)

    def beside_mover(self, now: float) -> bool:
        """Whether a contact with a mover is not yet over."""
        return bool((now - self._touched <= _PARTING).any())

    def meet_movers(self, now: float, robot: Snapshot, twist: Array) -> tuple[bool, bool]:
        """Whether the robot has just walked into a mover, and whether one has walked into it.

        `twist` is its own before this step. The start of a contact decides, since a mover then
        shoves the robot along.
        """
        boxes = self._movers.boxes
        if not len(boxes):
            return False, False
        gaps = np.linalg.norm(boxes[:, CENTRE : CENTRE + 2] - robot.position[:2], axis=1)
        gaps -= np.hypot(boxes[:, HALF], boxes[:, HALF + 1]) + _REACH  # so far a lower bound
        for i in np.flatnonzero(gaps <= max(self.least_gap, _TOUCH)):
            gaps[i] = robot_gap(boxes, int(i), robot.torso, robot.legs)
        touching = gaps <= _TOUCH
        self.least_gap = 0.0 if touching.any() else min(self.least_gap, float(gaps.min()))
        new = touching & (now - self._touched > _PARTING)
        self._touched[touching] = now
        speed = max(math.hypot(twist[0], twist[1]), abs(twist[2]) * robot.torso[0, HALF])
        own_fault = (speed > RESTING_SPEED) | ~self._movers.moving
        return bool((new & own_fault).any()), bool((new & ~own_fault).any())
