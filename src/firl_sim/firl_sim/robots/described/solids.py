"""A model's geoms as the capsules and the one box that rays and movers meet."""

from dataclasses import dataclass, field

import mujoco
import numpy as np

from firl_geometry.arrays import Array
from firl_sim.collision.rays import pack_box
from firl_sim.sensing.snapshot import Snapshot

_SMALLEST = 0.025  # m from the centre to a corner; a finger is smaller
_ROUND = int(mujoco.mjtGeom.mjGEOM_SPHERE), int(mujoco.mjtGeom.mjGEOM_CAPSULE)
_CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)


@dataclass(frozen=True)
class SolidSnapshot(Snapshot):
    """Its solids are given, and do not follow from Spot's kinematics."""

    trunk: Array = field(kw_only=True)
    capsules: Array = field(kw_only=True)

    @property
    def torso(self) -> Array:
        """A box table of one row."""
        return self.trunk

    @property
    def limbs(self) -> Array:
        """All but the trunk, as rows of two ends in the world and a radius."""
        return self.capsules

    @property
    def legs(self) -> Array:
        """The same."""
        return self.capsules


class Solids:
    """It reads `data`, whose kinematics must be up to date."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._data = data
        own = np.flatnonzero((model.body_rootid[model.geom_bodyid] == 1) & (model.geom_contype > 0))
        self._geoms = own
        self._centres, self._halves = np.split(model.geom_aabb[own], 2, axis=1)
        self._rounding = np.isin(model.geom_type[own], _ROUND) * model.geom_size[own, 0]
        on_trunk = model.geom_bodyid[own] == 1
        points = self._in_trunk(self.corners()[on_trunk]) if on_trunk.any() else np.zeros((1, 3))
        self._trunk_centre = (points.max(axis=0) + points.min(axis=0)) / 2
        self._trunk_half = np.maximum(np.ptp(points, axis=0) / 2, 0.01)
        limbs = ~on_trunk & (np.linalg.norm(self._halves, axis=1) > _SMALLEST)
        self._limbs = own[limbs]
        halves = self._halves[limbs]
        self._radii = np.sort(halves, axis=1)[:, 1:2]
        along = np.eye(3)[halves.argmax(axis=1)] * (halves - self._radii)
        self._ends = self._centres[limbs, None] + along[:, None] * [[-1], [1]]

    def corners(self) -> Array:
        """(geoms, 8, 3): those of each geom's own bounding box, in the world."""
        return self._in_world(
            self._geoms, self._centres[:, None] + self._halves[:, None] * _CORNERS
        )

    def reach(self, directions: Array) -> Array:
        """How far it reaches from the trunk's origin along each unit vector (n, 3) in the world."""
        cores = (self._halves - self._rounding[:, None])[:, None] * _CORNERS
        points = self._in_world(self._geoms, self._centres[:, None] + cores) - self._data.xpos[1]
        return np.asarray((points @ directions.T + self._rounding[:, None, None]).max(axis=(0, 1)))

    def capsules(self) -> Array:
        """Rows of two ends in the world and a radius."""
        return np.hstack([self._in_world(self._limbs, self._ends).reshape(-1, 6), self._radii])

    def trunk(self) -> Array:
        """A box table of one row."""
        turn = self._data.xmat[1].reshape(3, 3)
        centre = self._data.xpos[1] + turn @ self._trunk_centre
        return pack_box(centre, self._trunk_half, turn)[None]

    def _in_world(self, geoms: Array, points: Array) -> Array:
        turns = self._data.geom_xmat[geoms].reshape(-1, 3, 3)
        return np.asarray(points @ turns.transpose(0, 2, 1) + self._data.geom_xpos[geoms, None])

    def _in_trunk(self, points: Array) -> Array:
        data = self._data
        return np.asarray((points.reshape(-1, 3) - data.xpos[1]) @ data.xmat[1].reshape(3, 3))
