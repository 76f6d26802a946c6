"""The guard node: the only publisher of `cmd_vel` and `body_pose`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from firl_core.io.site_file import SiteFile
from firl_core.messages import decode_command, decode_joints
from firl_core.robot import SharedConfig
from firl_core.site import Fix
from firl_core.state import Command
from firl_geometry.arrays import Array
from firl_msgs.msg import GuardStatus
from firl_policy.safety import zone_gate
from firl_policy.safety.guard import PERIOD, Guard, GuardConfig, GuardOutput
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import decode_path, decode_tilt, encode_command, encode_tilt, header
from firl_ros.fixes import decode_fix
from firl_ros.mover_messages import decode_movers
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_terrain import warm_up_scene
from firl_terrain.cost.field_messages import decode_field

_ZONES_PERIOD = 0.2  # s between looks at whether site.yaml has changed


class Settings(RosConfig):
    """The guard node's parameters."""

    guard: GuardConfig = GuardConfig()


class GuardNode(StageNode):
    """Each input is forgotten before the next is decoded, so a bad one stops the robot at once."""

    NAME = "guard"
    SETTINGS = Settings

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Check the limits against the dead band, and judge one twist."""
        Guard(config.guard, config)
        guard = Guard(GuardConfig(), SharedConfig())
        guard.state, guard.field = warm_up_scene.STATE, warm_up_scene.made_up_field()
        guard.command = Command(0.0, np.ones(3))
        guard.set_path(0.0, warm_up_scene.PATH)
        guard.tick(0.0)
        if config.site.folder:
            zone_gate.warm_up(config.robot, warm_up_scene.STATE)

    def start(self) -> None:
        """Judge on a timer, whether anything has arrived or not."""
        self._guard = Guard(self.config.guard, self.config)
        self._commands = self.publisher(topics.cmd_vel(self.config))
        self._body_poses = self.publisher(topics.BODY_POSE)
        self._statuses = self.publisher(topics.GUARD_STATUS)
        self._guard_output = GuardOutput(self.now(), None, "idle", "")
        self._announce()
        self.poll(topics.odometry(self.config, topics.sensor(1)), self._take_odometry)
        joints = topics.Topic(self.config.inputs.joint_states, JointState, topics.sensor(1))
        self.poll(joints, self._take_joints)
        self.subscribe(topics.PATH, self._take_path)
        self.subscribe(topics.TILT, self._take_tilt)
        self.poll(topics.LOCAL_FIELD, self._take_field)
        self.subscribe(topics.MOVERS, self._take_movers)
        self.subscribe(topics.POLICY_TWIST, self._take_request)
        self.subscribe(topics.TELEOP, self._take_teleop)
        self.subscribe(topics.PERMIT, self._take_permit)
        if self.config.site.folder:
            self._site_file = SiteFile(Path(self.config.site.folder))
            self._follow_zones()
            self.add_timer(_ZONES_PERIOD, self._follow_zones, steady=True)
            self.subscribe(topics.LOCALISATION, self._take_fix)
        self.create_service(SetBool, topics.ESTOP_SERVICE, self._set_estop)
        self.add_timer(PERIOD, self._tick, steady=self.config.guard.needs_permit)

    def adjust(self) -> None:
        """See `StageNode.adjust`."""
        self._guard.shared = self.config

    def reset(self) -> None:
        """Forget every input."""
        self._guard.reset()

    def health(self) -> Health:
        """Says why the robot is held up, or why it would not hear a command."""
        mode = self._guard_output.mode
        reason = self._guard_output.reason
        if reason:
            return Health.warning(f"{mode}: {reason}")
        sent = topics.cmd_vel(self.config).kind.__name__
        for listener in self.get_subscriptions_info_by_topic(self._commands.topic_name):
            if (wanted := listener.topic_type.rpartition("/")[2]) != sent:
                mismatch = f"cmd_vel is a {sent}, but {listener.node_name} takes a {wanted}"
                return Health.warning(f"{mismatch}; see enable_stamped_cmd_vel")
        return Health(mode)

    def close(self) -> None:
        """Stop a robot that is moving, level one that is tilted, and leave any other alone."""
        if self._guard_output.twist is not None:
            self._send(np.zeros(3))
        if self._guard_output.tilt is not None:
            self._body_poses.publish(encode_tilt(np.zeros(2)))

    def _take_odometry(self, message: Any) -> None:
        self._guard.state = None
        self._guard.state = self.read_odometry(message)

    def _take_joints(self, message: Any) -> None:
        self._guard.joints = decode_joints(message)

    def _take_field(self, message: Any) -> None:
        self._guard.field = None
        self._guard.field = decode_field(message, self.config.robot.odom_frame)

    def _take_movers(self, message: Any) -> None:
        self._guard.movers = ()  # the field has them too
        self._guard.movers = decode_movers(message.movers)

    def _take_fix(self, message: Any) -> None:
        self._guard.zones.fix = Fix()
        self._guard.zones.fix = decode_fix(message)

    def _follow_zones(self) -> None:
        self._site_file.refresh()
        self._guard.zones.set_zones(self._site_file.annotations.zones)

    def _take_request(self, message: Any) -> None:
        self._guard.command = decode_command(message, self.now())

    def _take_tilt(self, message: Any) -> None:
        self._guard.tilt = decode_tilt(message)

    def _take_teleop(self, message: Any) -> None:
        self._guard.teleop = decode_command(message, self.now())

    def _take_permit(self, message: Any) -> None:
        permitted = message.level == DiagnosticStatus.OK
        self._guard.set_permit(self.now(), "" if permitted else message.message or "not permitted")

    def _take_path(self, message: Any) -> None:
        self._guard.forget_path()
        self._guard.set_path(self.now(), decode_path(message))

    def _set_estop(self, request: Any, response: Any) -> Any:
        self._guard.set_estop(request.data)
        self.guarded(self._tick)()
        response.success = True
        response.message = "latched" if request.data else "released; send a new goal to move"
        return response

    def _tick(self) -> None:
        try:
            self._obey(self._guard.tick(self.now()))
        except Exception:
            self._guard.reset()
            self._obey(self._guard.tick(self.now()))  # a stop, since there is no path
            raise

    def _obey(self, guard_output: GuardOutput) -> None:
        before = self._guard_output
        self._guard_output = guard_output
        if guard_output.twist is not None:
            self._send(guard_output.twist)
        if guard_output.tilt is not None:
            self._body_poses.publish(encode_tilt(guard_output.tilt))
        changed = (guard_output.mode, guard_output.reason) != (before.mode, before.reason)
        if changed or self._inhibited != bool(self._guard.inhibit_reason):
            self._announce()

    def _send(self, twist: Array) -> None:
        frame = self.config.robot.body_frame
        stamped = self.config.enable_stamped_cmd_vel
        self._commands.publish(encode_command(Command(self.now(), twist), frame, stamped))

    def _announce(self) -> None:
        guard_output = self._guard_output
        self._inhibited = bool(self._guard.inhibit_reason)
        status = GuardStatus(header=header(guard_output.stamp, ""), estop=self._inhibited)
        status.mode = guard_output.mode
        status.reason = self._guard.inhibit_reason or guard_output.reason
        self._statuses.publish(status)
        self.get_logger().info(
            f"at {guard_output.stamp:.2f} s, {guard_output.mode}: {guard_output.reason}".rstrip(
                ": "
            )
        )


def main() -> int:
    """Run the node."""
    return run_node(GuardNode)


if __name__ == "__main__":
    sys.exit(main())
