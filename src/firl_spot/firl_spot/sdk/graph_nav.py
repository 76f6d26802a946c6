"""A downloaded GraphNav or Autowalk map, as a walk's keyframes."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bosdyn.api.graph_nav import map_pb2
from bosdyn.api.point_cloud_pb2 import PointCloud
from bosdyn.client.math_helpers import SE3Pose
from google.protobuf.message import DecodeError

from firl_core.io.files import require_file
from firl_core.messages import rotation_matrix
from firl_core.robot import SharedConfig
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_site.building.keyframes import REACH, Keyframe
from firl_site.localisation.matching import Scan
from firl_site.localisation.site_cloud import Patch
from firl_spot.sdk import decoding, local_grids
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.cloud_queue import GRID_MARKS
from firl_terrain.mapping.mapper import TerrainMapper

MAX_WAYPOINTS = 5000
_MAX_BYTES = 500_000_000
_REPEATS = 4  # of a snapshot's grids, after which the mapper has confirmed them
_PERIOD = 0.2  # s


class Waypoint(NamedTuple):
    """`pose` is its (x, y, yaw) in the keyframe's frame, and `offset` that frame in the seed's."""

    name: str
    pose: Array
    offset: Array
    keyframe: Keyframe


def read_graph(
    folder: Path, shared: SharedConfig, watch: Callable[[float], None]
) -> tuple[list[Waypoint], list[str]]:
    """The waypoints in the order of their making, and why any others were left out."""
    graph = _parse(map_pb2.Graph, folder / "graph")
    if not 0 < len(graph.waypoints) <= MAX_WAYPOINTS:
        raise InputError(f"map {folder}: it must have 1 to {MAX_WAYPOINTS:,} waypoints")
    anchors = _anchors(graph)
    leaving: dict[str, list[str]] = {}
    for edge in graph.edges:
        leaving.setdefault(edge.id.from_waypoint, []).append(edge.snapshot_id)
    found = []
    problems = []
    ordered = sorted(graph.waypoints, key=lambda w: decoding.seconds(w.annotations.creation_time))
    for done, waypoint in enumerate(ordered):
        watch(done / len(ordered))
        name = waypoint.annotations.name or waypoint.id
        try:
            if waypoint.id not in anchors:
                raise InputError("no anchor or edge joins it to the others")
            path = folder / "waypoint_snapshots" / Path(waypoint.snapshot_id).name
            snapshot = _parse(map_pb2.WaypointSnapshot, path)
            keyframe = _keyframe(snapshot, _track(folder, leaving.get(waypoint.id, [])), shared)
            found.append(
                Waypoint(name, *_placed(waypoint, snapshot, anchors[waypoint.id]), keyframe)
            )
        except InputError as error:
            problems.append(f"waypoint {name!r}: {error}")
    if not found:
        raise InputError(f"map {folder}: no waypoint can be used; {problems[0]}")
    return found, problems


def _parse(kind: Any, path: Path) -> Any:
    require_file(path, "GraphNav file", _MAX_BYTES)
    try:
        return kind.FromString(path.read_bytes())
    except DecodeError:
        raise InputError(f"GraphNav file {path}: it is damaged, or is something else") from None


def _matrix(pose: Any) -> Array:
    return np.asarray(SE3Pose.from_proto(pose).to_matrix())


def _anchors(graph: Any) -> dict[str, Array]:
    """Each waypoint in the seed frame. Those with no anchor follow from the edges."""
    anchors = {a.id: _matrix(a.seed_tform_waypoint) for a in graph.anchoring.anchors}
    anchors = anchors or {graph.waypoints[0].id: np.eye(4)}
    links: dict[str, list[tuple[str, Array]]] = {}
    for edge in graph.edges:
        step = _matrix(edge.from_tform_to)
        links.setdefault(edge.id.from_waypoint, []).append((edge.id.to_waypoint, step))
        links.setdefault(edge.id.to_waypoint, []).append(
            (edge.id.from_waypoint, np.linalg.inv(step))
        )
    pending = list(anchors)
    for known in pending:
        for other, step in links.get(known, ()):
            if other not in anchors:
                anchors[other] = anchors[known] @ step
                pending.append(other)
    return anchors


def _frame(tree: Any, parent: str, child: str) -> Array:
    matrix = np.eye(4)
    matrix[:3, 3], turn = decoding.pose_in(tree, parent, child)
    matrix[:3, :3] = rotation_matrix(turn)
    return matrix


def _yaw(matrix: Array) -> float:
    return math.atan2(matrix[1, 0], matrix[0, 0])


def _track(folder: Path, edge_snapshots: list[str]) -> Array:
    """(n, 3) positions of the body. An edge that closes a loop was never walked, and has none."""
    positions = []
    for name in edge_snapshots:
        with suppress(InputError):
            snapshot = _parse(map_pb2.EdgeSnapshot, folder / "edge_snapshots" / Path(name).name)
            places = (stance.vision_tform_body.position for stance in snapshot.stances)
            positions += [(place.x, place.y, place.z) for place in places]
    return np.reshape(positions, (-1, 3))


def _placed(waypoint: Any, snapshot: Any, anchor: Array) -> tuple[Array, Array]:
    """A `Waypoint`'s pose and offset.

    Only the anchor's position and yaw count, since the snapshot's own frame is level.
    """
    tree = snapshot.robot_state.kinematic_state.transforms_snapshot
    in_world = _frame(tree, decoding.WORLD, "odom") @ np.linalg.inv(
        _matrix(waypoint.waypoint_tform_ko)
    )
    if not np.isfinite(anchor + in_world).all():
        raise InputError("its pose is not finite")
    yaw = _yaw(anchor) - _yaw(in_world)
    turned = complex(*in_world[:2, 3]) * np.exp(1j * yaw)
    offset = np.append(anchor[:3, 3] - [turned.real, turned.imag, in_world[2, 3]], yaw)
    return np.append(in_world[:2, 3], _yaw(in_world)), offset


def _keyframe(snapshot: Any, track: Array, shared: SharedConfig) -> Keyframe:
    state, clearance = decoding.decode_state(snapshot.robot_state, 0.0)
    ground = float(state.position[2]) - clearance
    grids = {grid.local_grid_type_name: grid for grid in snapshot.robot_local_grids}
    clouds = local_grids.decode_grids(grids, 0.0, ground)
    tree = snapshot.robot_state.kinematic_state.transforms_snapshot
    world_from_body = _frame(tree, decoding.WORLD, decoding.BODY)
    mapper = TerrainMapper(TerrainConfig(size=6), shared)
    for repeat in range(_REPEATS):
        for cloud in clouds:
            stamped = replace(cloud, stamp=repeat * _PERIOD)
            mapper.add_grid(stamped, np.eye(4), world_from_body, GRID_MARKS[cloud.frame])
    scan = Scan.of(_returns(snapshot.point_cloud), state.position, ground)
    returns = Patch(scan.points + state.position, scan.normals)
    track = track[np.linalg.norm(track - state.position, axis=1) < REACH] - [0, 0, clearance]
    return Keyframe.of(state.position, ground, 0.0, mapper.snapshot(), returns, track)


def _returns(cloud: Any) -> Array:
    """None from a compressed cloud; the walls of the grids then stand in."""
    if cloud.encoding != PointCloud.ENCODING_XYZ_32F or len(cloud.data) % 12 or not cloud.data:
        return np.empty((0, 3))
    pose = _frame(cloud.source.transforms_snapshot, decoding.WORLD, cloud.source.frame_name_sensor)
    points = np.frombuffer(cloud.data, "<f4").reshape(-1, 3)
    return np.asarray(points[np.isfinite(points).all(axis=1)] @ pose[:3, :3].T + pose[:3, 3])
