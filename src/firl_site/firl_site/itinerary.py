"""A round of places on a site, checked before the robot moves."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from firl_core.robot import RobotConfig
from firl_core.site import Place, Zone
from firl_geometry.errors import InputError
from firl_site import checks
from firl_site.memory import SiteMemory
from firl_site.route import Router
from firl_site.storey import ON_SURFACE, Storey
from firl_site.survey import Survey


class _Stop(NamedTuple):
    label: str
    x: float
    y: float
    level: float


class Itinerary:
    """Visit the places in their order. What the robot has seen today does not count.

    A wall that shuts a place off is no fault, since it may be a door that is open by now.
    """

    def __init__(self, survey: Survey, robot: RobotConfig, zones: Sequence[Zone]) -> None:
        self._survey = survey
        self._memory = SiteMemory(robot, survey.tiles)
        self._memory.set_zones(zones)
        self._stop_at = cache(self._find_stop)
        self._obstacle = cache(self._find_obstacle)
        self._last: _Stop | None = None

    def visit(self, label: str, place: Place, may_fail: bool = False) -> None:
        """Raise an InputError about `label` if the robot cannot stand there, or cannot get there.

        If it `may_fail`, a place to which no way leads is passed over instead.
        """
        last = self._last
        stop = self._stop_at(label, place, None if last is None else last.level)
        if last is None or stop is None or not (obstacle := self._obstacle(last, stop)):
            self._last = stop
        elif not may_fail:
            raise InputError(f"{label} cannot be reached from {last.label}: {obstacle}")

    def lose_track(self) -> None:
        """The robot goes somewhere that is not given in the site's frame."""
        self._last = None

    def _find_stop(self, label: str, place: Place, coming_from: float | None) -> _Stop | None:
        """Without a z, the robot's storey is meant. None if that is not known, and matters."""
        point = np.array(place.pose)
        if place.z is None and coming_from is not None:
            level = checks.ground_at(self._survey, label, point, None, coming_from)
            place = Place(pose=place.pose, z=level)
        elif place.z is None and len(self._memory.storeys(point)) > 1:
            self._require_any_storey(label, place)
            return None
        level = checks.require_place(self._survey, self._memory, label, place)
        return _Stop(label, *place.pose[:2], level)

    def _require_any_storey(self, label: str, place: Place) -> None:
        errors = []
        for level in sorted(self._memory.storeys(np.array(place.pose)).tolist()):
            try:
                self._find_stop(label, Place(pose=place.pose, z=level), None)
                return
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _find_obstacle(self, start: _Stop, end: _Stop) -> str:
        storey = Storey(end.level, ON_SURFACE)
        return Router(self._memory, 0.0).obstacle(np.array(start[1:]), np.array(end[1:]), storey)
