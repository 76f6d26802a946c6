"""The cost node: the map and the envelope in, the field out."""

import sys
from dataclasses import replace

import numpy as np

from firl_core.messages import require_frame
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_msgs import msg
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import decode_map
from firl_ros.mover_messages import decode_movers
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_ros.visualization import VIEW_PERIOD, draw_costs
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.field_messages import crop_field, encode_field, encode_view
from firl_terrain.cost.ground_rules import GroundView
from firl_terrain.warm_up_scene import made_up_field

# The local field covers this long a walk at top speed: a map's age, and the policy's preview or
# the guard's stopping time.
_LOCAL_HORIZON = 3.0
_LEAST_REACH = 3.7  # m: a view, from wherever the robot has gone since the map was made


class Settings(RosConfig):
    """The cost node's parameters."""

    cost: CostConfig = CostConfig()


class CostNode(StageNode):
    """Only the planner gets the whole field, so that no control loop slows as the map grows."""

    NAME = "cost"
    SETTINGS = Settings
    SENDS_MAPS = True

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Build one field, with ground at two heights, for which a hidden climb is priced."""
        made_up_field(platform=0.5)

    def start(self) -> None:
        """Build a field for each map that comes."""
        robot = self.config.robot
        limits = self.config.robot.limits
        top_speed = max(limits.forward, limits.backward, limits.lateral)
        self._reach = max(robot.length + _LOCAL_HORIZON * top_speed, _LEAST_REACH)
        self._mapper = CostMapper(self.config.cost, self.config)
        self._envelope: Envelope | None = None
        self._feet = np.zeros(3)
        self.reset()
        self._fields = self.publisher(topics.FIELD)
        self._local_fields = self.publisher(topics.LOCAL_FIELD)
        self._views = self.publisher(topics.COST_VIZ)
        self._ground_views = self.publisher(topics.GROUND_VIEW)
        self.subscribe(topics.ENVELOPE, self._take_envelope)
        self.subscribe(topics.TERRAIN_MAP, self._take_map)
        self.add_timer(VIEW_PERIOD, self._draw)

    def adjust(self) -> None:
        """See `StageNode.adjust`."""
        self._mapper.shared = self.config

    def reset(self) -> None:
        """Forget the field."""
        self._field: CostField | None = None

    def health(self) -> Health:
        """Says what a field waits for."""
        if self._field is None:
            return Health.warning(f"no {'map' if self._envelope else 'envelope'} has arrived")
        return Health("costing", values={"age_s": round(self.now() - self._field.stamp, 2)})

    def _take_envelope(self, message: msg.Envelope) -> None:
        self._envelope = Envelope.from_packed(message.packed)

    def _take_map(self, message: msg.TerrainMap) -> None:
        robot = self.config.robot
        body = message.body
        require_frame(message.header.frame_id, robot.odom_frame, "map", "robot.odom_frame")
        if self._envelope is not None:
            field = self._mapper.build(decode_map(message), self._envelope)
            self._field = replace(field, movers=decode_movers(message.movers))
            self._feet = np.array([body.x, body.y, body.z - robot.body_height])
            local = crop_field(self._field, self._feet[:2], self._reach)
            self._local_fields.publish(encode_field(local, robot.odom_frame))
            self._fields.publish(encode_field(self._field, robot.odom_frame))

    def _draw(self) -> None:
        field = self._field
        frame = self.config.robot.odom_frame
        if field is not None and self._views.get_subscription_count():
            origin = np.append(field.origin, self._feet[2])
            costs = _costs(field)
            self._views.publish(draw_costs(field.stamp, frame, field.resolution, origin, costs))
        if field is not None and self._ground_views.get_subscription_count():
            self._ground_views.publish(encode_view(GroundView.of(field, self._feet), frame))


def _costs(field: CostField) -> Array:
    """100 where no foot can stand, and otherwise the risk, up to 98."""
    risk = np.where(
        np.isnan(field.layer("height")), np.nan, 98 * np.minimum(field.layer("risk"), 1)
    )
    return np.where(field.layer("support") < 0, 100, risk)


def main() -> int:
    """Run the node."""
    return run_node(CostNode)


if __name__ == "__main__":
    sys.exit(main())
