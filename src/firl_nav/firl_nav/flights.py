"""Where the feet are, in relation to the flights of a field."""

import numpy as np

from firl_geometry.arrays import Array
from firl_terrain.cost.cost_field import CostField

_BODY = np.array([-0.3, 0.0, 0.3])  # m ahead of the body's centre, where feet may stand
_ON_FLIGHT = 0.03  # m from a foot to a flight
_OFF_FLIGHT = 0.15


def is_on_flight(field: CostField, pose: Array) -> bool:
    """Whether a pair of feet stands on stairs."""
    return bool(_to_flight(field, pose) < _ON_FLIGHT)


def stands_off_flight(field: CostField, poses: Array, room: float = 0.0) -> Array:
    """Which of (n, 3) poses are clear of stairs, with `room` m to hazards and unseen ground."""
    stands = (field.margin(poses) > room) & (field.seen_margin(poses) > room)
    return np.asarray(stands & (_to_flight(field, poses) > _OFF_FLIGHT))


def _to_flight(field: CostField, poses: Array) -> Array:
    """For (..., 3) poses, metres from the nearest pair of feet to a flight."""
    ahead = np.stack([np.cos(poses[..., 2]), np.sin(poses[..., 2])], axis=-1)
    points = poses[..., None, :2] + _BODY[:, None] * ahead[..., None, :]
    return np.asarray(field.layer_at("stairs", points).min(axis=-1))
