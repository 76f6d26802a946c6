"""Places for a new site, from poses at which a robot once stood."""

from collections.abc import Iterable

import numpy as np

from firl_core.io.site_file import MAX_NAME
from firl_core.robot import RobotConfig
from firl_core.site import Place
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_site import checks
from firl_site.survey import Survey

_ENOUGH = 0.04  # m of margin
_STEPS = np.array(list(np.ndindex(17, 17, 13))) - [8, 8, 6]
_NUDGES = (_STEPS * [0.05, 0.05, 0.2])[np.argsort(np.linalg.norm(_STEPS * [1, 1, 2], axis=1))]


def standing_places(
    survey: Survey, robot: RobotConfig, stood: Iterable[tuple[str, Array, float]]
) -> tuple[dict[str, Place], list[str]]:
    """From names, (x, y, yaw) and heights. Also returns the names at which the body cannot stand.

    A pose that leaves less room than FiRL keeps is moved by up to 0.4 m.
    """
    places: dict[str, Place] = {}
    left_out = []
    for given, pose, z in stood:
        stem = "".join(filter(str.isprintable, given)).strip().lower()[: MAX_NAME - 6] or "place"
        names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(places) + 2))
        name = next(name for name in names if name not in places)
        poses = pose + _NUDGES
        field = checks.field_round(survey, robot, pose, z)
        fits = (field.margin(poses) >= _ENOUGH) & (np.abs(field.height_at(poses) - z) < 0.5)
        x, y, yaw = poses[fits.argmax()].tolist()
        height = float(np.nan_to_num(field.height_at([x, y]), nan=z))
        place = Place(pose=np.round([x, y, se2.wrap(yaw)], 3).tolist(), z=round(height, 2) + 0.0)
        try:
            checks.require_ground(survey, robot, name, place)
            places[name] = place
        except InputError:
            left_out.append(name)
    return places, left_out
