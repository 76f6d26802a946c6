"""A world as a mesh, such as a survey of it would give, and the site that is built from that."""

import itertools
from pathlib import Path

import numpy as np

from firl_core.io.site_file import SITE_FILE
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_sim.collision.rays import AXES, CENTRE, EXTENT, HALF
from firl_sim.worlds.world import World
from firl_site.building.from_mesh import survey_mesh
from firl_site.survey import Survey
from firl_terrain.scans.scan import EVERYTHING

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
_FACES = np.vstack([_QUADS[:, [0, 1, 2]], _QUADS[:, [0, 2, 3]]])


def world_survey(world: World, config: FirlConfig) -> Survey:
    """An exact one."""
    parts = survey_mesh(world_triangles(world), EVERYTHING, config.robot.height, lambda _: None)
    return Survey.of(*parts, config.cost, config)


def save_site(world: World, config: FirlConfig, folder: Path) -> Survey:
    """A site with no places or zones, from that survey."""
    survey = world_survey(world, config)
    survey.save(folder)
    (folder / SITE_FILE).touch()
    return survey


def world_triangles(world: World, rim: float = 2.0) -> Array:
    """(m, 3, 3): its boxes, on a floor that reaches `rim` metres past them and past both ends."""
    boxes = world.boxes[1:]
    axes = boxes[:, AXES:EXTENT].reshape(-1, 3, 3)
    corners = boxes[:, None, CENTRE:HALF] + (_CORNERS * boxes[:, None, HALF:AXES]) @ axes
    points = np.vstack([corners.reshape(-1, 3), world.start, world.goal])[:, :2]
    low = np.append(points.min(axis=0) - rim, world.floor - 0.2)
    high = np.append(points.max(axis=0) + rim, world.floor)
    floor = np.where(_CORNERS > 0, high, low)
    return np.asarray(np.vstack([[floor], corners])[:, _FACES].reshape(-1, 3, 3))
