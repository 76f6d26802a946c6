"""A goal that keeps the frame in which it was given."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firl_core.transforms import TransformBuffer
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError


@dataclass(frozen=True, eq=False)
class Goal:
    """Where the body should stand: a `position` (3,) and a quaternion (xyzw) in `frame`.

    The position's z is the height of the ground there. Without `has_height` it is a placeholder.
    It picks among the storeys that are known there. With `insists`, no other height will do.
    """

    frame: str
    position: Array
    orientation: Array
    has_height: bool = True
    insists: bool = False

    def __post_init__(self) -> None:
        if not (np.isfinite(self.position).all() and np.isfinite(self.orientation).all()):
            raise InputError("the goal's pose is not finite")
        if abs((length := math.hypot(*self.orientation)) - 1) > 0.01:
            raise InputError(f"the goal's quaternion has a length of {length:.3g}, not 1")

    @classmethod
    def planar(cls, frame: str, pose: ArrayLike, height: float | None = None) -> "Goal":
        """From (x, y, yaw), and the ground's height if the robot must arrive at that."""
        values = np.array(pose, dtype=float)
        if values.shape != (3,) or not np.isfinite(values).all():
            raise InputError("the goal must be three finite numbers: x, y and yaw")
        x, y, yaw = values.tolist()
        orientation = np.array([0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)])
        given = height is not None
        return cls(frame, np.array([x, y, height or 0.0]), orientation, given, given)

    def locate(self, transforms: TransformBuffer, frame: str) -> tuple[Array, float | None]:
        """Its (x, y, yaw) and its height in `frame`, by the latest transforms.

        The stamp of a goal's message plays no part: a viewer's clock is not the robot's.
        """
        if not self.frame:
            raise InputError(f"the goal has no frame_id; the odometry's is '{frame}'")
        frame_from_own = transforms.lookup(frame, self.frame)
        x, y, z, _ = (frame_from_own @ [*self.position, 1.0]).tolist()
        i, j, k, w = self.orientation.tolist()
        own_ahead = [w * w + i * i - j * j - k * k, 2 * (i * j + k * w), 2 * (i * k - j * w)]
        ahead = frame_from_own[:3, :3] @ own_ahead
        return np.array([x, y, math.atan2(ahead[1], ahead[0])]), z if self.has_height else None
