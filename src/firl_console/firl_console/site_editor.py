"""The site on the board, and the operator's edits of its places and zones."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from firl_console import commands
from firl_console.board import Board
from firl_console.site_ground import site_rules
from firl_core.config import validate
from firl_core.io import site_file
from firl_core.robot import RobotConfig
from firl_core.site import Annotations, Place, Zone
from firl_geometry.errors import InputError
from firl_site import checks
from firl_site.survey import Survey


class SiteEditor:
    """Edits go to site.yaml, which the executive and the guard follow by themselves.

    The file is read and written in a thread of its own, so that a stop never waits for it.
    """

    def __init__(self, folder: Path, robot: RobotConfig, board: Board) -> None:
        self._robot = robot
        self._board = board
        self._file = site_file.SiteFile(folder)
        self._survey = Survey.load(folder)
        self._shown: tuple[Annotations, str] | None = None
        self._worker = ThreadPoolExecutor(1)
        self._reading = self._worker.submit(self._read)
        for rule_map in site_rules(self._survey, robot):
            board.atlas.paste(rule_map)

    def refresh(self) -> None:
        """Post the places and zones soon, if the file has changed."""
        if self._reading.done():
            self._reading = self._worker.submit(self._read)

    def edit(self, command: commands.Command) -> Future[None]:
        """If it ends in an InputError, nothing has changed."""
        return self._worker.submit(self._edit, command)

    def _read(self) -> None:
        file = self._file
        file.refresh()
        if self._shown and self._shown[0] is file.annotations and self._shown[1] == file.problem:
            return
        self._shown = file.annotations, file.problem
        places = file.annotations.places.items()
        site = {
            "name": file.folder.resolve().name,
            "problem": file.problem,
            "places": [{"name": name, **place.model_dump()} for name, place in places],
            "zones": [zone.model_dump(exclude_none=True) for zone in file.annotations.zones],
        }
        self._board.post("site", site)

    def _edit(self, command: commands.Command) -> None:
        """What is checked at a start is checked now, so that no edit can spoil the next one."""
        folder = self._file.folder
        match command:
            case commands.AddPlace():
                place = Place(pose=command.pose, z=command.z)
                checks.require_ground(self._survey, self._robot, "the place", place)
                site_file.add_place(folder, command.name, place)
            case commands.AddZone():
                zone = validate(Zone, command.zone, "the zone")
                if problem := checks.zone_problem(self._survey, zone):
                    raise InputError(f"the zone: {problem}")
                site_file.add_zone(folder, zone)
            case commands.Remove(do="remove_place"):
                site_file.remove_place(folder, command.name)
            case commands.Remove():
                site_file.remove_zone(folder, command.name)
