"""A site from one walk, on which an operator steers the simulated robot by sight."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from firl_core import spot
from firl_core.io.site_file import SITE_FILE, add_annotations
from firl_core.limits import limits_envelope
from firl_core.site import Annotations, Place, to_site
from firl_core.state import BodyState, Joints, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_pipeline.config import FirlConfig
from firl_pipeline.replay.walk_recorder import WalkRecorder
from firl_policy.control.tracking import pose_at
from firl_sim.simulator import Simulator
from firl_sim.worlds.mesh import world_survey
from firl_sim.worlds.world import World
from firl_site.building.from_walk import survey_walk
from firl_site.building.loops import close_loops, levelled
from firl_site.site_planner import SitePlan, SitePlanner
from firl_site.survey import Survey
from firl_terrain.mapping.cloud_queue import CloudQueue
from firl_terrain.mapping.mapper import TerrainMapper

_PACE = 0.75  # of the planned speed
_GAIN = 2.0  # 1/s
_LEAD = 0.3  # s
_REST = 1.5  # s at each place
_MAP_STEPS = 50
Spot = tuple[float, float, float, float]  # x, y, yaw and the ground's height


class FirstWalk:
    """The operator sees the true pose. The site is made from the robot's own data alone."""

    def __init__(self, config: FirlConfig, world: World, seed: int) -> None:
        self._config = config
        robot = config.robot
        self._simulator = Simulator(config.sim, world, seed, robot.body_frame)
        self._transforms = TransformBuffer()
        for mount in self._simulator.sensors.transforms:
            self._transforms.add(mount, static=True)
        self._mapper = TerrainMapper(config.terrain, config)
        self._intake = CloudQueue(self._mapper, self._transforms, robot)
        self._recorder = WalkRecorder(self._mapper, self._intake, robot)
        self._marks: list[tuple[BodyState, BodyState]] = []  # the truth and the odometry
        self._site_poses = np.empty((0, 3))
        envelope = limits_envelope(robot.limits)
        true_survey = world_survey(world, config)
        self._operator = SitePlanner(config.planner, config.cost, config, envelope, true_survey)

    def build(self, places: Sequence[Spot], folder: Path) -> list[Spot]:
        """Visit the places and go back to the first. Returns where it truly stood at each.

        The site's places, `p0` and so on, are where it believed it stood.
        """
        stood: list[Spot] = []
        numbers = []
        for number, place in enumerate([*places, places[0]]):
            simulator = self._simulator
            if number:
                start = simulator.state.pose, place[:3], simulator.ground_height, place[3]
                self._follow(self._operator.plan(*start))
            for _ in range(round(_REST * _MAP_STEPS)):
                self._step(np.zeros(3))
            x, y, yaw = simulator.state.pose.tolist()
            stood.append((x, y, yaw, simulator.ground_height))
            numbers.append(len(self._recorder.finish()) - 1)
            self._mark()
        keyframes = self._recorder.keyframes
        closure = close_loops(keyframes)
        offsets = levelled(keyframes, closure.offsets)
        parts = survey_walk(keyframes, offsets, self._config.robot, lambda _: None)
        Survey.of(*parts, self._config.cost, self._config).save(folder)
        (folder / SITE_FILE).touch()
        bodies = [
            own.pose + closure.lag * np.append(keyframe.velocity, 0)
            for keyframe, (_, own) in zip(keyframes, self._marks)
        ]
        self._site_poses = np.array([to_site(o, b) + [0, 0, o[3]] for o, b in zip(offsets, bodies)])
        named = {}
        for number, k in enumerate(numbers[:-1]):
            z = float(keyframes[k].ground + offsets[k, 2])
            named[f"p{number}"] = Place(pose=self._site_poses[k].tolist(), z=z)
        add_annotations(folder, Annotations(named))
        return stood[:-1]

    def in_site(self, true: BodyState) -> Array:
        """A true pose in the built site, by way of the walk's nearest keyframe."""
        k = int(np.argmin([math.dist(mark.position, true.position) for mark, _ in self._marks]))
        return se2.compose(self._site_poses[k], se2.between(self._marks[k][0].pose, true.pose))

    def _mark(self) -> None:
        if len(self._recorder.keyframes) > len(self._marks):
            self._marks.append((self._simulator.state, self._simulator.odometry))

    def _follow(self, plan: SitePlan) -> None:
        began = self._simulator.time
        while (progress := _PACE * (self._simulator.time - began)) < plan.time_s + 1:
            here, ahead = (
                np.array(pose_at(plan.poses, plan.times, min(time, plan.time_s)))
                for time in (progress, progress + _PACE * _LEAD)
            )
            pose = self._simulator.state.pose
            self._step(se2.between(here, ahead) / _LEAD + _GAIN * se2.between(pose, here))
        if self._simulator.fell or math.dist(pose[:2], plan.poses[-1, :2]) > 0.3:
            raise FirlError("the operator could not steer the first walk")

    def _step(self, twist: Array) -> None:
        simulator = self._simulator
        robot = self._config.robot
        state = simulator.odometry
        now = simulator.time
        frames = robot.odom_frame, robot.body_frame
        self._transforms.add(Transform(now, *frames, state.position, state.orientation))
        self._intake.legs.add(Joints(now, spot.JOINT_NAMES, simulator.joints[0].copy()))
        for cloud in simulator.clouds():
            self._intake.add(now, cloud)
        self._intake.drain(now)
        self._recorder.follow(state)
        self._mark()
        if self._intake.fused and simulator.steps % _MAP_STEPS == 0:
            self._mapper.snapshot()
        simulator.command(twist)
        simulator.step()
