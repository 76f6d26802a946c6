"""What moves round the robot: people, carts and doors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array


class Mover(NamedTuple):
    """An upright box in the odometry frame, as it was last seen at `stamp`."""

    id: int  # the same for as long as it is tracked
    stamp: float
    x: float  # of its centre
    y: float
    z: float  # of its underside
    heading: float  # of its length
    length: float
    width: float
    height: float
    vx: float
    vy: float
    speed_sigma: float  # the standard deviation of `vx` and of `vy`

    @property
    def speed(self) -> float:
        """m/s."""
        return math.hypot(self.vx, self.vy)


_RECORD = np.dtype([(name, float) for name in Mover._fields])


def as_records(movers: Sequence[Mover]) -> Array:
    """The form that kernels take, with the same fields."""
    return np.array(list(movers), _RECORD)
