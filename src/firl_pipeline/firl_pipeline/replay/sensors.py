"""A bag's clouds and depth images, and an early error for a sensor that cannot be placed."""

from typing import Any

from firl_bags import typestore
from firl_bags.recovery import Record
from firl_core.sensors.clouds import decode_cloud
from firl_core.sensors.depth import decode_depth
from firl_core.state import Cloud
from firl_core.transforms import TransformBuffer, TransformError
from firl_geometry.errors import InputError
from firl_pipeline.replay.source import Source

PATIENCE = 5.0  # s of a sensor's data, within which one message must have had its transform
_LOOK_BACK = 0.5  # s for which a message's transform is waited for


class Sensors:
    """Decodes the picked sensors. Until a frame has been placed once, it is watched."""

    def __init__(self, source: Source, transforms: TransformBuffer) -> None:
        self._source = source
        self._transforms = transforms
        self.topics = {*source.selection.sensors, *source.selection.cameras.values()}
        self._infos: dict[str, Any] = {}
        self._placed: set[str] = set()
        # By frame: its topic, when it was first heard, and the time and stamp of a message to try.
        self._doubts: dict[str, tuple[str, float, float, float]] = {}

    def read(self, now: float, record: Record) -> Cloud | None:
        """The record's points; None for a CameraInfo."""
        try:
            cloud = self._decode(record)
        except InputError as error:
            cause = str(error).removeprefix(f"bag {self._source.bag.path}: ")
            raise self._error(record.topic, cause) from None
        if cloud is not None and cloud.frame not in self._placed:
            self._doubt(now, record.topic, cloud)
        return cloud

    def finish(self) -> None:
        """Raise InputError for a frame that was never placed."""
        for frame, (topic, _, _, stamp) in list(self._doubts.items()):
            if problem := self._try(frame, stamp):
                raise self._error(topic, problem)

    def _decode(self, record: Record) -> Cloud | None:
        source = self._source
        message = source.bag.decode(record)
        if record.kind == typestore.CLOUD:
            return decode_cloud(message)
        if record.kind == typestore.CAMERA_INFO:
            self._infos[record.topic] = message
            return None
        info = source.selection.cameras[record.topic]
        if info not in self._infos:
            self._infos[info] = source.bag.first(info)
        return decode_depth(message, self._infos[info], source.config.inputs.depth_stride)

    def _doubt(self, now: float, topic: str, cloud: Cloud) -> None:
        if not self._try(cloud.frame, cloud.stamp):
            return
        _, since, heard, stamp = self._doubts.setdefault(
            cloud.frame, (topic, now, now, cloud.stamp)
        )
        if now - heard >= _LOOK_BACK and (problem := self._try(cloud.frame, stamp)):
            if now - since >= PATIENCE:
                raise self._error(topic, problem)
            self._doubts[cloud.frame] = topic, since, now, cloud.stamp

    def _try(self, frame: str, stamp: float) -> str:
        """Why the frame cannot be placed; empty if it can."""
        try:
            self._transforms.lookup(self._source.selection.odom_frame, frame, stamp)
        except TransformError as error:
            return f"a transform is missing: {error}; `--sensors none` leaves the map out"
        self._placed.add(frame)
        self._doubts.pop(frame, None)
        return ""

    def _error(self, topic: str, cause: str) -> InputError:
        return InputError(f"bag {self._source.bag.path}: {topic!r}: {cause}")
