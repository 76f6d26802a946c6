"""Twists for exercising the gait with no navigation stack."""

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array


def along_lane(poses: Array, speeds: Array, lanes: Array) -> Array:
    """Twists (n, 3) that travel along +x at `speeds`, holding each lane's y and heading.

    `poses` (n, 3) are in the world, `speeds` is (n,), and `lanes` is (n, 2).
    """
    aside = np.clip(1.5 * (lanes[:, 0] - poses[:, 1]), -0.15, 0.15)
    turn = np.clip(2 * se2.wrap(lanes[:, 1] - poses[:, 2]), -0.4, 0.4)
    c = np.cos(poses[:, 2])
    s = np.sin(poses[:, 2])
    return np.column_stack([c * speeds + s * aside, c * aside - s * speeds, turn])
