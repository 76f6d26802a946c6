"""The policy node: the path, the field and odometry in, a twist for the guard out."""

import sys
from typing import Any

from firl_core.path import TimedPath
from firl_core.state import BodyState
from firl_geometry.envelope import Envelope
from firl_policy.control.observation import PERIOD
from firl_policy.control.policy import Policy, PolicyConfig
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import decode_path, encode_command
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_terrain import warm_up_scene
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.field_messages import decode_field


class Settings(RosConfig):
    """The policy node's parameters."""

    policy: PolicyConfig = PolicyConfig()


class PolicyNode(StageNode):
    """Silent while it has no path. Judging whether its inputs are fresh is the guard's job."""

    NAME = "policy"
    SETTINGS = Settings

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Load the model, and act once."""
        policy = Policy(config.policy, config)
        field = warm_up_scene.made_up_field()
        policy.act(0.0, warm_up_scene.STATE, warm_up_scene.PATH, field, warm_up_scene.ENVELOPE)

    def start(self) -> None:
        """Act at the policy's own rate."""
        self._policy = Policy(self.config.policy, self.config)
        self._envelope: Envelope | None = None
        self.reset()
        self._requests = self.publisher(topics.POLICY_TWIST)
        self._swings = self.publisher(topics.SWING)
        self.poll(topics.odometry(self.config, topics.sensor(1)), self._take_odometry)
        self.subscribe(topics.PATH, self._take_path)
        self.poll(topics.LOCAL_FIELD, self._take_field)
        self.subscribe(topics.ENVELOPE, self._take_envelope)
        self.add_timer(PERIOD, self._act)

    def adjust(self) -> None:
        """See `StageNode.adjust`."""
        self._policy.shared = self.config

    def reset(self) -> None:
        """Forget every input but the envelope, which is not sent again."""
        self._policy.reset()
        self._state: BodyState | None = None
        self._path: TimedPath | None = None
        self._field: CostField | None = None

    def health(self) -> Health:
        """Names what has not arrived."""
        inputs = {"odometry": self._state, "map": self._field, "envelope": self._envelope}
        if missing := [name for name, given in inputs.items() if given is None]:
            return Health.warning(f"no {missing[0]} has arrived")
        values: dict[str, object] = {"controller": self.config.policy.controller}
        if self._policy.fell_back:
            return Health("the follower drives: this is outside the policy's data", values=values)
        return Health("following the path" if self._path else "idle", values=values)

    def _take_odometry(self, message: Any) -> None:
        self._state = self.read_odometry(message)

    def _take_path(self, message: Any) -> None:
        had_none = self._path is None
        self._path = decode_path(message)
        if had_none and self._path is not None:
            self._act()  # the guard has the path too, and would stop for want of a twist

    def _take_field(self, message: Any) -> None:
        self._field = decode_field(message, self.config.robot.odom_frame)

    def _take_envelope(self, message: Any) -> None:
        self._envelope = Envelope.from_packed(message.packed)

    def _act(self) -> None:
        command = self._policy.act(self.now(), self._state, self._path, self._field, self._envelope)
        if command is not None:
            self._requests.publish(encode_command(command, self.config.robot.body_frame, True))
            self._swings.publish(topics.SWING.kind(data=int(self._policy.swing)))


def main() -> int:
    """Run the node."""
    return run_node(PolicyNode)


if __name__ == "__main__":
    sys.exit(main())
