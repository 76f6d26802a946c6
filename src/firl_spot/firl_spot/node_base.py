"""What the nodes of both drivers share: the operator's services, the permit, and the way out."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from firl_core.messages import decode_command
from firl_core.state import Cloud
from firl_geometry.errors import FirlError, InputError
from firl_policy.safety.guard import GuardConfig
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import decode_tilt, encode_cloud
from firl_ros.stage import Health, StageNode
from firl_spot.config import LIFETIMES, DriverConfig, DriverOptions
from firl_spot.driver import Driver, Robot
from firl_spot.safety.interlock import Interlock
from firl_spot.safety.watchdogs import Instant
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.field_messages import decode_field

PERIOD = 0.02  # s between looks at the robot
_PERMIT_PERIOD = 0.1


class Settings(RosConfig):
    """A driver node's parameters."""

    guard: GuardConfig = GuardConfig()
    spot: DriverConfig = DriverConfig()
    run: DriverOptions = DriverOptions()


class DriverNode(StageNode):
    """A subclass connects to the robot, and reads it. Every timer here is steady."""

    SETTINGS = Settings
    SENDS_MAPS = True  # a burst of clouds would crowd the transforms out of less shared memory

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Refuse settings under which the guard's promises would not hold."""
        if not (config.guard.needs_permit and config.enable_stamped_cmd_vel):
            raise InputError("a real robot needs guard.needs_permit and enable_stamped_cmd_vel")
        least, most = LIFETIMES
        if not least <= config.guard.command_lifetime <= most:
            raise InputError(f"on Spot, guard.command_lifetime must be from {least} to {most} s")

    def sensors(self) -> tuple[str, ...]:
        """The names of the range sensors, all of which must be heard."""
        raise NotImplementedError

    def connect(self) -> Robot:
        """Reach the robot, and change nothing on it."""
        raise NotImplementedError

    def read_robot(self) -> None:
        """Give the interlock what is new."""
        raise NotImplementedError

    def details(self) -> dict[str, object]:
        """What an operator should know of the robot."""
        return {}

    def notice(self) -> str:
        """What keeps range data from coming in full; empty if nothing is known to."""
        return ""

    def start(self) -> None:
        """Start disarmed."""
        config = self.config
        if self.get_namespace() == "/":
            raise InputError("a driver needs a namespace of its own: add `-r __ns:=/firl`")
        others = [name for name in config.run.wait_for if name != self.NAME]
        self.interlock = Interlock(config.spot, config.guard, config, self.sensors(), others)
        self._field: Any = None
        self._told: str | None = None
        self._permits = self.publisher(topics.PERMIT)
        self._clouds = self.publisher(topics.Topic("points", PointCloud2, topics.reliable(20)))
        self.driver = Driver(self.connect(), self.interlock, self.instant, config.run.shadow)
        self.subscribe(topics.cmd_vel(config), self._take_command)
        self.subscribe(topics.BODY_POSE, lambda message: self.driver.tilt(decode_tilt(message)))
        self.subscribe(topics.OPERATOR, lambda _: self.interlock.on_operator(self.instant()))
        self.subscribe(topics.LOCAL_FIELD, lambda message: setattr(self, "_field", message))
        self.subscribe(topics.DIAGNOSTICS, self._take_diagnostics)
        self.create_service(Trigger, topics.ARM_SERVICE, self._arm)
        self.create_service(Trigger, topics.DISARM_SERVICE, self._disarm)
        self.add_timer(PERIOD, self._tick, steady=True)
        self.add_timer(_PERMIT_PERIOD, self._tell, steady=True)

    def instant(self) -> Instant:
        """Now, on both clocks."""
        return Instant(time.monotonic(), self.now())

    def pass_on(self, sensor: str, cloud: Cloud) -> None:
        """Give range data to the terrain node, once the robot stands."""
        self.interlock.on_sensor(self.instant(), sensor)
        if self.interlock.posture.standing:
            self._clouds.publish(encode_cloud(cloud))

    def pause(self) -> None:
        """Take input for a moment, outside the node's usual loop."""
        self.executor.spin_once(timeout_sec=PERIOD)

    def health(self) -> Health:
        """Says why the robot is not armed, and what the link costs."""
        health = self._permit()
        values = self.details()
        if (notice := self.notice()) and notice not in health.message:
            return Health(f"{health.message}; {notice}", DiagnosticStatus.WARN, values)
        return health._replace(values=values)

    def close(self) -> None:
        """Stop, sit if that is safe, and return the lease."""
        self.get_logger().info(self.driver.leave(self._ground, self.config.robot, self.pause))

    def _permit(self) -> Health:
        if refusal := self.driver.refusal:
            return Health.warning(refusal)
        if not self.config.run.shadow:
            return Health("armed")
        if self.interlock.posture.standing:
            return Health("shadow: nothing is sent to the robot")
        return Health.warning("shadow: nothing is mapped until the robot stands")

    def _ground(self) -> CostField | None:
        return self._field and decode_field(self._field, self.config.robot.odom_frame)

    def _take_command(self, message: Any) -> None:
        self.driver.command(decode_command(message, self.now()))

    def _take_diagnostics(self, message: Any) -> None:
        for status in message.status:
            name = status.name.removeprefix(f"{self.get_namespace()}/")
            self.interlock.on_node(self.instant(), name)

    def _arm(self, request: Any, response: Any) -> Any:
        refusal = self._rival() or self.driver.arm()
        response.success = not refusal
        response.message = refusal or "arming"
        self._tell()
        return response

    def _disarm(self, request: Any, response: Any) -> Any:
        self.driver.disarm("the operator has stopped the robot")
        response.success = True
        response.message = "disarmed"
        self._tell()
        return response

    def _rival(self) -> str:
        """Two stacks in one namespace would each feed the other's driver."""
        for topic in ("cmd_vel", topics.PERMIT.name):
            if self.count_publishers(self.resolve_topic_name(topic)) > 1:
                return f"more than one node publishes {topic}; end the other FiRL"
        return ""

    def _tick(self) -> None:
        try:
            self.read_robot()
        except Exception as error:
            self.driver.disarm(str(error) if isinstance(error, FirlError) else repr(error))
            raise
        finally:
            self.driver.tick()
        if self.driver.refusal != self._told:
            self._tell()

    def _tell(self) -> None:
        if rival := self._rival():
            self.driver.disarm(rival)
        health = self._permit()
        if (refusal := self.driver.refusal) != self._told:
            self._told = refusal
            self.get_logger().info(health.message)
        level = DiagnosticStatus.ERROR if refusal else DiagnosticStatus.OK
        permit = DiagnosticStatus(level=level, name=self.NAME, message=health.message)
        phase = "shadow" if self.config.run.shadow else self.interlock.phase
        permit.values = [
            KeyValue(key="phase", value=phase),
            KeyValue(key="link", value=self.notice()),
        ]
        self._permits.publish(permit)
