"""The mock's state and sensors as the SDK's messages."""

from typing import Any

import numpy as np
from bosdyn.api import geometry_pb2, image_pb2, local_grid_pb2
from bosdyn.api import robot_state_pb2 as api
from bosdyn.client.math_helpers import Quat, SE3Pose
from bosdyn.util import seconds_to_timestamp

from firl_core.messages import odometry_rates
from firl_geometry.arrays import Array
from firl_sim.sensing.devices import FOCAL_LENGTH, PRINCIPAL_POINT
from firl_sim.spot_mock import local_map, perception
from firl_sim.spot_mock.robot import MockRobot
from firl_spot.sdk.decoding import JOINTS
from firl_spot.sdk.local_grids import CELL_TYPES

# On a real robot `odom` drifts metres and radians from `vision`, so mixing them up must fail here.
_VISION_FROM_ODOM = SE3Pose(3.0, -4.0, 6.9, Quat.from_yaw(2.6))
_Grid = local_grid_pb2.LocalGrid


def robot_state(robot: MockRobot) -> Any:
    """A RobotState."""
    body, ground = robot.odometry()
    faults = robot.faults
    state = api.RobotState()
    motion = state.kinematic_state
    motion.acquisition_timestamp.CopyFrom(seconds_to_timestamp(robot.clock(body.stamp)))
    vision = _pose(body.position, body.orientation).inverse()
    edges = {"vision": vision, "odom": vision * _VISION_FROM_ODOM}
    edges["gpe"] = vision * SE3Pose(*body.position[:2], ground, Quat())
    if "transforms" in faults.garbled:
        vision.x = np.nan
    motion.transforms_snapshot.CopyFrom(
        _tree("body", {} if "transforms" in faults.stopped else edges)
    )
    linear, angular = (geometry_pb2.Vec3(x=x, y=y, z=z) for x, y, z in odometry_rates(body, True))
    motion.velocity_of_body_in_vision.linear.CopyFrom(linear)
    motion.velocity_of_body_in_vision.angular.CopyFrom(angular)
    for name, angle in zip(JOINTS, robot.joints):
        motion.joint_states.add(name=name).position.value = angle
    state.terrain_state.is_unsafe_to_sit = faults.unsafe_to_sit
    state.power_state.motor_power_state = "STATE_ON" if robot.powered else "STATE_OFF"
    state.power_state.shore_power_state = "STATE_OFF_SHORE_POWER"
    state.battery_states.add(status="STATUS_DISCHARGING").charge_percentage.value = faults.battery
    pressed = "STATE_ESTOPPED" if faults.estopped else "STATE_NOT_ESTOPPED"
    state.estop_states.add(name="software_estop", type="TYPE_SOFTWARE", state=pressed)
    if robot.fallen:
        state.behavior_fault_state.faults.add(cause="CAUSE_FALL", status="STATUS_CLEARABLE")
    return state


def local_grids(robot: MockRobot) -> dict[str, Any]:
    """The four grids by name, in the formats of a real robot's."""
    stamp, layers = robot.local_map()
    runs = robot.faults.run_length
    grids = {
        "terrain": _encode_metres(layers.heights, runs),
        "terrain_valid": encode_cells(layers.valid, _Grid.CELL_FORMAT_UINT8, runs),
        "obstacle_distance": _encode_metres(layers.obstacle_distance, runs),
        "no_step": _encode_metres(layers.no_step, runs),
    }
    if "grid" in robot.faults.garbled:
        grids["terrain"].cell_value_offset = np.nan
    for name, grid in grids.items():
        grid.local_grid_type_name = name
        grid.frame_name_local_grid_data = frame = f"{name}_local_grid_corner"
        grid.acquisition_time.CopyFrom(seconds_to_timestamp(robot.clock(stamp)))
        edges = {frame: SE3Pose(*layers.corner, 0, Quat()), "odom": _VISION_FROM_ODOM}
        grid.transforms_snapshot.CopyFrom(_tree("vision", edges))
    return grids


def encode_cells(values: Array, cell_format: Any, run_length: bool) -> Any:
    """A LocalGrid of (ny, nx) values, with no name, place or time."""
    grid = _Grid(cell_format=cell_format)
    flat = values.astype(CELL_TYPES[cell_format]).ravel()
    grid.extent.num_cells_y, grid.extent.num_cells_x = values.shape
    grid.extent.cell_size = local_map.CELL
    grid.encoding = _Grid.ENCODING_RLE if run_length else _Grid.ENCODING_RAW
    if run_length:
        starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        grid.rle_counts.extend(np.diff(starts, append=len(flat)).tolist())
        flat = flat[starts]
    grid.data = flat.tobytes()
    return grid


def depth_response(robot: MockRobot, camera: str) -> Any:
    """An ImageResponse."""
    stamp, pixels = robot.depth_image(camera)
    mount = robot.mounts[camera]
    response = image_pb2.ImageResponse(status="STATUS_OK")
    source = response.source
    shot = response.shot
    source.name = f"{camera}_depth"
    source.image_type = "IMAGE_TYPE_DEPTH"
    source.rows, source.cols = shot.image.rows, shot.image.cols = pixels.shape
    source.depth_scale = np.nan if camera in robot.faults.garbled else perception.DEPTH_SCALE
    lens = source.pinhole.intrinsics
    lens.focal_length.x = lens.focal_length.y = FOCAL_LENGTH
    lens.principal_point.x, lens.principal_point.y = PRINCIPAL_POINT
    shot.image.format = "FORMAT_RAW"
    shot.image.pixel_format = "PIXEL_FORMAT_DEPTH_U16"
    shot.image.data = pixels.tobytes()
    shot.frame_name_image_sensor = camera
    shot.acquisition_time.CopyFrom(seconds_to_timestamp(robot.clock(stamp)))
    edges = {camera: _pose(mount.translation, mount.rotation)}
    shot.transforms_snapshot.CopyFrom(_tree("body", edges))
    return response


def _encode_metres(values: Array, run_length: bool) -> Any:
    offset = float(np.median(values))
    millimetres = np.clip(np.rint((values - offset) * 1e3), -32768, 32767)
    grid = encode_cells(millimetres, _Grid.CELL_FORMAT_INT16, run_length)
    grid.cell_value_scale = 1e-3
    grid.cell_value_offset = offset
    return grid


def _pose(position: Array, quaternion: Array) -> Any:
    x, y, z, w = quaternion.tolist()
    return SE3Pose(*position.tolist(), Quat(w, x, y, z))


def _tree(root: str, children: dict[str, Any]) -> Any:
    snapshot = geometry_pb2.FrameTreeSnapshot()
    snapshot.child_to_parent_edge_map[root].parent_tform_child.rotation.w = 1
    for name, pose in children.items():
        edge = snapshot.child_to_parent_edge_map[name]
        edge.parent_frame_name = root
        edge.parent_tform_child.CopyFrom(pose.to_proto())
    return snapshot
