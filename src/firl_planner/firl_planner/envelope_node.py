"""The envelope node: commands and odometry in, the velocities that the robot can hold out."""

import sys
from typing import Any

import numpy as np

from firl_core.messages import decode_command
from firl_geometry.envelope import Envelope
from firl_planner.envelope.estimator import EnvelopeConfig, EnvelopeEstimator
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import encode_envelope
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_ros.visualization import VIEW_PERIOD, draw_envelope
from firl_terrain import warm_up_scene
from firl_terrain.cost.field_messages import decode_field
from firl_terrain.mapping.cloud_queue import MAP_PERIOD


class Settings(RosConfig):
    """The envelope node's parameters."""

    envelope: EnvelopeConfig = EnvelopeConfig()


class EnvelopeNode(StageNode):
    """The estimate is latched, and published again only when it changes."""

    NAME = "envelope"
    SETTINGS = Settings

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Read the envelope's file, and ask a field what the estimator asks."""
        EnvelopeEstimator(config.envelope, config).update(0.0)
        field = warm_up_scene.made_up_field()
        pose = warm_up_scene.STATE.pose
        field.margin(pose)
        field.time_rate(pose, np.ones(3))

    def start(self) -> None:
        """Publish the starting envelope at once."""
        self._estimator = EnvelopeEstimator(self.config.envelope, self.config)
        self._estimates = self.publisher(topics.ENVELOPE)
        self._views = self.publisher(topics.ENVELOPE_VIZ)
        self._publish(self._estimator.update(self.now()))
        self.subscribe(topics.cmd_vel(self.config, depth=20), self._take_command)
        self.poll(topics.odometry(self.config, topics.sensor(200)), self._take_odometry)
        self.poll(topics.LOCAL_FIELD, self._take_field)
        self.add_timer(MAP_PERIOD, self._update)
        self.add_timer(VIEW_PERIOD, self._draw)

    def reset(self) -> None:
        """Go back to the starting envelope."""
        self._estimator.reset()

    def health(self) -> Health:
        """Gives the speeds."""
        speeds = self._envelope.intercepts._asdict()
        message = "adapting" if self.config.envelope.adapt else "fixed"
        return Health(message, values={name: round(speed, 3) for name, speed in speeds.items()})

    def _take_command(self, message: Any) -> None:
        self._estimator.add_command(decode_command(message, self.now()))

    def _take_odometry(self, message: Any) -> None:
        self._estimator.add_state(self.read_odometry(message))

    def _take_field(self, message: Any) -> None:
        self._estimator.add_field(decode_field(message, self.config.robot.odom_frame))

    def _update(self) -> None:
        if (envelope := self._estimator.update(self.now())) is not self._envelope:
            self._publish(envelope)

    def _publish(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._estimates.publish(encode_envelope(self.now(), self.config.robot.body_frame, envelope))

    def _draw(self) -> None:
        if self._views.get_subscription_count():
            frame = self.config.robot.body_frame
            self._views.publish(draw_envelope(self.now(), frame, self._envelope))


def main() -> int:
    """Run the node."""
    return run_node(EnvelopeNode)


if __name__ == "__main__":
    sys.exit(main())
