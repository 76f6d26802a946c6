"""The terrain node: clouds and depth images in, the rolling map out."""

import math
import sys
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2

from firl_core.messages import decode_joints
from firl_core.sensors.clouds import decode_cloud
from firl_core.sensors.depth import decode_depth
from firl_core.state import Cloud
from firl_core.terrain_map import TerrainMap
from firl_msgs.msg import Movers
from firl_ros import topics
from firl_ros.clock_sync import MAX_LEAD
from firl_ros.config import RosConfig
from firl_ros.conversions import encode_cloud, encode_map, header
from firl_ros.mover_messages import draw_movers, encode_movers
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_ros.transform_listener import TransformListener
from firl_ros.visualization import VIEW_PERIOD, draw_map
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.cloud_queue import MAP_PERIOD, MAX_WAITING, CloudQueue
from firl_terrain.mapping.mapper import TerrainMapper
from firl_terrain.mapping.patches import OBSTACLE
from firl_terrain.tracking import tracker

_SILENCE = 1.0  # s without range data, after which a sensor is reported


class Settings(RosConfig):
    """The terrain node's parameters."""

    terrain: TerrainConfig = TerrainConfig()


class TerrainNode(StageNode):
    """Clouds are fused in the background, so that the transforms they wait for keep coming in."""

    NAME = "terrain"
    SETTINGS = Settings
    SENDS_MAPS = True
    # A simulator waits for a map before the next is due. Else the delays add up to a stale one.
    BACKGROUND_ALLOWANCE = 0.75 * MAP_PERIOD - MAX_LEAD

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Map a post."""
        mapper = TerrainMapper(TerrainConfig(size=6), config)
        cloud = Cloud(0.0, "", np.linspace([2, 0, -0.5], [2, 0, 0.5], 20, dtype=np.float32))
        mapper.add_cloud(cloud, np.eye(4), np.eye(4))
        for mark in (0, OBSTACLE):
            mapper.add_grid(cloud, np.eye(4), np.eye(4), mark)
        if config.site.folder:
            mapper.kept_for = 1.0
        mapper.snapshot()

    def start(self) -> None:
        """Subscribe to every sensor."""
        config = self.config
        inputs = self.config.inputs
        self._transforms = TransformListener(self)
        self._mapper = TerrainMapper(config.terrain, config)
        self._intake = CloudQueue(self._mapper, self._transforms, config.robot)
        if config.site.folder:
            self._intake.serve_site()
            self._sweeps = self.publisher(topics.SWEEP)
        self._inbox: deque[Cloud] = deque(maxlen=MAX_WAITING)
        self._infos: dict[str, CameraInfo] = {}
        self.reset()
        for name in inputs.clouds:  # several sensors may share a topic
            cloud_topic = topics.Topic(name, PointCloud2, topics.sensor(20))
            self.subscribe(cloud_topic, partial(self._take_cloud, name))
        for name, info in inputs.cameras:
            self.subscribe(
                topics.Topic(name, Image, topics.sensor(5)), partial(self._take_image, name)
            )
            info_topic = topics.Topic(info, CameraInfo, topics.sensor(1))
            self.subscribe(info_topic, partial(self._infos.__setitem__, name))
        joints = topics.Topic(inputs.joint_states, JointState, topics.sensor(200))
        self.poll(joints, lambda message: self._intake.legs.add(decode_joints(message)))
        self._maps = self.publisher(topics.TERRAIN_MAP)
        self._views = self.publisher(topics.TERRAIN_VIZ)
        self._movers = self.publisher(topics.MOVERS)
        self._mover_views = self.publisher(topics.MOVERS_VIZ)
        self.add_timer(tracker.PERIOD, self._update)
        self.add_timer(VIEW_PERIOD, self._draw)

    def reset(self) -> None:
        """Forget the map, and the transforms that move."""
        self._transforms.clear()
        self._mapper.reset()
        self._intake.reset()
        self._inbox.clear()
        self._map: TerrainMap | None = None
        self._mapped = 0  # clouds that are in it
        self._mapped_at = -math.inf
        self._last_received: dict[str, float] = {}

    def health(self) -> Health:
        """Names the sensors that are silent."""
        inputs = self.config.inputs
        now = self.now()
        silent = [
            name + " (no CameraInfo)" * (name in inputs.depth_images and name not in self._infos)
            for name in (*inputs.clouds, *inputs.depth_images)
            if name not in self._last_received or now - self._last_received[name] > _SILENCE
        ]
        if silent:
            return Health.warning(f"no range data on {', '.join(silent)}")
        return Health(
            "mapping", values={"fused": self._intake.fused, "dropped": self._intake.dropped}
        )

    def _take_cloud(self, topic: str, message: PointCloud2) -> None:
        self._queue(topic, decode_cloud(message))

    def _take_image(self, topic: str, message: Image) -> None:
        if info := self._infos.get(topic):
            self._queue(topic, decode_depth(message, info, self.config.inputs.depth_stride))

    def _queue(self, topic: str, cloud: Cloud) -> None:
        self.require_present(cloud.stamp, f"range data on {topic}")
        self._last_received[topic] = self.now()
        self._inbox.append(cloud)

    def _update(self) -> None:
        if not self.busy:
            self.in_background(partial(self._fuse, self.now(), list(self._inbox)), self._publish)
            self._inbox.clear()

    def _fuse(self, now: float, clouds: list[Cloud]) -> tuple[TerrainMap | None, bool, str]:
        """The map if a new one is due, whether any cloud was fused, and why one was dropped."""
        intake = self._intake
        fused = intake.fused
        dropped = intake.dropped
        for cloud in clouds:
            intake.add(now, cloud)
        intake.drain(now)
        problem = intake.problem if intake.dropped > dropped else ""
        self._mapper.track()
        terrain = None
        if intake.fused > self._mapped and now - self._mapped_at > MAP_PERIOD - tracker.PERIOD / 2:
            self._mapped = intake.fused
            self._mapped_at = now
            terrain = self._mapper.snapshot()
        return terrain, intake.fused > fused, problem

    def _publish(self, done: Future[Any]) -> None:
        terrain, is_new, problem = done.result()
        robot = self.config.robot
        movers = encode_movers(self._mapper.movers)
        if is_new:
            stamped = header(self._mapper.stamp, robot.odom_frame)
            self._movers.publish(Movers(header=stamped, movers=movers))
        if problem:
            self.report_error(problem)
        if terrain is None:
            return
        if self._intake.sweeps and (sweep := self._intake.sweeps.take()):
            self._sweeps.publish(encode_cloud(sweep))
        self._map = terrain
        body = self._transforms.lookup(robot.odom_frame, robot.body_frame)[:3, 3]
        message = encode_map(terrain, robot.odom_frame, body)
        message.movers = movers
        self._maps.publish(message)
        if self._mover_views.get_subscription_count():
            markers = draw_movers(terrain.stamp, robot.odom_frame, self._mapper.movers)
            self._mover_views.publish(markers)

    def _draw(self) -> None:
        if self._map is not None and self._views.get_subscription_count():
            self._views.publish(draw_map(self._map, self.config.robot.odom_frame))


def main() -> int:
    """Run the node."""
    return run_node(TerrainNode)


if __name__ == "__main__":
    sys.exit(main())
