"""Why there is no path. A point may go anywhere, at a price: its cheapest way shows the barrier."""

import math
from dataclasses import replace

import numpy as np
import scipy

from firl_core.robot import RobotConfig
from firl_geometry import polyline, se2
from firl_geometry.arrays import Array
from firl_planner.lattice.grid import Lattice
from firl_planner.obstruction import Barrier, Obstruction
from firl_terrain.cost import stance
from firl_terrain.cost.bridging import GAP_DEPTH
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.dijkstra import cheapest_parents
from firl_terrain.cost.ground_rules import GroundView, Rule, classify

# What a metre costs; more where the body is too wide; and over an edge, for each metre of height.
_PLAIN_TOLL = 10.0
_TIGHT_TOLL = 100.0
_EDGE_TOLL = 1000.0
_UNSEEN_TOLL = 100.0  # so that a chink in a far wall is not blamed before a barrier on the way
_UNKNOWN_HEIGHT = 0.4  # m that an edge counts for where the ground is unknown
_TALLEST = 1.5  # m that any edge counts for
_ON_EDGE = 0.11  # m from ground that carries no foot
_SPACING = 0.01  # m between the points at which a barrier is measured
_THICKEST = 0.4  # m past an edge within which its wall's top is looked for
_FIRST_TREAD = 0.28  # m past an edge over which its height is taken, short of a second riser
_WIDEST_GAP = 1.5  # m; a wider one is a drop
_BLIND = 1.0  # m from the body's centre, within which ground may never have been in view
_RISER = 0.2  # m along the way, over which one step is taken however its edge was mapped
_WALL_BASE = 3  # cells from a wall, within which it is what carries no foot
_FALSE_RETURNS = 0.02  # of the cells round a place, that reflections may show as low
_SURROUNDINGS = 3.0  # m round a goal, in which the floor is told from what stands on it


def at_pose(field: CostField, robot: RobotConfig, pose: Array) -> Obstruction:
    """Why the body may not stand at a pose."""
    return replace(_broken_rule(field, robot, pose), heading=float(pose[2]))


def at_goal(field: CostField, robot: RobotConfig, start: Array, goal: Array) -> Obstruction:
    """Why the body may not stand at the pose `goal`, as seen from the pose `start`.

    To feet that are put on top of a crate its sides are drops, and from inside a pit they are
    walls. So what lies under the body decides, by the rules that the report and the console draw.
    """
    found = at_pose(field, robot, goal)
    if found.barrier not in (Barrier.WALL, Barrier.DROP):
        return found
    feet = np.append(start[:2], np.nan_to_num(field.height_at(start)))
    view = GroundView.of(field, goal, _SURROUNDINGS)._replace(feet=feet)
    resolution, origin, cells = classify(view, robot)
    rows, columns = np.indices(cells.shape) * resolution
    centres = np.stack([origin[0] + columns, origin[1] + rows, 0 * rows], axis=-1)
    reach = np.array([robot.length, robot.width]) / 2 + resolution
    under = cells[(np.abs(se2.between(goal, centres)[..., :2]) <= reach).all(axis=-1)]
    rise = under["height"] - under["level"]
    # A beam on the robot's own level stands above the floor too, but is no obstacle.
    raised = (rise > robot.step_height) & (np.abs(under["height"] - feet[2]) > robot.step_height)
    if (raised & (under["rule"] == Rule.WALL)).any():
        return replace(found, barrier=Barrier.WALL)
    if found.barrier is Barrier.DROP and _gives_no_return(field, robot, goal, feet[2]):
        return replace(found, barrier=Barrier.NO_RETURN, limit=None)
    if Rule.DROP in under["rule"]:
        return replace(found, barrier=Barrier.DROP)
    if found.barrier is Barrier.DROP and Rule.FORBIDDEN in under["rule"]:
        return replace(found, barrier=Barrier.FORBIDDEN, limit=None)
    return found


