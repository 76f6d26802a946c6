"""Why there is no path. A point may go anywhere, at a price: its cheapest way shows the barrier."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from firl_core.robot import RobotConfig
from firl_geometry.arrays import Array
from firl_planner.lattice.grid import Lattice
from firl_planner.obstruction import Barrier, Obstruction
from firl_terrain.cost import stance
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.dijkstra import cheapest_parents

# What a metre costs where the body is too wide; and over an edge, for each metre of its height.
_TIGHT_TOLL = 30.0
_EDGE_TOLL = 1000.0
_UNSEEN_TOLL = 20.0  # so that a chink in a far wall is not blamed before a barrier on the way
_UNKNOWN_HEIGHT = 0.4  # m that an edge counts for where the ground is unknown
_ON_EDGE = 0.11  # m from ground that carries no foot
_SPACING = 0.01  # m between the points at which a barrier is measured
_THICKEST = 0.4  # m past an edge within which its wall's top is looked for
_WIDEST_GAP = 1.5  # m; a wider one is a drop
_BLIND = 1.0  # m from the body's centre, within which ground may never have been in view


def at_pose(field: CostField, robot: RobotConfig, pose: Array) -> Obstruction:
    """Why the body may not stand at a pose."""
    return replace(_broken_rule(field, robot, pose), heading=float(pose[2]))


def _broken_rule(field: CostField, robot: RobotConfig, pose: Array) -> Obstruction:
    code = field.why(pose)[0]
    if code == stance.STEEP:
        slope = float(field.stances(pose).slope_excess) + robot.max_slope
        return Obstruction(Barrier.SLOPE, _xy(pose), slope, robot.max_slope)
    if code == stance.STAIRS_HEADING:
        limit = field.packed.parameters.stairs_heading
        return Obstruction(Barrier.STAIRS_HEADING, _xy(pose), limit=limit)
    barrier = Barrier.WALL if code == stance.OBSTACLE else Barrier.DROP
    return Obstruction(barrier, _xy(pose), limit=robot.step_height)


def between(
    field: CostField, robot: RobotConfig, lattice: Lattice, ends: Array, reached: Array | None
) -> Obstruction:
    """The first barrier on the least obstructed way between the two poses `ends`.

    `reached` says which of the lattice's cells a search got to, if one was made.
    """
    points = lattice.centres()
    cells = [lattice.nearest(end) // lattice.headings for end in ends]
    last = field.origin + field.resolution * (np.array(field.layers.shape[1::-1]) - 1)
    on_grid = np.clip(points, field.origin, last)
    support, slope, ground, top = (
        field.layer_at(name, on_grid) for name in ("support", "slope", "height", "wall_top")
    )
    tight = (support < robot.width / 2) | (slope > robot.max_slope)
    open_ground = np.where((support > _ON_EDGE) & np.isfinite(ground), ground, np.inf)
    beside = ndimage.minimum_filter(open_ground, round(2 * _THICKEST / lattice.step) + 1)
    rise = np.clip(np.nan_to_num(top - beside), 0.1, 1.5)
    edges = (support < _ON_EDGE) * np.where(np.isnan(ground), _UNKNOWN_HEIGHT, rise)
    tolls = 1 + _TIGHT_TOLL * tight + _EDGE_TOLL * edges + _UNSEEN_TOLL * np.isnan(ground)
    route = np.array(_cheapest_way(tolls, *cells))
    points = points.reshape(-1, 2)
    way = _resampled(points[route])
    found = _edge_on(field, robot, way) or _squeeze_on(field, robot, way)
    if found is None:
        if reached is not None:
            route = route[np.flatnonzero(reached[route]).max(initial=0) :]
        place = _first_misfit(field, points[route], lattice.headings)
        if field.layer_at("stairs", place) < robot.length / 2:
            limit = field.packed.parameters.stairs_heading
            found = Obstruction(Barrier.STAIRS_HEADING, _xy(place), limit=limit)
        else:
            found = Obstruction(Barrier.NO_ROOM, _xy(place), limit=robot.length)
    found = replace(found, heading=_heading_at(way, found.position))
    return _with_enclosure(found, tight, cells) if found.barrier is Barrier.WALL else found


def _heading_at(way: Array, place: tuple[float, float]) -> float:
    """The direction of the (n, 2) points `way`, where they pass a place."""
    index = np.hypot(*(way - place).T).argmin()
    behind, ahead = np.clip([index - 30, index + 30], 0, len(way) - 1)
    east, north = way[ahead] - way[behind]
    return math.atan2(north, east)


def _first_misfit(field: CostField, points: Array, headings: int) -> Array:
    """The first of (n, 2) points at which the body fits at no heading; failing that, the first."""
    yaws = np.linspace(-math.pi, math.pi, headings, endpoint=False)
    margins = [field.margin(np.insert(points, 2, yaw, axis=1)) for yaw in yaws]
    return np.asarray(points[np.argmax(np.max(margins, axis=0) < 0)])


def _cheapest_way(tolls: Array, start: int, goal: int) -> list[int]:
    starts = np.full(tolls.shape, math.inf)
    starts.flat[goal] = 0.0
    parents = cheapest_parents(starts, tolls.astype(float))
    way = [start]
    while way[-1] != goal:
        way.append(int(parents[way[-1]]))
    return way


def _resampled(way: Array) -> Array:
    along = np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(way, axis=0).T))])
    wanted = np.arange(0.0, along[-1] + _SPACING, _SPACING)
    return np.column_stack([np.interp(wanted, along, axis) for axis in way.T])


def _edge_on(field: CostField, robot: RobotConfig, way: Array) -> Obstruction | None:
    """What lies where the (n, 2) points `way` first come to ground that carries no foot."""
    heights = field.height_at(way)
    # A chink of unknown ground in a drop is no support, however narrow.
    least = np.where(np.isnan(heights), robot.stance_width / 2, 0.0)
    crossed = np.flatnonzero(field.layer_at("support", way) < least)
    if not len(crossed):
        return None
    first = crossed[0]
    place = _xy(way[first])
    before = heights[: max(first, 1)][-round(_THICKEST / _SPACING) :]
    near = slice(first, first + round(_THICKEST / _SPACING))
    top = np.fmax.reduce(field.layer_at("wall_top", way[first : first + 2]))
    level = float(np.nanmedian(before)) if np.isfinite(before).any() else math.nan
    if math.isnan(level) and top == top:
        return Obstruction(Barrier.WALL, place, limit=robot.step_height)
    if top - level > robot.step_height:
        rise = float(np.fmax.reduce(heights[near], initial=top)) - level
        if rise < robot.height:
            return Obstruction(Barrier.STEP, place, rise, robot.step_height)
        return Obstruction(Barrier.WALL, place, limit=robot.step_height)
    missing = ~(heights[first:] > level - robot.step_height)
    if not missing[: round(2 * field.resolution / _SPACING)].any():
        return Obstruction(Barrier.FORBIDDEN, place)
    first += int(np.argmax(missing))
    banks = np.flatnonzero(heights[first:] > level - robot.step_height)
    hollow = way[first : first + banks[0]] if len(banks) else way[first:]
    width = len(hollow) * _SPACING if len(banks) else math.inf
    floor = np.fmin(field.height_at(hollow), field.layer_at("bound", hollow))
    if (floor[: round(_WIDEST_GAP / _SPACING)] < level - robot.step_height / 2).any():
        if width < _WIDEST_GAP:
            return Obstruction(Barrier.GAP, place, width, robot.max_gap)
        return Obstruction(Barrier.DROP, place, limit=robot.step_height)
    # Sensors that saw the ground on both sides have looked here too.
    looked = width < 2 * _WIDEST_GAP and first * _SPACING + width > _BLIND
    return Obstruction(Barrier.NO_RETURN if looked else Barrier.UNSEEN, place)


def _squeeze_on(field: CostField, robot: RobotConfig, way: Array) -> Obstruction | None:
    """Where the (n, 2) points `way` are first too steep, or else narrowest if too narrow."""
    slopes = field.layer_at("slope", way)
    if (steep := slopes > robot.max_slope).any():
        place = _xy(way[np.argmax(steep)])
        return Obstruction(Barrier.SLOPE, place, float(slopes[steep].max()), robot.max_slope)
    tight = np.flatnonzero(field.layer_at("support", way) < robot.width / 2 + field.resolution)
    if not len(tight):
        return None
    around = np.clip(tight + np.array([[-20], [20]]), 0, len(way) - 1)
    ahead = way[around[1]] - way[around[0]]
    left = ahead[:, ::-1] * [-1, 1] / np.maximum(np.hypot(*ahead.T), 1e-9)[:, None]
    across = way[tight] + np.linspace(-0.15, 0.15, 13)[:, None, None] * left
    room = np.nan_to_num(field.layer_at("support", across), nan=math.inf)
    neck = np.argmin(room.max(axis=0))
    middle = across[np.argmax(room[:, neck]), neck]
    width = 2 * float(room[:, neck].max()) + field.resolution / 2
    if math.isfinite(field.layer_at("wall_top", middle)):
        width += 2 * field.resolution  # the foot of a wall is one cell wide
        if width < robot.width + field.resolution:
            return Obstruction(Barrier.NARROW_PASSAGE, _xy(middle), width, robot.width)
    elif width < robot.stance_width + 2 * field.packed.parameters.foot_margin + field.resolution:
        return Obstruction(Barrier.NARROW_SUPPORT, _xy(middle), width, robot.stance_width)
    return None


def _with_enclosure(wall: Obstruction, tight: Array, cells: list[int]) -> Obstruction:
    """Name the end whose open ground is the smaller, if it does not reach the lattice's rim."""
    regions = ndimage.label(~tight)[0].ravel()
    start, goal = regions[cells]
    if not (start and goal) or start == goal:
        return wall
    areas = np.bincount(regions)
    areas[regions[0]] = len(regions)
    return replace(wall, shut_in="goal" if areas[goal] <= areas[start] else "start")


def _xy(point: Array) -> tuple[float, float]:
    return float(point[0]), float(point[1])
