"""The site that a running stack is on: its files, and where the robot is in it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from firl_core.io.site_file import SiteFile
from firl_core.robot import SharedConfig
from firl_core.site import SITE_FRAME, Annotations, Fix, FixState, Place, SiteConfig, to_site
from firl_core.state import BodyState, Cloud, Transform
from firl_core.transforms import TransformBuffer, TransformError, TransformPendingError
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError, InputError
from firl_site import checks
from firl_site.localisation.localiser import Localiser
from firl_site.localisation.lookouts import find_lookout
from firl_site.localisation.storeys import Storeys
from firl_site.memory import SiteMemory
from firl_site.storey import ON_SURFACE
from firl_site.survey import Survey
from firl_terrain.config import CostConfig

_EXTERNAL_AGE = 2.0  # s by which another localiser's transform may be old
_SWEEP_AGE = 2.0  # s


class ActiveSite:
    """Call `update` at each tick, while nothing reads `memory`. It follows edits of site.yaml.

    `link` is the transform from `map` that its own localiser has last put in the tree.
    """

    def __init__(
        self,
        config: SiteConfig,
        cost: CostConfig,
        shared: SharedConfig,
        transforms: TransformBuffer,
    ) -> None:
        self.config = config
        self.folder = Path(config.folder)
        self.name = self.folder.resolve().name
        self._robot = shared.robot
        self._transforms = transforms
        if shared.robot.odom_frame.lstrip("/") == SITE_FRAME:
            raise InputError(f"with a site, robot.odom_frame cannot be its frame, '{SITE_FRAME}'")
        self._file = SiteFile(self.folder)
        self.survey = Survey.load(self.folder).suited_to(cost, shared)
        checks.check_annotations(self.survey, self.annotations, self._robot, self.folder)
        self._checked = self.annotations
        self._misfit = ""
        self._storeys = Storeys(self.survey)
        self._localiser = Localiser(self._storeys, config)
        self.reset()
        if config.start:
            self.start_at(config.start)

    @property
    def annotations(self) -> Annotations:
        """The places and zones, as site.yaml last had them."""
        return self._file.annotations

    @property
    def problem(self) -> str:
        """What is wrong with site.yaml since it was edited; empty if nothing is."""
        return self._file.problem or self._misfit

    @property
    def doubt(self) -> str:
        """Why no arrival may be claimed, although `fix` is good; empty if there is no reason."""
        return self._localiser.doubt

    @property
    def is_placed(self) -> bool:
        """Whether `fix` has an offset at all, if only a guessed one."""
        return self.fix.state is not FixState.WAITING or self._guessed

    def reset(self) -> None:
        """The odometry has started anew."""
        self._localiser.reset()
        self.fix = self._localiser.fix(-math.inf)
        self.memory = SiteMemory(self._robot, self.survey.tiles, self.survey.columns)
        self.memory.sightings += 1  # the survey is older than any goal, so its doors are retried
        self.memory.set_zones(self.annotations.zones)
        self._sweep: Cloud | None = None
        self.link: Transform | None = None
        self._guessed = False
        self._jumps = self._localiser.jumps

    def add_sweep(self, sweep: Cloud) -> None:
        """Take recent returns, in the odometry frame."""
        self._sweep = sweep

    def guess(self, pose: ArrayLike, z: float | None = None) -> None:
        """The robot stands at about this (x, y, yaw) of the site, on the storey nearest to `z`.

        The origin is what a client sends that was given no pose, so it never replaces another.
        """
        given = np.array(pose, float)
        if not np.isfinite([*given, z or 0.0]).all():
            raise InputError("the initial pose is not finite")
        if self.config.localiser == "firl" and (given.any() or z or not self.is_placed):
            usual = -math.inf if z is None else z
            self._take_guess(
                given, checks.ground_at(self.survey, "initial pose", given, None, usual)
            )

    def start_at(self, name: str) -> None:
        """The robot stands at a named place."""
        place = checks.named_place(self.annotations, name, self.folder)
        pose = np.array(place.pose)
        self._take_guess(pose, checks.ground_at(self.survey, f"place {name!r}", pose, place.z))

    def here(self, state: BodyState) -> Place:
        """Where the robot stands."""
        if not self.fix.good:
            raise FirlError(self.fix.message)
        if self.doubt:
            self.ask_operator()
            raise FirlError(self.doubt)
        return self.believed_place(state)

    def ask_operator(self) -> None:
        """Call it on reporting `doubt`. The next pose on the same storey then ends that."""
        self._localiser.ask_operator()

    def lookout(self, state: BodyState, tried: Sequence[Place]) -> Place | None:
        """A place on this floor from which `doubt` may be ended, away from those `tried`."""
        here = self.believed_place(state)
        place = np.array([*here.pose[:2], here.z])
        spots = np.array([[*one.pose[:2], one.z] for one in tried]).reshape(-1, 3)
        return find_lookout(self._storeys, self.memory, place, self._localiser.rivals, spots)

    def believed_place(self, state: BodyState) -> Place:
        """As `here`, however unsure that is."""
        offset = self.fix.offset
        x, y, yaw = to_site(offset, state.pose).tolist()
        level = float(state.position[2] - self._robot.body_height + offset[2])
        tops = self.survey.columns.tops(np.array([x, y]))
        z = next(iter(tops[np.abs(tops - level) < ON_SURFACE]), level)
        pose = round(x, 3), round(y, 3), round(float(se2.wrap(yaw + offset[3])), 3)
        return Place(pose=pose, z=round(float(z), 2) + 0.0)

    def require_place(self, label: str, place: Place) -> None:
        """An InputError about `label`, if the place is in a wall, off the ground or kept out of."""
        checks.require_place(self.survey, self.memory, label, place)

    def update(self, now: float, state: BodyState | None, ground: float) -> None:
        """`ground` is the height under the robot, in the odometry frame."""
        self._follow_file()
        if self.config.localiser == "external":
            self.fix = self._external(now)
        elif state is not None:
            sweep = self._sweep
            self._sweep = None
            fresh = sweep is not None and abs(now - sweep.stamp) < _SWEEP_AGE
            self._localiser.update(state, ground, sweep.points if sweep and fresh else None)
            self.fix = self._localiser.fix(now)
            if self.is_placed:
                self.link = self._link_to_root()
                self._transforms.add(self.link)
        if self._jumps != self._localiser.jumps:  # what it saw while it was wrong is wrong too
            self._jumps = self._localiser.jumps
            self.memory.forget_sightings()
        self.memory.locate(self.fix.offset)

    def _link_to_root(self) -> Transform:
        """A frame has one parent, so if the odometry's has one already, `map` goes above that."""
        odom = self._robot.odom_frame.lstrip("/")
        link = self.fix.transform(odom)
        root = [frame for frame in self._transforms.lineage(odom) if frame != SITE_FRAME][-1]
        if root == odom:
            return link
        odom_from_root = self._transforms.lookup(odom, root)
        turn = Rotation.from_quat(link.rotation)
        translation = turn.apply(odom_from_root[:3, 3]) + link.translation
        rotation = (turn * Rotation.from_matrix(odom_from_root[:3, :3])).as_quat()
        return Transform(link.stamp, SITE_FRAME, root, translation, rotation)

    def _take_guess(self, pose: Array, ground: float) -> None:
        self._localiser.guess(pose, ground)
        self._guessed = self.config.localiser == "firl"

    def _follow_file(self) -> None:
        self._file.refresh()
        if self.annotations is self._checked:
            return
        edited = replace(self.annotations, places=_changed(self._checked, self.annotations))
        self._checked = self.annotations
        self.memory.set_zones(self.annotations.zones)
        try:
            checks.check_annotations(self.survey, edited, self._robot, self.folder)
            self._misfit = ""
        except InputError as error:
            self._misfit = str(error)

    def _external(self, now: float) -> Fix:
        odom = self._robot.odom_frame
        try:
            site_from_odom = self._transforms.lookup(SITE_FRAME, odom)
        except TransformError as error:
            return Fix(now, FixState.WAITING, f"no localiser has placed the robot: {error}")
        yaw = math.atan2(site_from_odom[1, 0], site_from_odom[0, 0])
        offset = np.append(site_from_odom[:3, 3], yaw)
        with suppress(TransformError):  # of a transform that is newer than that
            try:
                self._transforms.lookup(SITE_FRAME, odom, now - _EXTERNAL_AGE)
            except TransformPendingError:
                message = f"the robot is lost: the transform from '{SITE_FRAME}' has stopped coming"
                return Fix(now, FixState.LOST, message, offset)
        return Fix(now, FixState.LOCALISED, "localised by another node", offset)


def _changed(before: Annotations, after: Annotations) -> dict[str, Place]:
    return {name: place for name, place in after.places.items() if before.places.get(name) != place}
