"""An arm on a legged base. A configuration is x, y and yaw, and then the arm's joints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firl_bodies import envelopes
from firl_bodies.arm import Arm
from firl_bodies.metric import Metric
from firl_bodies.path import Path
from firl_bodies.solver import shortest
from firl_bodies.space import Space, Target
from firl_bodies.ur5e import MOUNT
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError


@dataclass(frozen=True)
class MobileManipulator:
    """The arm's model rides on the base, with its origin at `mount` and its shapes with it.

    `clearance` is of whole configurations, from the obstacles that stand in the world.
    """

    base: Envelope
    arm: Arm
    mount: tuple[float, float, float] = MOUNT
    clearance: Callable[[Array], ArrayLike] | None = None

    def reach(
        self,
        start: ArrayLike,
        point: ArrayLike,
        metric: Metric | None = None,
        seeds: int = 8,
        guesses: Sequence[ArrayLike] = (),
    ) -> Path:
        """The quickest path that puts the tool's tip at a point. By default, `together`.

        `start` is a configuration of base and arm. `point` is (x, y, z) in the world, m.
        """
        if np.shape(point) != (3,) or not np.isfinite(point).all():
            raise InputError("the tool's goal must be three finite numbers")
        target = Target(lambda q: self.tips(q) - np.asarray(point))
        return shortest(metric or self.together(), start, target, self.space(), seeds, guesses)

    def together(self) -> Metric:
        """Base and arm move at once, each inside its own envelope."""
        base, arm = self._parts()
        return base & arm

    def in_turn(self) -> Metric:
        """The time if one waits while the other moves. A path still shows both moving."""
        base, arm = self._parts()
        return base + arm

    def space(self) -> Space:
        """The arm's limits and shapes, and the world's obstacles."""
        arm = self.arm.space()
        world = Space(clearance=self.clearance)
        lower, upper = np.hstack([Space().limits(3), arm.limits(self.arm.joints)])
        angles = (2, *(3 + axis for axis in arm.angles))
        return Space(lower, upper, angles, lambda q: np.hstack([arm.room(q[:, 3:]), world.room(q)]))

    def tips(self, places: ArrayLike) -> Array:
        """The tool's tip (..., 3) in the world."""
        return self.skeletons(places)[..., -1, :]

    def skeletons(self, places: ArrayLike) -> Array:
        """`Arm.skeletons`, in the world."""
        q = np.asarray(places, float)
        points = self.arm.skeletons(q[..., 3:]) + self.mount
        points[..., :2] = se2.compose(q[..., None, :3], points * [1, 1, 0])[..., :2]
        return np.asarray(points)

    def _parts(self) -> tuple[Metric, Metric]:
        size = 3 + self.arm.joints
        return envelopes.legged(self.base).on_axes(0, size), self.arm.metric().on_axes(3, size)
