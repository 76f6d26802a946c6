"""The simulator's five cameras, as depth images in the form of Spot's."""

import numpy as np

from firl_geometry.arrays import Array
from firl_sim.sensing.devices import pixel_rays
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.sensing.snapshot import Snapshot

DEPTH_SCALE = 1000.0
_TOO_FAR = 65535
_BLOCK = 4  # one ray is cast for a square of this many pixels a side
_RAYS = pixel_rays(_BLOCK)


def depth_image(sensors: RangeSensors, camera: str, snapshot: Snapshot) -> Array:
    """(rows, columns) uint16, with the legs and every error in it. A lost return is 0."""
    device = next(device for device in sensors.devices if device.frame == camera)
    ranges = sensors.measure(device, _RAYS.reshape(-1, 3), snapshot).reshape(_RAYS.shape[:2])
    depths = np.nan_to_num(ranges * _RAYS[..., 2] * DEPTH_SCALE, nan=0, posinf=_TOO_FAR)
    coarse = np.rint(depths.clip(0, _TOO_FAR)).astype("<u2")
    return np.asarray(coarse.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1))
