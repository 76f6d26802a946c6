"""Clouds wait here for the transforms at their stamps, and then go into the map."""

from collections import deque

from firl_core.robot import RobotConfig
from firl_core.state import Cloud
from firl_core.transforms import TransformBuffer, TransformError, TransformPendingError
from firl_terrain.mapper import TerrainMapper

MAP_PERIOD = 0.2  # s between the snapshots that are passed on
MAX_WAITING = 100
MAX_WAIT = 0.5  # s


class CloudIntake:
    """No transform, no update: `problem` then says why the latest cloud was dropped."""

    def __init__(self, mapper: TerrainMapper, transforms: TransformBuffer, robot: RobotConfig):
        self._mapper, self._transforms, self._robot = mapper, transforms, robot
        self._waiting: deque[tuple[float, Cloud]] = deque()
        self.reset()

    def reset(self) -> None:
        """Forget the waiting clouds, and the counts."""
        self._waiting.clear()
        self.fused, self.dropped, self.problem = 0, 0, ""

    def add(self, now: float, cloud: Cloud) -> None:
        """Queue a cloud until the next `drain`."""
        self._waiting.append((now, cloud))
        if len(self._waiting) > MAX_WAITING:
            self._drop(self._waiting.popleft()[1], f"more than {MAX_WAITING} clouds are waiting")

    def drain(self, now: float) -> None:
        """Fuse every cloud whose transforms have arrived."""
        for _ in range(len(self._waiting)):
            arrived, cloud = self._waiting.popleft()
            try:
                self._fuse(cloud)
            except TransformError as error:
                if isinstance(error, TransformPendingError) and now - arrived < MAX_WAIT:
                    self._waiting.append((arrived, cloud))
                else:
                    self._drop(cloud, str(error))

    def _fuse(self, cloud: Cloud) -> None:
        odom, body = self._robot.odom_frame, self._robot.body_frame
        odom_from_sensor = self._transforms.lookup(odom, cloud.frame, cloud.stamp)
        odom_from_body = self._transforms.lookup(odom, body, cloud.stamp)
        self._mapper.add_cloud(cloud, odom_from_sensor, odom_from_body)
        self.fused += 1

    def _drop(self, cloud: Cloud, cause: str) -> None:
        self.dropped += 1
        self.problem = f"dropped a cloud from '{cloud.frame}': {cause}"
