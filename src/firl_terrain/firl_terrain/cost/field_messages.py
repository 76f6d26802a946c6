"""A cost field as a message and back, and the part of one that is near the robot."""

from dataclasses import replace

import numpy as np

from firl_core.messages import require_frame
from firl_core.sensors.clouds import seconds
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_msgs import msg
from firl_ros.conversions import assign, decode_grid, encode_grid, header, sequence
from firl_ros.mover_messages import decode_movers, encode_movers
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.ground_rules import VIEW_LAYERS, GroundView
from firl_terrain.cost.layers import HEIGHT, LAYERS, SEEN, WALL_X, WALL_Y, Parameters


def encode_field(field: CostField, frame: str) -> msg.CostField:
    """All of it."""
    return msg.CostField(
        header=header(field.stamp, frame),
        grid=encode_grid(field.resolution, field.origin, LAYERS, [field.layers]),
        envelope=sequence("d", field.envelope.packed),
        parameters=sequence("d", field.parameters),
        movers=encode_movers(field.movers),
    )


def decode_field(message: msg.CostField, odom_frame: str) -> CostField:
    """Its layers are a view of the message."""
    require_frame(message.header.frame_id, odom_frame, "cost field", "robot.odom_frame")
    grid = message.grid
    parameters = np.array(message.parameters, float)
    origin, data = decode_grid(grid, LAYERS, len(LAYERS))
    if len(parameters) != len(Parameters._fields) or not np.isfinite(parameters).all():
        raise InputError("refused a cost field whose parameters are incomplete or not finite")
    layers = data.reshape(grid.height, grid.width, len(LAYERS))
    envelope = Envelope.from_packed(message.envelope)
    stamp = seconds(message.header.stamp)
    movers = decode_movers(message.movers)
    return CostField(stamp, grid.resolution, origin, layers, envelope, parameters, movers=movers)


def encode_view(view: GroundView, frame: str) -> msg.TerrainMap:
    """The message's `body` is on the ground under the robot."""
    grid = encode_grid(view.resolution, view.origin, VIEW_LAYERS, list(view.layers))
    message = msg.TerrainMap(header=header(view.stamp, frame), grid=grid)
    assign(message.body, view.feet)
    return message


def decode_view(message: msg.TerrainMap) -> GroundView:
    """Its layers are a view of the message."""
    grid = message.grid
    origin, data = decode_grid(grid, VIEW_LAYERS, len(VIEW_LAYERS))
    feet = np.array([message.body.x, message.body.y, message.body.z])
    layers = data.reshape(-1, grid.height, grid.width)
    return GroundView(seconds(message.header.stamp), grid.resolution, origin, layers, feet)


def crop_field(field: CostField, centre: Array, reach: float) -> CostField:
    """The square within `reach` of a point. The ground beyond it then reads as unknown."""
    size = np.array(field.layers.shape[1::-1])
    low = np.clip((centre - reach - field.origin) // field.resolution, 0, size - 2).astype(int)
    high = np.clip(low + 2 * reach // field.resolution + 2, low + 2, size).astype(int)
    layers = field.layers[low[1] : high[1], low[0] : high[0]].copy()
    shift = low * field.resolution
    layers[..., WALL_X] -= shift[0]  # walls are placed from the origin
    layers[..., WALL_Y] -= shift[1]
    for rim in (layers[0], layers[-1], layers[:, 0], layers[:, -1]):  # it stands for all beyond
        rim[:, SEEN] = 0.0
        rim[:, HEIGHT] = np.nan
    return replace(field, origin=field.origin + shift, layers=layers)
