"""The robot's solids, and whatever else moves, at one instant."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from firl_core import spot
from firl_core.messages import rotation_matrix
from firl_geometry.arrays import Array
from firl_sim.collision.rays import NO_BOXES, pack_box
from firl_sim.links import MOTOR_RADIUS


@dataclass(frozen=True)
class Snapshot:
    """The body's true pose and its joints. `boxes` is a box table of things beside the world's."""

    position: Array
    orientation: Array  # quaternion, xyzw
    joints: Array = field(default_factory=spot.STANDING_JOINTS.copy)
    boxes: Array = field(default_factory=NO_BOXES.copy)

    @cached_property
    def world_from_body(self) -> Array:
        """A rotation matrix."""
        return rotation_matrix(self.orientation)

    @cached_property
    def torso(self) -> Array:
        """A box table of one row."""
        return pack_box(self.position, np.array(spot.TORSO_HALF), self.world_from_body)[None]

    @cached_property
    def limbs(self) -> Array:
        """Each thigh and then its shin, as rows of two ends in the world and a radius."""
        capsules = spot.leg_capsules(np.array(self.joints))
        ends = capsules[:, :6].reshape(-1, 3) @ self.world_from_body.T + self.position
        capsules[:, :6] = ends.reshape(-1, 6)
        return capsules

    @cached_property
    def legs(self) -> Array:
        """`limbs`, and then the hips' motors and the feet, as capsules of no length."""
        balls = np.empty((8, 7))
        balls[:4, :3] = balls[:4, 3:6] = self.limbs[0::2, :3]
        balls[4:, :3] = balls[4:, 3:6] = self.limbs[1::2, 3:6]
        balls[:4, 6] = MOTOR_RADIUS
        balls[4:, 6] = spot.FOOT_RADIUS
        return np.concatenate([self.limbs, balls])