def _gives_no_return(field: CostField, robot: RobotConfig, pose: Array, level: float) -> bool:
    """Whether ground at a pose is unknown, and little near it is seen to lie under `level`."""
    around = _square(field, pose[:2], robot.length)
    heights = field.height_at(around)
    lowest = np.fmin(heights, field.layer_at("bound", around))
    lower = lowest < level - robot.step_height / 2
    underfoot = field.seen_margin(pose) <= field.packed.parameters.foot_margin
    unknown = underfoot or np.isnan(field.height_at(pose))
    return bool(unknown and lower.mean() < _FALSE_RETURNS)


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
    on_grid = np.clip(points, field.origin, field.origin + field.size - field.resolution)
    support, slope, ground = (
        field.layer_at(name, on_grid) for name in ("support", "slope", "height")
    )
    tight = (support < robot.width / 2) | (slope > robot.max_slope)
    edges = _edge_heights(field, on_grid, lattice.step, float(field.height_at(ends[0])))
    tolls = _PLAIN_TOLL + _TIGHT_TOLL * tight + _EDGE_TOLL * edges + _UNSEEN_TOLL * np.isnan(ground)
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


def _edge_heights(field: CostField, points: Array, step: float, own: float) -> Array:
    """For a grid of points `step` apart, the metres that each one's edge counts for, or 0.

    `own` is the height of the robot's ground, to which a beam over a pit is no wall.
    """
    support, ground, top, sunken = (
        field.layer_at(name, points) for name in ("support", "height", "wall_top", "sunken")
    )
    unknown = np.isnan(ground)
    broad = scipy.ndimage.binary_opening((support > _ON_EDGE) & ~unknown)  # as no wall's top is
    beside = scipy.ndimage.minimum_filter(
        np.where(broad, ground, np.inf), round(2 * _THICKEST / step) + 1
    )
    _, nearest = scipy.ndimage.distance_transform_edt(np.isinf(beside), return_indices=True)
    level = beside[tuple(nearest)]  # in a corner no open ground is that near
    rise = np.clip(np.nan_to_num(np.fmax(top, ground) - level), 0.1, _TALLEST)
    on_wall = ~broad & (ground > np.fmax(level, own) + _TALLEST / 2)
    on_edge = (support < _ON_EDGE) | on_wall | (unknown & (sunken < _ON_EDGE))
    on_edge |= scipy.ndimage.binary_dilation(on_wall) & unknown
    return np.asarray(on_edge * np.where(unknown, _UNKNOWN_HEIGHT, rise))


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
    along = polyline.distances(way)
    wanted = np.arange(0.0, along[-1] + _SPACING, _SPACING)
    return np.column_stack([np.interp(wanted, along, axis) for axis in way.T])


def _edge_on(field: CostField, robot: RobotConfig, way: Array) -> Obstruction | None:
    """What lies where the (n, 2) points `way` first come to ground that carries no foot."""
    heights = field.height_at(way)
    crossed = np.flatnonzero(_crossings(field, robot, way))
    if not len(crossed):
        return None
    first = crossed[0]
    place = _xy(way[first])
    before = heights[: max(first, 1)][-round(_THICKEST / _SPACING) :]
    near = slice(first, first + round(_FIRST_TREAD / _SPACING))
    edge = way[first : first + 2]
    tops = np.where(_beside_wall(field, edge, 0.0), field.layer_at("wall_top", edge), math.nan)
    top = np.fmax.reduce([*tops, heights[first]])
    level = float(np.nanmedian(before)) if np.isfinite(before).any() else math.nan
    if math.isnan(level) and np.isfinite(tops).any():
        return Obstruction(Barrier.WALL, place, limit=robot.step_height)
    missing = ~(heights[first:] > level - robot.step_height)
    falls_away = missing[: round(2 * field.resolution / _SPACING)].any()
    # The way may meet an edge at a slant, or on a cell that was mapped halfway up it.
    beside = field.height_at(_square(field, way[first], _WALL_BASE * field.resolution))
    if not falls_away:
        top = np.fmax.reduce(beside, initial=top)
    if top - level > robot.step_height:
        return _too_high(robot, place, float(np.fmax.reduce(heights[near], initial=top)) - level)
    if not falls_away:
        if (beside < level - robot.step_height).any():
            return Obstruction(Barrier.DROP, place, limit=robot.step_height)
        return Obstruction(Barrier.FORBIDDEN, place)
    first += int(np.argmax(missing))
    banks = np.flatnonzero(heights[first:] > level - robot.step_height)
    hollow = way[first : first + banks[0]] if len(banks) else way[first:]
    width = len(hollow) * _SPACING if len(banks) else math.inf
    floor = np.fmin(field.height_at(hollow), field.layer_at("bound", hollow))
    if (floor[: round(_WIDEST_GAP / _SPACING)] < level - robot.step_height / 2).any():
        if robot.max_gap < width < _WIDEST_GAP:
            return Obstruction(Barrier.GAP, place, width, robot.max_gap)
        return Obstruction(Barrier.DROP, place, limit=robot.step_height)
    rise = float(np.fmax.reduce(beside, initial=-math.inf)) - level
    if rise > robot.step_height and width < _THICKEST:  # an unseen part of a wall or a riser
        return _too_high(robot, place, rise)
    # Sensors that saw the ground on both sides have looked here too.
    looked = width < 2 * _WIDEST_GAP and first * _SPACING + width > _BLIND
    return Obstruction(Barrier.NO_RETURN if looked else Barrier.UNSEEN, place)


