"""People, carts and doors: boxes that follow a path over the ground, and yield to nothing."""

import math

import numpy as np

from firl_geometry.arrays import Array
from firl_sim.collision.rays import BOX_WIDTH, pack_box
from firl_sim.worlds.world import Mover, World

_SPACING = 0.1  # m between the places at which the ground under a path is looked up
_STEP_UP = 0.4  # m; a mover goes through what is higher, and not over it


class Movers:
    """`boxes` has a row of a box table for each, and `moving` says which are under way."""

    def __init__(self, world: World) -> None:
        self._tracks = [_Track(mover, world) for mover in world.movers]
        self.boxes = np.empty((0, BOX_WIDTH))
        self.moving = np.empty(0, bool)
        self.move(0.0)

    def move(self, elapsed: float) -> None:
        """Put them where they are this many seconds after the goal was given."""
        if self._tracks:
            self.boxes = np.array([track.box(elapsed) for track in self._tracks])
            self.moving = np.array([track.moving(elapsed) for track in self._tracks])


class _Track:
    """One mover's path, with the ground's height along it."""

    def __init__(self, mover: Mover, world: World) -> None:
        self._mover = mover
        corners = np.array(mover.path + mover.path[:1] if mover.loop else mover.path, dtype=float)
        self._corners = corners[np.r_[True, np.diff(corners, axis=0).any(axis=1)]]
        legs = np.diff(self._corners, axis=0)
        self._distances = np.r_[0, np.cumsum(np.hypot(*legs.T))]
        self._headings = np.arctan2(legs[:, 1], legs[:, 0]) if len(legs) else np.zeros(1)
        self._length = float(self._distances[-1])
        self._samples = np.linspace(0, self._length, math.ceil(self._length / _SPACING) + 1)
        height = world.ground_near(corners[0], world.start_ground if mover.z is None else mover.z)
        self._heights = np.empty(len(self._samples))
        for n, distance in enumerate(self._samples):
            ground = float(world.heights(self._place(distance), height + _STEP_UP))
            height = self._heights[n] = ground if ground < height + _STEP_UP else height

    def moving(self, elapsed: float) -> bool:
        walked = self._walked(elapsed)
        return walked > 0 and self._length > 0 and (self._mover.loop or walked < self._length)

    def box(self, elapsed: float) -> Array:
        walked = self._walked(elapsed)
        if self._mover.loop and self._length:
            walked %= self._length
        leg = np.searchsorted(self._distances, walked, side="right") - 1
        heading = self._headings[min(int(leg), len(self._headings) - 1)]
        cos = math.cos(heading)
        sin = math.sin(heading)
        half = np.array(self._mover.size) / 2
        z = np.interp(walked, self._samples, self._heights) + half[2]
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        return pack_box(np.append(self._place(walked), z), half, turn)

    def _walked(self, elapsed: float) -> float:
        return max(elapsed - self._mover.delay, 0.0) * self._mover.speed

    def _place(self, distance: float) -> Array:
        return np.array([np.interp(distance, self._distances, axis) for axis in self._corners.T])
