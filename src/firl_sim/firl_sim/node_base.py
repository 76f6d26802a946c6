"""A simulator's node: `cmd_vel` in; the clock, odometry, transforms, joints and clouds out."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from pydantic import Field
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, JointState, PointCloud2
from std_msgs.msg import String

from firl_core.config import Config
from firl_core.messages import decode_command
from firl_core.outcome import Outcome
from firl_core.sensors.clouds import seconds
from firl_core.state import Transform
from firl_geometry.errors import FirlError, InputError
from firl_msgs.msg import SimStatus
from firl_pipeline.sim_config import SimConfig
from firl_ros import conversions, topics
from firl_ros.clock_sync import ClockSync
from firl_ros.config import RosConfig
from firl_ros.fixes import announce_start
from firl_ros.stage import Health, StageNode
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sim_run import in_site
from firl_sim.simulator import SENSOR_STEPS, Simulator
from firl_sim.true_ground import true_ground
from firl_sim.worlds.world import World, load_world

_CATCH_UP = 2  # steps at once, to make up for a delay
_REPEAT_PERIOD = 0.2  # wall s between repeats of a clock that stands still


class SimOptions(Config):
    """What the launcher is told on its command line."""

    world: str = Field("course", description="a built-in world's name, or a file")
    seed: int = Field(0, ge=0, lt=2**63, description="of the sensors' noise and the start")
    gui: bool = Field(False, description="open the simulator's window")
    speed: float = Field(1.0, ge=0.01, le=100, description="most simulated seconds per second")
    wait_for: tuple[str, ...] = Field((), description="nodes that the clock does not outrun")


class Settings(RosConfig):
    """A simulator's parameters."""

    sim: SimConfig = SimConfig()
    run: SimOptions = SimOptions()

    @property
    def simulation(self) -> tuple[SimConfig, World, int, str]:
        """The arguments of a `Simulator`. It reads the world."""
        world = load_world(self.run.world, self.sim.start, self.sim.start_z)
        return self.sim, world, self.run.seed, self.robot.body_frame


