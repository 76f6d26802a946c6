"""Reading Spot's state, own map and depth cameras through the SDK, without ever waiting."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from bosdyn.api import image_pb2
from bosdyn.client.exceptions import TimedOutError

from firl_core.state import BodyState, Cloud, Joints, Transform
from firl_geometry.errors import InputError
from firl_spot.config import CAMERAS, DriverConfig
from firl_spot.sdk import decoding, local_grids
from firl_spot.sdk.async_rpc import TimedCall
from firl_spot.sdk.link import (
    GRID_BYTES,
    GRID_PRIORITY,
    IMAGE_BYTES,
    RANGE_PERIOD,
    LinkBudget,
    Trip,
)
from firl_spot.sdk.session import Session

GRID = "the terrain grid"
SOURCES = [f"{camera}_depth" for camera in CAMERAS]
SENSORS = (GRID, *SOURCES)
# The body's cameras cannot resize an image.
IMAGES = {
    name: image_pb2.ImageRequest(image_source_name=name, image_format=image_pb2.Image.FORMAT_RAW)
    for name in SOURCES
}
_STATE = "the state"
_STATE_PERIOD = 0.04  # s
_STATE_OVERLAP = 12  # calls under way, so that latency delays the state without thinning it
_STATE_TIMEOUT = 1.0  # s; an answer that takes longer is of no use
_RANGE_TIMEOUT = 3.0  # s; one that takes over a second still measures the link
_OVERDUE = 0.5  # s late, after which a call no longer holds up the other sensors
_SET_BACK = 2 * _RANGE_TIMEOUT  # s; a stamp that is older still means that the clock was set


class SensorReader:
    """Whatever is not newer than what came before it is dropped, and so counts as silence."""

    def __init__(
        self,
        session: Session,
        config: DriverConfig,
        stride: int,
        report_error: Callable[[str], None],
    ) -> None:
        self._session = session
        self._stride = stride
        self._report_error = report_error
        state = session.client("robot-state").get_robot_state_async
        grids = session.client("local-grid-service").get_local_grids_async
        image = session.client("image").get_image_async
        self._requests = {
            _STATE: partial(state, timeout=_STATE_TIMEOUT),
            GRID: partial(grids, local_grids.GRIDS, timeout=_RANGE_TIMEOUT),
            **{name: partial(image, [IMAGES[name]], timeout=_RANGE_TIMEOUT) for name in SOURCES},
        }
        self._state_calls: list[TimedCall] = []
        self._range_calls: list[TimedCall] = []
        self._due = dict.fromkeys(self._requests, -math.inf)
        self._link_free = -math.inf
        self._newest: dict[str, float] = {}
        self._ground = math.nan
        self.link = LinkBudget(config)
        self.failures = 0  # calls that timed out or were refused
        self.report: Any = None  # the latest RobotState
        self.mounts = {  # of the grids and the cameras, by frame
            frame: Transform(0.0, decoding.WORLD, frame, np.zeros(3), np.eye(4)[3])
            for frame in local_grids.FRAMES
        }

    def states(self, steady: float) -> Iterator[tuple[BodyState, float, Joints]]:
        """Each new state of the body, with its height over the ground and its joints."""
        answered = self._answered(self._state_calls)
        if steady >= self._due[_STATE] and len(self._state_calls) < _STATE_OVERLAP:
            self._state_calls.append(self._ask(_STATE, steady, _STATE_PERIOD))
        for call in answered:
            self.link.add_state(call.wait())
            report = call.outcome
            if self._is_new(_STATE, report.kinematic_state.acquisition_timestamp):
                self.report = report
                skew = self._session.skew
                body, height = decoding.decode_state(report, skew)
                self._ground = body.position[2] - height
                yield body, height, decoding.decode_joints(report, skew)

    def clouds(self, steady: float) -> list[tuple[str, Cloud]]:
        """New range data, by sensor. A picture with no valid pixel is none."""
        clouds = []
        for call in self._answered(self._range_calls):
            try:
                read = self._read_grids(call) if call.subject == GRID else self._read_image(call)
            except InputError as error:  # one bad sensor does not cost the others
                self._report_error(str(error))
                continue
            clouds += [(call.subject, cloud) for cloud in read if len(cloud.points)]
        if self.report is not None:
            self._ask_for_range(steady)
        return clouds

    def _ask_for_range(self, steady: float) -> None:
        """Of the sensor that has waited longest, as soon as the link has room."""
        link = self.link
        expected = steady - link.latency - link.image_time - _OVERDUE
        while sum(call.began > expected for call in self._range_calls) < link.window:
            waited = {name: steady - self._due[name] + RANGE_PERIOD for name in SENSORS}
            ready = [name for name in SENSORS if waited[name] >= RANGE_PERIOD]
            if steady < self._link_free or not ready:
                return
            waited[GRID] *= GRID_PRIORITY
            name = max(ready, key=waited.__getitem__)
            self._range_calls.append(self._ask(name, steady, RANGE_PERIOD))
            spacing = link.spacing(GRID_BYTES if name == GRID else IMAGE_BYTES)
            self._link_free = max(self._link_free, steady - _STATE_PERIOD) + spacing

    def _ask(self, subject: str, steady: float, period: float) -> TimedCall:
        self._due[subject] = max(self._due[subject] + period, steady + period / 2)
        return TimedCall(subject, self._requests[subject])

    def _answered(self, calls: list[TimedCall]) -> list[TimedCall]:
        """Take out those that have ended. Each failure is told, and counted."""
        answered = []
        for call in [call for call in calls if call.done]:
            calls.remove(call)
            outcome = call.outcome
            if not isinstance(outcome, Exception):
                answered.append(call)
                continue
            self.failures += 1
            if isinstance(outcome, TimedOutError) and call.subject in SOURCES:
                self.link.add_image(Trip(call.began, _RANGE_TIMEOUT, 0.0, IMAGE_BYTES))
            problem = f"reading {call.subject} failed ({type(outcome).__name__})"
            self._report_error("; ".join(filter(None, (problem, self.link.notice))))
        return answered

    def _read_grids(self, call: TimedCall) -> list[Cloud]:
        grids = local_grids.available(call.outcome)
        clouds = local_grids.decode_grids(grids, self._session.skew, self._ground)
        return clouds if self._is_new(GRID, grids["terrain"].acquisition_time) else []

    def _read_image(self, call: TimedCall) -> list[Cloud]:
        self.link.add_image(call.wait())
        (response,) = call.outcome
        cloud, mount = decoding.decode_image(response, self._session.skew, self._stride)
        self.mounts.setdefault(mount.child, mount)
        return [cloud] if self._is_new(call.subject, response.shot.acquisition_time) else []

    def _is_new(self, name: str, time: Any) -> bool:
        """By the robot's own clock. One that was set far back starts anew."""
        stamp = decoding.seconds(time)
        newest = self._newest.get(name, -math.inf)
        if newest - _SET_BACK < stamp <= newest:
            return False
        self._newest[name] = stamp
        return True
