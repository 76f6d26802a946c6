"""From a mission's steps to behaviours, with every check that can be made before moving."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from firl_core.goal import Goal
from firl_core.robot import RobotConfig
from firl_core.site import SITE_FRAME, Place
from firl_core.transforms import TransformError
from firl_geometry.errors import FirlError, InputError
from firl_nav.behavior import Behavior
from firl_nav.behaviors.call_service import CallService, Services
from firl_nav.behaviors.wait import Wait
from firl_nav.executive import Executive
from firl_nav.goal_frames import is_world_frame
from firl_nav.missions.definition import Mission, MissionStep, Target
from firl_nav.missions.sequence import Leg
from firl_nav.places import find_place
from firl_site.itinerary import Itinerary

_RETRIES = 2  # of `on_failure: retry`, and of the way home


class MissionLegs:
    """Building one checks the mission: an InputError gives `source`, the step and the cause.

    A place is looked up again when its step begins, so an edit of the site counts from then on.
    """

    def __init__(
        self,
        mission: Mission,
        source: str,
        executive: Executive,
        robot: RobotConfig,
        services: Services,
        max_distance: float,
        default_frame: str,
    ) -> None:
        self._mission = mission
        self._source = source
        self._executive = executive
        self._robot = robot
        self._services = services
        self._max_distance = max_distance
        self.frame = mission.frame or default_frame
        self._check()
        self.steps = [self._leg(step) for step in mission.steps]
        self.home: Leg | None = None
        if mission.home is not None:
            self.home = self._leg(
                MissionStep(go=mission.home, retries=_RETRIES, on_failure="abort")
            )

    def _leg(self, step: MissionStep) -> Leg:
        rule = step.on_failure or self._mission.on_failure
        given = (step.retries, self._mission.retries, _RETRIES if rule == "retry" else 0)
        retries = next(count for count in given if count is not None)
        return Leg(str(step), partial(self._behavior, step), retries, rule == "skip")

    def _behavior(self, step: MissionStep, passed: int) -> Behavior:
        executive = self._executive
        if step.go:
            return executive.go_to_pose(self._goal(step.go))
        if step.through:
            goals = [self._goal(target) for target in step.through]
            return executive.go_through(goals, passed)
        if step.dock:
            return executive.views.return_to(executive.views.load(step.dock), step.dock)
        if step.call:
            return CallService(self._services, step.call, step.timeout)
        return Wait(step.wait or 0.0)

    def place(self, target: Target) -> Place:
        """In the site's frame if it has a name, and otherwise in `frame`."""
        if target.pose is None:
            return find_place(self._executive, str(target.place))
        return Place(pose=target.pose, z=target.z)

    def _goal(self, target: Target) -> Goal:
        goal = self.place(target).goal
        return goal if target.pose is None else replace(goal, frame=self.frame)

    def _check(self) -> None:
        mission = self._mission
        with self._naming("frame"):
            self._check_frame()
        before: Goal | None = None
        for number, step in enumerate(mission.steps, 1):
            with self._naming(f"step {number}"):
                for target in step.targets:
                    before = self._check_target(target, before)
                if step.call:
                    self._services.require(step.call)
                if step.dock:
                    self._behavior(step, 0)
        if mission.home is not None:
            with self._naming("home"):
                self._check_target(mission.home, before)
        if site := self._executive.site:
            self._check_on_site(Itinerary(site.survey, self._robot, site.annotations.zones))

    def _check_on_site(self, itinerary: Itinerary) -> None:
        """A second loop begins where the first has ended. A step that may be skipped may fail."""
        mission = self._mission
        for again in ("", ", in the second loop")[: mission.loops]:
            for number, step in enumerate(mission.steps, 1):
                with self._naming(f"step {number}{again}"):
                    may_fail = (step.on_failure or mission.on_failure) == "skip"
                    for target in step.targets:
                        self._visit(itinerary, target, may_fail)
        if mission.home is not None:
            with self._naming("home"):
                self._visit(itinerary, mission.home, may_fail=False)

    def _visit(self, itinerary: Itinerary, target: Target, may_fail: bool) -> None:
        if self._goal(target).frame == SITE_FRAME:
            label = f"place {target.place!r}" if target.place else str(target)
            itinerary.visit(label, self.place(target), may_fail)
        else:
            itinerary.lose_track()

    def _check_frame(self) -> None:
        robot = self._robot
        if self.frame == robot.odom_frame or (self._executive.site and self.frame == SITE_FRAME):
            return
        transforms = self._executive.inputs(0.0).transforms
        try:
            transforms.lookup(robot.odom_frame, self.frame)
        except TransformError as error:
            raise InputError(str(error)) from None
        if not is_world_frame(self.frame, transforms, robot):
            raise InputError(f"'{self.frame}' is neither '{robot.odom_frame}' nor a frame above it")

    def _check_target(self, target: Target, before: Goal | None) -> Goal:
        goal = self._goal(target)
        on_site = self._executive.site is not None and goal.frame == SITE_FRAME
        if not on_site and before is not None and before.frame == goal.frame:
            distance = math.dist(before.position[:2], goal.position[:2])
            if distance > self._max_distance:
                limit = f"planner.max_distance of {self._max_distance:g} m"
                raise InputError(f"{target} is {distance:.4g} m from the pose before, past {limit}")
        return goal

    @contextmanager
    def _naming(self, entry: str) -> Iterator[None]:
        try:
            yield
        except FirlError as error:
            raise InputError(f"mission {self._source}: {entry}: {error}") from None
