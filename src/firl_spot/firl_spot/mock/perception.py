"""The mock's five depth cameras. The mounts resemble Spot's, and no more."""

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.messages import rotation_matrix
from firl_core.state import BodyState, Transform
from firl_geometry.arrays import Array
from firl_sim.rays import cast

COLUMNS, ROWS, FOCUS, DEPTH_SCALE = 424, 240, 213.0, 1000.0
CENTRE = (211.5, 119.5)
_BLOCK = 4  # one ray is cast for a square of this many pixels a side
_RANGE = 4.0
_OPTICAL = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])
# Position, then yaw, pitch and roll. The front pair lie on their sides and look across each other.
_POSES = {
    "frontleft": ((0.45, 0.04, 0.03), (-0.5, 0.65, -1.36)),
    "frontright": ((0.45, -0.04, 0.03), (0.5, 0.65, -1.78)),
    "left": ((0.0, 0.13, 0.03), (np.pi / 2, 0.7, 0.0)),
    "right": ((0.0, -0.13, 0.03), (-np.pi / 2, 0.7, np.pi)),
    "back": ((-0.45, 0.0, 0.03), (np.pi, 0.7, 0.0)),
}
MOUNTS = {
    name: Transform(
        0.0, "body", name, np.array(at), (Rotation.from_euler("ZYX", turn) * _OPTICAL).as_quat()
    )
    for name, (at, turn) in _POSES.items()
}
_pixels = np.stack(np.meshgrid(np.arange(0, COLUMNS, _BLOCK), np.arange(0, ROWS, _BLOCK)), axis=-1)
_RAYS = np.insert((_pixels.reshape(-1, 2) - CENTRE) / FOCUS, 2, 1.0, axis=1)
_RAYS /= np.linalg.norm(_RAYS, axis=1, keepdims=True)


def depth_image(
    camera: str, boxes: Array, body: BodyState, joints: Array, random: np.random.Generator
) -> Array:
    """(ROWS, COLUMNS) uint16, with the legs in it. Too far is 65535, and a dropout 0."""
    mount, turn = MOUNTS[camera], rotation_matrix(body.orientation)
    legs = spot.leg_capsules(np.ascontiguousarray(joints))
    legs[:, :6] = (legs[:, :6].reshape(-1, 3) @ turn.T + body.position).reshape(-1, 6)
    rays = _RAYS @ (turn @ rotation_matrix(mount.rotation)).T
    ranges = np.minimum(
        cast(boxes, legs, body.position + turn @ mount.translation, rays), 2 * _RANGE
    )
    noisy = ranges + (0.003 + 0.002 * ranges**2) * random.standard_normal(len(ranges))
    depths = np.where(ranges < _RANGE, np.maximum(noisy, 0) * _RAYS[:, 2] * DEPTH_SCALE, 65535)
    depths[random.random(len(depths)) < 0.02] = 0
    coarse = np.rint(depths).astype("<u2").reshape(_pixels.shape[:2])
    return coarse.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)
