"""A walk's keyframes, from the terrain stage alone."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from firl_bags.stream import LONGEST_GAP_NS
from firl_bags.topic_selection import is_static
from firl_core.messages import decode_joints
from firl_core.robot import RobotConfig
from firl_core.state import BodyState
from firl_core.transforms import TransformBuffer, TransformError
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.replay.sensors import Sensors
from firl_pipeline.replay.source import Source
from firl_site.building.keyframes import Keyframe
from firl_site.localisation.matching import Scan
from firl_site.localisation.site_cloud import thinned, with_normals
from firl_terrain.mapping.cloud_queue import CloudQueue
from firl_terrain.mapping.mapper import TerrainMapper
from firl_terrain.mapping.sweeps import SWEEP_PERIOD

MAX_KEYFRAMES = 5000
_SPACING = 1.0  # m
_FRESH = 5.0  # m of walking for which the map keeps ground
_TRACK_STEP = 0.1  # m
_MAP_PERIOD = 1.0  # s; the mapper forgets stale ground as it gives a snapshot


class WalkRecorder:
    """Takes the sweeps of a mapper's `intake`. Call `follow` with each state, then `finish`."""

    def __init__(self, mapper: TerrainMapper, intake: CloudQueue, robot: RobotConfig) -> None:
        self._mapper = mapper
        self._intake = intake
        self._sweeps = intake.serve_site(_FRESH)
        self._robot = robot
        self._returns: Array = np.empty((0, 3))  # from `_anchor`, in the mapper's own heights
        self._anchor: BodyState | None = None
        self._state: BodyState | None = None
        self._walked = 0.0
        self._track: list[Array] = []
        self.keyframes: list[Keyframe] = []

    def follow(self, state: BodyState) -> None:
        """Take a keyframe if one is due."""
        self._state = state
        if self._anchor is None:
            self._anchor = state
        anchor = self._anchor.position
        if not self._track or math.dist(self._track[-1][:2], state.position[:2]) > _TRACK_STEP:
            self._track.append(state.position - [0, 0, self._robot.body_height])
        if sweep := self._sweeps.take():
            shift = state.position - anchor - [0, 0, self._mapper.height_drift]
            points = Scan.of(sweep.points, state.position, 0.0).points + shift
            self._returns = thinned(np.vstack([self._returns, points]))
        spacing = _SPACING if self.keyframes else _SPACING / 4
        if math.dist(state.position[:2], anchor[:2]) >= spacing:
            self._take(state, self._anchor)

    def finish(self) -> list[Keyframe]:
        """With a last one where the robot stopped."""
        if self._state is not None and self._anchor is not None:
            self._take(self._state, self._anchor)
        return self.keyframes

    def _take(self, state: BodyState, since: BodyState) -> None:
        if len(self.keyframes) == MAX_KEYFRAMES:
            raise InputError(f"the walk is longer than the limit of {MAX_KEYFRAMES * _SPACING:g} m")
        body = state.position
        anchor = since.position
        drift = self._mapper.height_drift
        self._walked += math.dist(body[:2], anchor[:2])
        returns = with_normals(self._returns + anchor - body + [0, 0, drift])
        returns = returns._replace(points=returns.points + body)
        if self._intake.fused:
            ground = float(body[2]) - self._robot.body_height
            terrain = self._mapper.snapshot()
            track = np.reshape(self._track, (-1, 3))
            keyframe = Keyframe.of(body, ground, self._walked, terrain, returns, track)
            velocity = (body - anchor)[:2] / max(state.stamp - since.stamp, SWEEP_PERIOD)
            self.keyframes.append(keyframe.lowered(drift)._replace(velocity=tuple(velocity)))
        self._returns = np.empty((0, 3))
        self._track = []
        self._anchor = state


def bag_keyframes(source: Source, watch: Callable[[float], None]) -> tuple[list[Keyframe], str]:
    """The walk in a bag; and if it was cut short at a jump of the clock, a line that says so."""
    bag = source.bag
    config = source.config
    selection = source.selection
    if not selection.sensors:
        raise InputError(f"bag {bag.path}: it has no point clouds or depth images")
    transforms = TransformBuffer()
    mapper = TerrainMapper(config.terrain, config)
    intake = CloudQueue(mapper, transforms, config.robot)
    recorder = WalkRecorder(mapper, intake, config.robot)
    sensors = Sensors(source, transforms)
    before_ns = None
    mapped_at = -math.inf
    for now_ns, record, links, state in source.feed().entries({*sensors.topics, *selection.joints}):
        now = now_ns / 10**9
        if before_ns is not None and not 0 <= now_ns - before_ns <= LONGEST_GAP_NS:
            when = (record.received_ns - bag.start_ns) / 10**9
            return recorder.finish(), f"the clock jumps after {when:.0f} s; the rest is left out"
        before_ns = now_ns
        for link in links:
            with suppress(TransformError):  # `sensors` names a link that turns out to be needed
                transforms.add(link, is_static(record.topic))
        if state is not None and state.valid:
            intake.drain(now)
            recorder.follow(state)
            if intake.fused and now - mapped_at >= _MAP_PERIOD:
                mapped_at = now
                mapper.snapshot()
                watch((record.received_ns - bag.start_ns) / max(bag.duration_ns, 1))
        elif record.topic in sensors.topics and (cloud := sensors.read(now, record)) is not None:
            intake.add(now, cloud)
        elif record.topic in selection.joints:
            intake.legs.add(decode_joints(bag.decode(record)))
    intake.drain((before_ns or 0) / 10**9)
    sensors.finish()
    if not intake.fused:
        raise InputError(f"bag {bag.path}: no range data could be placed; {intake.problem}")
    return recorder.finish(), ""
