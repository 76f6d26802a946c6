"""The policy node: the path, the field and odometry in, a twist for the guard out.

It also returns to views, and then makes the path itself.
"""

import sys
from typing import Any

from firl_core.path import TimedPath
from firl_core.state import BodyState
from firl_geometry.envelope import Envelope
from firl_policy.observation import PERIOD
from firl_policy.policy import Policy, PolicyConfig
from firl_policy.views.config import ViewsConfig
from firl_policy.views.memory import Memory
from firl_policy.views.serving import ViewServer
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import decode_path, encode_command
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_terrain import rehearsal
from firl_terrain.cost_field import CostField
from firl_terrain.field_messages import decode_field


class Settings(RosConfig):
    """The policy node's parameters."""

    policy: PolicyConfig = PolicyConfig()
    views: ViewsConfig = ViewsConfig()


class PolicyNode(StageNode):
    """Silent while it has no path. Judging whether its inputs are fresh is the guard's job."""

    NAME, SETTINGS = "policy", Settings

    @staticmethod
    def rehearse(config: Settings) -> None:
        """Load the models, and act once."""
        policy, field = Policy(config.policy, config), rehearsal.made_up_field()
        policy.act(0.0, rehearsal.STATE, rehearsal.PATH, field, rehearsal.ENVELOPE)
        if config.views.enabled:
            Memory(config.views, config).rehearse(rehearsal.STATE, field)

    def start(self) -> None:
        """Act at the policy's own rate."""
        self._policy = Policy(self.config.policy, self.config)
        self._envelope: Envelope | None = None
        self._views = ViewServer(self, lambda: (self._state, self._field), self._take_way)
        self.reset()
        self._requests = self.publisher(topics.REQUEST)
        self.listen(topics.odometry(self.config, topics.sensor(1)), self._take_odometry)
        self.listen(topics.PATH, self._take_path)
        self.listen(topics.LOCAL_FIELD, self._take_field)
        self.listen(topics.ENVELOPE, self._take_envelope)
        self.every(PERIOD, self._act)

    def reset(self) -> None:
        """Forget every input but the envelope, which is not sent again."""
        self._policy.reset()
        self._views.end("stale_data", "the clock jumped back")
        self._views.memory.odometer.reset()
        self._way: TimedPath | None = None  # to a view
        self._state: BodyState | None = None
        self._path: TimedPath | None = None
        self._field: CostField | None = None

    def health(self) -> Health:
        """Names what has not arrived."""
        inputs = {"odometry": self._state, "map": self._field, "envelope": self._envelope}
        if missing := [name for name, given in inputs.items() if given is None]:
            return Health.warning(f"no {missing[0]} has arrived")
        if self._views.doubt:
            return Health.warning(f"waiting: {self._views.doubt}")
        values: dict[str, object] = {"controller": self.config.policy.controller}
        doing = "following the path" if self._path else "going to a view" if self._way else "idle"
        return Health(doing, values=values)

    def close(self) -> None:
        """Withdraw the way to a view."""
        self._views.end("cancelled", "the policy node has ended")

    def _take_odometry(self, message: Any) -> None:
        self._state = self.read_odometry(message)
        self._views.memory.odometer.add_state(self._state)

    def _take_path(self, message: Any) -> None:
        had_none, self._path = self._path is None, decode_path(message)
        self._views.hear_planner(self._path is not None)
        if had_none and self._path is not None:
            self._act()  # the guard has the path too, and would stop for want of a twist

    def _take_way(self, way: TimedPath | None) -> None:
        had_none, self._way = self._way is None, way
        if had_none and way is not None:
            self._act()

    def _take_field(self, message: Any) -> None:
        self._field = decode_field(message, self.config.robot.odom_frame)

    def _take_envelope(self, message: Any) -> None:
        self._envelope = Envelope.from_packed(message.packed)

    def _act(self) -> None:
        path = self._path or self._way
        command = self._policy.act(self.now(), self._state, path, self._field, self._envelope)
        if command is not None:
            self._requests.publish(encode_command(command, self.config.robot.body_frame, True))


def main() -> int:
    """Run the node."""
    return run_node(PolicyNode)


if __name__ == "__main__":
    sys.exit(main())
