"""A walk's keyframes as one survey. Where several saw a place, the nearest is believed."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from firl_core.robot import RobotConfig
from firl_core.site import to_odom, to_site
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel
from firl_site import columns
from firl_site.building.from_cloud import MARGIN, SIDE, filled
from firl_site.building.keyframes import REACH, Keyframe
from firl_site.building.walls import wall_points
from firl_site.columns import BLOCK, RESOLUTION, Columns, Key, merged, spans_of
from firl_site.localisation.site_cloud import VOXEL, SiteCloud

_THICKNESS = 0.1  # m, of ground whose underside was not seen
_FACE = 0.5  # m of span that make a cell a wall
_WALL = 1.0  # m of a wall that are kept, so that it does not reach the storey above
_FILL_REACH = 4.0  # cells
_BERTH = 0.1  # m that the body kept to each side


def survey_walk(
    keyframes: Sequence[Keyframe],
    offsets: Array,
    robot: RobotConfig,
    watch: Callable[[float], None],
) -> tuple[Columns, SiteCloud]:
    """`offsets` (n, 4) are the x, y, z and yaw of each keyframe's frame in the site's."""
    headroom = robot.height
    places = np.array(
        [to_site(offset, frame.body[:2]) for offset, frame in zip(offsets, keyframes)]
    )
    columns.require_size(places.min(axis=0), places.max(axis=0))
    visits: dict[Key, list[int]] = {}
    for number, place in enumerate(places):
        (west, south), (east, north) = columns.cell_at(place + [[-REACH], [REACH]]) // BLOCK
        for key in {(int(i), int(j)) for i in (west, east) for j in (south, north)}:
            visits.setdefault(key, []).append(number)
    columns.require_block_count(len(visits))
    blocks = {}
    for done, (key, numbers) in enumerate(visits.items()):
        watch(done / len(visits))
        rows = np.vstack([_surfaces(keyframes[n], offsets[n], key) for n in numbers])
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        rows = rows[_nearest_of_each(rows, headroom)]
        for n in numbers:
            track = to_site(offsets[n], keyframes[n].track) + [0, 0, offsets[n, 2]]
            _clear(rows, track - [*(np.array(key) * BLOCK - MARGIN) * RESOLUTION, 0], robot)
        block = merged(rows[:, 0].astype(np.int64), rows[:, 2:], SIDE, headroom)
        blocks[key] = filled(block, _FILL_REACH, headroom)
    ground = Columns.of(blocks)
    if not ground.keys:
        raise InputError("no ground was mapped in it")
    walls = wall_points(keyframes, offsets)
    return ground, SiteCloud.of(np.vstack([walls, points_on(ground, not len(walls))]))


def points_on(ground: Columns, with_walls: bool) -> Array:
    """(n, 3) points a voxel apart, on the ground, and up its walls too if asked."""
    parts = []
    for key in ground.keys:
        cells, spans = spans_of(ground.block(key))
        rows, across = np.divmod(cells, BLOCK)
        xy = (np.column_stack([across, rows]) + np.array(key) * BLOCK) * RESOLUTION
        depth = spans[:, 1] - spans[:, 0]
        level = (depth < _FACE) & (rows % 2 == 0) & (across % 2 == 0)
        parts.append(np.column_stack([xy[level], spans[level, 1]]))
        for down in np.arange(0, depth.max() * with_walls, VOXEL):
            wall = depth >= max(down, _FACE)
            parts.append(np.column_stack([xy[wall], spans[wall, 1] - down]))
    return np.vstack(parts)


def _surfaces(keyframe: Keyframe, offset: Array, key: Key) -> Array:
    """(n, 4): a cell of the block with its margin, metres from the body, a bottom and a top."""
    corner = np.array(key) * BLOCK - MARGIN
    place = to_site(offset, keyframe.body[:2])
    low, high = (columns.cell_at(place + [[-REACH], [REACH]]) - corner).clip(0, SIDE)
    cells = np.indices(high - low).reshape(2, -1).T + low
    points = (cells + corner) * RESOLUTION
    height, span = keyframe.surface_at(to_odom(offset, points))
    bottom = height + offset[2] - np.maximum(span, _THICKNESS)
    top = np.where(span > _FACE, np.minimum(height + offset[2], bottom + _WALL), height + offset[2])
    apart = np.hypot(*(points - place).T) + np.abs(bottom - offset[2] - keyframe.ground)
    return np.column_stack([cells @ [1, SIDE], apart, bottom, top])[np.isfinite(height)]


def _clear(rows: Array, track: Array, robot: RobotConfig) -> None:
    """Nothing stands where the body went: it was the operator, a door, or a seam in the map."""
    radius = robot.width / 2 + _BERTH
    if not len(track):
        return
    ends = (np.array([track[:, 1].min(), track[:, 1].max()]) + [-radius, radius]) / RESOLUTION
    near = rows[slice(*np.searchsorted(rows[:, 0], (ends + [-1, 1]) * SIDE))]
    points = np.transpose(np.divmod(near[:, 0], SIDE)[::-1]) * RESOLUTION
    apart, nearest = KDTree(track[:, :2]).query(points, distance_upper_bound=radius)
    ground = track[nearest.clip(max=len(track) - 1), 2]
    stands = (near[:, 3] > ground + 1.15 * robot.step_height) & (near[:, 2] < ground + robot.height)
    cleared = stands & np.isfinite(apart)
    near[cleared, 2:] = ground[cleared, None] - [_THICKNESS, 0]


@kernel
def _nearest_of_each(rows: Array, headroom: float) -> Array:
    """Of rows sorted by cell and distance, those that no nearer one would merge with."""
    kept = np.ones(len(rows), np.bool_)
    first = 0
    for k in range(len(rows)):
        if rows[k, 0] != rows[first, 0]:
            first = k
        for j in range(first, k):
            if kept[j] and max(rows[j, 2] - rows[k, 3], rows[k, 2] - rows[j, 3]) < headroom:
                kept[k] = False
                break
    return kept
