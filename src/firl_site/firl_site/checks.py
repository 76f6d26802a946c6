"""A site's places and zones against its survey."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from firl_core.io.site_file import SITE_FILE, read_annotations, zone_label
from firl_core.limits import limits_envelope
from firl_core.robot import RobotConfig, SharedConfig
from firl_core.site import Annotations, Place, Zone
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_site.columns import RESOLUTION, cell_at
from firl_site.memory import SiteMemory
from firl_site.survey import Survey
from firl_site.tiles import OPEN, cell_of
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.stance import OBSTACLE
from firl_terrain.cost.zones import KEEP_OUT, STOREY_BAND, ZoneTable, footprint_gap, is_on_storey

HEIGHT_TOLERANCE = 0.7  # m from a z to the ground that it means
_OVERLAP = 0.08  # m by which a place may seem to lie in a wall, since no survey is exact
_AROUND = 1.0  # m of ground round the footprint that bear on whether it fits
_NEAR = np.array([(x, y) for x in (0, -0.2, 0.2) for y in (0, -0.2, 0.2)])


def load_site(folder: Path, robot: RobotConfig) -> tuple[Survey, Annotations]:
    """Raises an InputError that names the file, the entry and the cause."""
    annotations = read_annotations(folder)
    survey = Survey.load(folder)
    check_annotations(survey, annotations, robot, folder)
    return survey, annotations


def check_annotations(
    survey: Survey, annotations: Annotations, robot: RobotConfig, folder: Path
) -> None:
    """Every zone must lie on a storey, and the body must fit at every place.

    A place in a keep-out is refused only when it is gone to: a room may be shut for a day.
    """
    for index, zone in enumerate(annotations.zones):
        if problem := zone_problem(survey, zone):
            raise InputError(f"{folder / SITE_FILE}: {zone_label(zone, index)}: {problem}")
    for name, place in annotations.places.items():
        require_ground(survey, robot, f"{folder / SITE_FILE}: place {name!r}", place)


def doubts(survey: Survey, annotations: Annotations, robot: RobotConfig) -> list[str]:
    """What is allowed, and yet is more likely a slip."""
    ground = survey.ground[0][:, :2]
    low, high = ground.min(axis=0), ground.max(axis=0)
    found = [
        f"{zone_label(zone, index)} lies wholly off the surveyed ground"
        for index, zone in enumerate(annotations.zones)
        if (np.min(zone.polygon, axis=0) > high).any() or (np.max(zone.polygon, axis=0) < low).any()
    ]
    table = ZoneTable.of(annotations.zones)
    for name, place in annotations.places.items():
        pose = np.array(place.pose)
        index = keep_out_at(table, robot, pose, ground_at(survey, name, pose, place.z))
        if index is not None:
            zone = zone_label(annotations.zones[index], index)
            found.append(f"place {name!r} lies in the keep-out {zone}, and cannot be gone to")
    return found


def named_place(annotations: Annotations, name: str, folder: Path) -> Place:
    """Or an InputError that names the file."""
    try:
        return annotations.place(name)
    except InputError as error:
        raise InputError(f"{folder / SITE_FILE}: {error}") from None


def zone_problem(survey: Survey, zone: Zone) -> str:
    """A zone whose z is wrong would hold nowhere, and nobody would notice."""
    if zone.z is None:
        return ""
    places = survey.ground[0]
    if (np.abs(places[:, 2] - zone.z) <= STOREY_BAND).any():
        return ""
    return f"z is {zone.z:g}, but the storeys are at: {_listed(np.array(survey.storeys()))}"


def require_ground(survey: Survey, robot: RobotConfig, label: str, place: Place) -> float:
    """The height of the ground at a place where the body fits, or an InputError about `label`."""
    pose = np.array(place.pose)
    level = ground_at(survey, label, pose, place.z)
    if problem := stance_problem(field_round(survey, robot, pose, level), pose, level):
        raise InputError(f"{label}: {problem}")
    return level


def require_place(survey: Survey, memory: SiteMemory, label: str, place: Place) -> float:
    """As `require_ground`, and the place must be outside the keep-outs that `memory` has."""
    level = require_ground(survey, memory.robot, label, place)
    index = keep_out_at(memory.zones.table, memory.robot, np.array(place.pose), level)
    if index is not None:
        zone = zone_label(memory.given_zones[index], index)
        raise InputError(f"{label}: it lies in the keep-out {zone}")
    return level


def ground_at(
    survey: Survey, label: str, point: Array, z: float | None, usual: float = -math.inf
) -> float:
    """The storey that `z` picks at a point. With no `z`, the nearest to the `usual` height.

    Where the body fits on none, this is the level of the ground beside, or the obstacle's top.
    """
    near = np.concatenate([survey.tiles.column(cell) for cell in cell_of(point[:2] + _NEAR)])
    own = survey.tiles.column(cell_of(point))
    tops = survey.columns.tops(point)
    choices = [own["level"][own["kind"] == OPEN], near["level"], tops]
    for levels in (np.asarray(levels, float) for levels in choices if len(levels)):
        wanted = np.clip(usual, levels.min(), levels.max()) if z is None else z
        level = float(levels[np.abs(levels - wanted).argmin()])
        if z is None or abs(level - z) <= HEIGHT_TOLERANCE:
            return level
    where = f"({point[0]:.2f}, {point[1]:.2f})"
    if z is None or not len(tops):
        raise InputError(f"{label}: the site has no ground at {where}")
    bottom, top = survey.columns.nearest(cell_at(point), np.full((1, 1), z, np.float32))[0, 0]
    if bottom - HEIGHT_TOLERANCE < z < top:
        return z
    raise InputError(f"{label}: z is {z:g}, but the ground at {where} is at: {_listed(tops)}")


def field_round(survey: Survey, robot: RobotConfig, pose: Array, level: float) -> CostField:
    """The site's ground round a pose."""
    half = math.ceil((robot.length / 2 + _AROUND) / RESOLUTION)
    terrain = survey.columns.sheet(cell_at(pose) - half, np.full((2 * half + 1,) * 2, level), robot)
    return _mapper(robot).build(terrain.sealed(), limits_envelope(robot.limits))


def stance_problem(field: CostField, pose: Array, level: float) -> str:
    """Why the body cannot stand at a pose; empty if it can."""
    code, reason = field.why(pose)
    if field.height_at(pose) > level + HEIGHT_TOLERANCE:
        return "it lies in a wall or an obstacle"
    if field.margin(pose) >= -_OVERLAP:
        return ""
    in_wall = field.stances(pose).wall_margin < 0 and code == OBSTACLE
    return "it lies in a wall or an obstacle" if in_wall else f"the body cannot stand: {reason}"


def keep_out_at(zones: ZoneTable, robot: RobotConfig, pose: Array, level: float) -> int | None:
    """The index of a keep-out that the body would touch, at a pose of the site."""
    x, y, yaw = np.asarray(pose, float).tolist()
    rules = zones.rules
    near = (rules["west"] - robot.length < x) & (x < rules["east"] + robot.length)
    for index in np.flatnonzero(near & (rules["kind"] == KEEP_OUT)).tolist():
        touches = footprint_gap(zones, index, (x, y, yaw), robot.length, robot.width) < 0.05
        if touches and is_on_storey(zones, index, float(level)):
            return int(index)
    return None


@lru_cache(1)
def _mapper(robot: RobotConfig) -> CostMapper:
    return CostMapper(CostConfig(), SharedConfig(robot=robot))


def _listed(heights: Array) -> str:
    return ", ".join(f"{round(height, 2) + 0.0:g}" for height in heights.tolist())
