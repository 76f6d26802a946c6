"""Reading Spot's state, terrain grid and depth cameras through the SDK, without ever waiting."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bosdyn.api import image_pb2, local_grid_pb2

from firl_core.state import BodyState, Cloud, Transform
from firl_geometry.errors import InputError
from firl_spot import decoding
from firl_spot.calls import Poll
from firl_spot.config import CAMERAS
from firl_spot.session import Session

GRID = "the terrain grid"
SOURCES = [f"{camera}_depth" for camera in CAMERAS]
SENSORS = (GRID, *SOURCES)
_STATE_PERIOD, _RANGE_PERIOD = 0.04, 0.2  # s
_TIMEOUT = 1.0  # s; an answer that takes longer is of no use


def read_grids(responses: Any, skew: float) -> Cloud:
    """The client checks only the header, and not whether each grid is there."""
    ok = local_grid_pb2.LocalGridResponse.STATUS_OK
    grids = {r.local_grid_type_name: r.local_grid for r in responses if r.status == ok}
    if missing := [name for name in decoding.GRIDS if name not in grids]:
        raise InputError(f"the robot has no {missing[0]} grid to give")
    return decoding.decode_terrain(grids["terrain"], grids["terrain_valid"], skew)


def image_requests() -> list[Any]:
    """Raw depth from the five body cameras."""
    raw = image_pb2.Image.FORMAT_RAW
    return [image_pb2.ImageRequest(image_source_name=name, image_format=raw) for name in SOURCES]


class Senses:
    """Whatever is not newer than what came before it is dropped, and so counts as silence."""

    def __init__(self, session: Session, stride: int, complain: Callable[[str], None]) -> None:
        self._session, self._stride, self._complain = session, stride, complain
        state = partial(session.client("robot-state").get_robot_state_async, timeout=_TIMEOUT)
        grids = session.client("local-grid-service").get_local_grids_async
        images = session.client("image").get_image_async
        self._states = Poll(state, _STATE_PERIOD, 12)
        self._grids = Poll(partial(grids, decoding.GRIDS, timeout=_TIMEOUT), _RANGE_PERIOD, 2)
        self._images = Poll(partial(images, image_requests(), timeout=_TIMEOUT), _RANGE_PERIOD, 2)
        self._newest: dict[str, float] = {}
        self.report: Any = None  # the latest RobotState
        self.mounts: dict[str, Transform] = {}  # of the cameras, by frame

    def states(self, steady: float) -> Iterator[tuple[BodyState, float]]:
        """Each new state of the body, with its height over the ground."""
        for report in self._states.answers(steady):
            if self._is_new("state", report.kinematic_state.acquisition_timestamp):
                self.report = report
                yield decoding.decode_state(report, self._session.skew)

    def clouds(self, steady: float) -> list[tuple[str, Cloud]]:
        """New range data, by sensor. A picture with no valid pixel is none."""
        readers = [partial(self._grid, grids) for grids in self._grids.answers(steady)]
        for images in self._images.answers(steady):
            readers += [partial(self._image, image) for image in images]
        clouds = []
        for read in readers:
            try:
                name, time, cloud = read()
            except InputError as error:  # one bad sensor does not cost the others
                self._complain(str(error))
                continue
            if len(cloud.points) and self._is_new(name, time):
                clouds.append((name, cloud))
        return clouds

    def _grid(self, responses: Any) -> tuple[str, Any, Cloud]:
        cloud = read_grids(responses, self._session.skew)
        return GRID, responses[0].local_grid.acquisition_time, cloud

    def _image(self, response: Any) -> tuple[str, Any, Cloud]:
        cloud, mount = decoding.decode_image(response, self._session.skew, self._stride)
        self.mounts.setdefault(mount.child, mount)
        return response.source.name, response.shot.acquisition_time, cloud

    def _is_new(self, name: str, time: Any) -> bool:
        """By the robot's own clock. One that was set far back starts anew."""
        stamp, newest = decoding.seconds(time), self._newest.get(name, -math.inf)
        if newest - 2 * _TIMEOUT < stamp <= newest:
            return False
        self._newest[name] = stamp
        return True