def _too_high(robot: RobotConfig, place: tuple[float, float], rise: float) -> Obstruction:
    if rise < robot.height:
        return Obstruction(Barrier.STEP, place, rise, robot.step_height)
    return Obstruction(Barrier.WALL, place, limit=robot.step_height)


def _crossings(field: CostField, robot: RobotConfig, way: Array) -> Array:
    """Which of the (n, 2) points `way` lie on a barrier.

    The cheapest way finds every chink that noise has left in one. So where the body is too wide,
    a step or a hollow under the way itself counts too: that is no passage, however it was mapped.
    """
    heights = field.height_at(way)
    support = field.layer_at("support", way)
    steps = np.arange(len(way))
    last_known = np.maximum.accumulate(np.where(np.isfinite(heights), steps, 0))
    behind = heights[last_known][np.maximum(steps - round(_RISER / _SPACING), 0)]
    stepped = np.abs(heights - behind) > robot.step_height
    sunken = np.isnan(heights) & (field.layer_at("bound", way) < behind - GAP_DEPTH)
    hollow = np.isnan(heights) & np.isin(last_known, last_known[sunken])  # from its near bank
    tight = support < robot.width / 2 + field.resolution
    least = np.where(np.isnan(heights), robot.stance_width / 2, 0.0)
    return np.asarray((support < least) | tight & (stepped | hollow))


def _beside_wall(field: CostField, points: Array, room: float) -> Array:
    """Whether a wall's base is within `room` metres of each of the (..., 2) points."""
    wall = np.stack([field.layer_at(name, points) for name in ("wall_x", "wall_y")], axis=-1)
    apart = np.linalg.norm(field.origin + wall - points, axis=-1)
    near = apart <= room + _WALL_BASE * field.resolution
    return np.asarray(near & np.isfinite(field.layer_at("wall_top", points)))


def _square(field: CostField, point: Array, reach: float) -> Array:
    """(n, 2) points, one in each cell within `reach` of a point along both axes."""
    count = round(reach / field.resolution)
    offsets = np.indices((2 * count + 1,) * 2).reshape(2, -1).T - count
    return np.asarray(point + field.resolution * offsets)


def _edges_unseen(field: CostField, point: Array, reach: float) -> bool:
    """Whether no ray has met or passed any of the unsupported ground round a point."""
    around = _square(field, point, reach)
    edges = around[field.layer_at("support", around) < 0]
    known = np.fmin(field.height_at(edges), field.layer_at("bound", edges))
    return bool(len(edges) and np.isnan(known).all())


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
    if _beside_wall(field, middle, width / 2):
        width += 2 * field.resolution  # the foot of a wall is one cell wide
        if width < robot.width + field.resolution:
            return Obstruction(Barrier.NARROW_PASSAGE, _xy(middle), width, robot.width)
    elif math.dist(way[0], middle) < _BLIND and _edges_unseen(field, middle, robot.width / 2):
        return Obstruction(Barrier.UNSEEN, _xy(middle))
    elif width < robot.stance_width + 2 * field.packed.parameters.foot_margin + field.resolution:
        return Obstruction(Barrier.NARROW_SUPPORT, _xy(middle), width, robot.stance_width)
    return None


def _with_enclosure(wall: Obstruction, tight: Array, cells: list[int]) -> Obstruction:
    """Name the end whose open ground is the smaller, if it does not reach the lattice's rim."""
    regions = scipy.ndimage.label(~tight)[0]
    start, goal = regions.flat[cells]
    at_rim = np.union1d(regions[[0, -1]], regions[:, [0, -1]])
    if not (start and goal) or start == goal or (start in at_rim and goal in at_rim):
        return wall
    areas = np.bincount(regions.ravel())
    areas[at_rim] = regions.size
    return replace(wall, shut_in="goal" if areas[goal] <= areas[start] else "start")


def _xy(point: Array) -> tuple[float, float]:
    return float(point[0]), float(point[1])
