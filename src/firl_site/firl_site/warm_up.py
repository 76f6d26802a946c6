"""Checks a site before any node starts, and compiles what a zone that is added later will need."""

from pathlib import Path

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.site import SiteConfig, Zone
from firl_site import checks
from firl_site.memory import SiteMemory
from firl_terrain.cost.zones import with_zones


def warm_up_site(config: SiteConfig, robot: RobotConfig) -> None:
    """Raises InputError for a site that cannot be used."""
    folder = Path(config.folder)
    survey, annotations = checks.load_site(folder, robot)
    if config.start:
        checks.named_place(annotations, config.start, folder)
    x, y, z = survey.ground[0][0].tolist()
    pose = np.array([x, y, 0.0])
    memory = SiteMemory(robot, survey.tiles)
    memory.set_zones([Zone(type="keep_out", polygon=((x, y), (x + 1, y), (x, y + 1)))])
    checks.keep_out_at(memory.zones.table, robot, pose, z)
    with_zones(checks.field_round(survey, robot, pose, z), memory.zones.table, np.zeros(4), z)