class SimulatorNode(StageNode):
    """It keeps time for the others, and so its own timers are all steady."""

    SETTINGS = Settings

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Read the world and the gait, look round, and take a step."""
        simulator = Simulator(*config.simulation)
        simulator.clouds()
        simulator.step()
        true_ground(simulator, 1.0)

    def build(self) -> Simulator:
        """Start the physics."""
        raise NotImplementedError

    def start(self) -> None:
        """Stand still until every node is ready."""
        if self.get_namespace() == "/":
            raise InputError("a simulator needs a namespace of its own: add `-r __ns:=/firl_sim`")
        config = self.config
        self._simulator = self.build()
        self._pacer = ClockSync(config.run.wait_for, CONTROL_STEP, config.run.speed)
        self._clocks, self._transforms = self.publisher(topics.CLOCK), self.publisher(topics.TF)
        self._odometry = self.publisher(topics.odometry(config, topics.reliable(5)))
        self._clouds = self.publisher(topics.Topic("points", PointCloud2, topics.reliable(20)))
        self._joints = self.publisher(topics.JOINT_STATES)
        self._statuses = self.publisher(topics.SIM_STATUS)
        self._grounds = self.publisher(topics.SIM_GROUND)
        self._had_mishap = False
        self._permits = self.publisher(topics.PERMIT)  # for settings made for a real Spot
        self._batteries = self.publisher(topics.BATTERY)
        self._description = self.publisher(topics.ROBOT_DESCRIPTION)
        self._description.publish(String(data=self._simulator.body.urdf(config.robot.body_frame)))
        mounts = conversions.encode_transforms(self._simulator.sensors.transforms)
        self.publisher(topics.TF_STATIC).publish(mounts)
        self.subscribe(topics.cmd_vel(config), self._take_command)
        self.subscribe(topics.HEARTBEAT, self._take_heartbeat)
        self.subscribe(topics.ACTIVE_GOAL, lambda _: self._simulator.start_movers())
        self.subscribe(topics.OUTCOME, self._take_outcome)
        self.subscribe(topics.BODY_POSE, self._take_body_pose)
        self.subscribe(topics.SWING, self._take_swing)
        if config.site.folder and not config.site.start:
            world = self._simulator.world
            announce_start(self, *in_site(world, world.start, world.start_ground))
        self.add_timer(CONTROL_STEP / config.run.speed, self._advance, steady=True)
        self.add_timer(_REPEAT_PERIOD, self._tell_time, steady=True)

    def publisher(self, topic: topics.Topic) -> Any:
        """Inside its namespace even without remappings, so that no real robot hears it."""
        if topic is not topics.DIAGNOSTICS:
            topic = topic._replace(name=topic.name.lstrip("/"))
        return super().publisher(topic)

    def now(self) -> float:
        """The simulated time."""
        return self._simulator.time

    def health(self) -> Health:
        """Names the nodes that hold the clock."""
        if self._simulator.fell:
            return Health.warning("the robot has fallen")
        if behind := self._pacer.behind(self.now()):
            return Health.warning(f"the clock waits for: {', '.join(behind)}")
        return Health("simulating")

    def close(self) -> None:
        """End the physics."""
        self._simulator.close()

    def _take_command(self, message: Any) -> None:
        self._simulator.command(decode_command(message, self.now()).twist)

    def _take_body_pose(self, message: Any) -> None:
        self._simulator.tilt(*conversions.decode_tilt(message))

    def _take_swing(self, message: Any) -> None:
        self._simulator.swing.renew(self._simulator.time, message.data)

    def _take_outcome(self, message: Any) -> None:
        if message.key not in (Outcome.REACHED, Outcome.PREEMPTED):
            self._publish_ground()

    def _publish_ground(self) -> None:
        """A report explains the first mishap, so the ground round that is the last."""
        if not self._had_mishap:
            self._had_mishap = self._simulator.fell or self._simulator.collided
            resolution, origin, height = true_ground(self._simulator)
            self._grounds.publish(conversions.encode_grid(resolution, origin, ["height"], [height]))

    def _take_heartbeat(self, message: Any) -> None:
        self._pacer.on_heartbeat(message.node, seconds(message.stamp))

    def _advance(self) -> None:
        try:
            for _ in range(_CATCH_UP):
                if self.ended is None and self._pacer.may_step(self.now(), time.monotonic()):
                    self._simulator.step()
                    self._publish()
        except FirlError as error:
            self.ended = error
        except Exception as error:  # there is no run without physics
            self.ended = FirlError(f"the simulation failed: {error!r}")
            raise

    def _publish(self) -> None:
        """The clock goes last, so that no timer fires before the data of its time has left."""
        state = self._simulator.odometry
        robot = self.config.robot
        frames = robot.odom_frame, robot.body_frame
        poses = [Transform(state.stamp, *frames, state.position, state.orientation)]
        if self._description.get_subscription_count():  # only a viewer needs the legs
            poses += self._simulator.body.link_transforms(state.stamp, robot.body_frame)
        self._transforms.publish(conversions.encode_transforms(poses))
        in_world = self.config.inputs.twist_in_world
        self._odometry.publish(conversions.encode_odometry(state, robot, in_world))
        self._joints.publish(self._joint_state())
        for cloud in self._simulator.clouds():
            self._clouds.publish(conversions.encode_cloud(cloud))
        if self._simulator.steps % SENSOR_STEPS == 0:
            self._statuses.publish(self._status())
            if self._simulator.fell or self._simulator.collided:
                self._publish_ground()
            self._permits.publish(DiagnosticStatus(level=DiagnosticStatus.OK, message="armed"))
            charge = self.config.sim.charge_at(self.now()) / 100
            self._batteries.publish(BatteryState(percentage=charge, present=True))
        self._tell_time()

    def _tell_time(self) -> None:
        self._clocks.publish(Clock(clock=conversions.encode_time(self.now())))

    def _status(self) -> SimStatus:
        simulator = self._simulator
        status = SimStatus(header=conversions.header(self.now(), self.config.robot.odom_frame))
        status.x, status.y, status.yaw = simulator.state.pose.tolist()
        status.fell = simulator.fell
        status.collided = simulator.collided
        status.z = simulator.ground_height
        status.drift = simulator.drift
        status.struck = simulator.struck
        status.least_gap = simulator.least_gap
        status.energy_j = simulator.energy_j
        return status

    def _joint_state(self) -> JointState:
        names = list(self._simulator.body.joint_names)
        message = JointState(header=conversions.header(self.now(), ""), name=names)
        rows = (conversions.sequence("d", row) for row in self._simulator.joints)
        message.position, message.velocity, message.effort = rows
        return message
