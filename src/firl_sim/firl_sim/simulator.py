"""One robot in one world: twists go in, and only what its sensors measure comes out."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from firl_core.state import BodyState, Cloud
from firl_core.swing import SwingRequest
from firl_geometry.arrays import Array
from firl_pipeline.robots.description import SPOT
from firl_pipeline.sim_config import SimConfig
from firl_sim.collision.contacts import Contacts
from firl_sim.mujoco.batched_sim import BatchedSim, Gaits
from firl_sim.robots.body import Body
from firl_sim.robots.described.body import DescribedBody
from firl_sim.robots.described.schema import load_robot
from firl_sim.robots.spot.body import SpotBody
from firl_sim.robots.spot.footholds import MAX_STEP
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sensing.odometry import DriftingOdometry
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.worlds.movers import Movers
from firl_sim.worlds.scanned import feet_at
from firl_sim.worlds.world import World

COMMAND_LIFETIME = 0.4  # s: as on the real robot, a command that is not renewed expires
SENSOR_STEPS = 5  # control steps between sweeps
CLEAR_OF_GROUND = 0.001  # m
_DRAG_AREAS = np.array([0.15, 0.35])  # m², from ahead and from the side, times the drag coefficient
_AIR_DENSITY = 1.2
_GUST_TIME = 1.5


class Simulator:
    """In MuJoCo. Steps at 50 Hz. `state` has the true pose, and a noisy twist.

    `collided`: the robot has touched something still, or a mover while it moved itself.
    `struck`: a mover has walked into it while it stood.
    """

    sensors: RangeSensors
    body: Body
    walkers: Gaits  # only under Spot's own gait

    def __init__(self, config: SimConfig, world: World, seed: int, body_frame: str = "body"):
        self.config = config
        self.world = world
        self.speed_scale = config.speed_scale
        self.odometry_offset = np.array([*config.odometry_offset, 0.0])
        self.steps = 0
        self.energy_j = 0.0
        self.fell = self.collided = self.struck = False
        self.movers = Movers(world)
        self._sizes = config.imperfections
        self._lag = math.ceil(self._sizes.delay / CONTROL_STEP - 1e-9)  # steps that a sweep is old
        self._contacts = Contacts(world.boxes, self.movers)
        self._random = np.random.default_rng([seed, 1])
        self._twist = np.zeros(3)
        self._tilt = np.zeros(2)
        self.swing = SwingRequest()
        self._expiry = self._tilt_expiry = self._gust = 0.0
        self._goal_given = math.inf
        self._build(*self._draw_start(), seed, body_frame)
        self._measure()
        self._odometer = DriftingOdometry(self._sizes, seed, self.state)
        self._reported = self._odometer.update(self.state)
        self._exposures = deque([self._expose()], maxlen=self._lag + 1)

    @property
    def time(self) -> float:
        """Simulated seconds. They start at 1, since ROS takes a zero clock for none."""
        return round(1 + self.steps * CONTROL_STEP, 9)

    @property
    def odometry(self) -> BodyState:
        """What the robot reports of its state."""
        return replace(self._reported, position=self._reported.position + self.odometry_offset)

    @property
    def drift(self) -> Array:
        """The odometry's (x, y, z, yaw) less the true ones, apart from `odometry_offset`."""
        return np.append(self._odometer.error, self._odometer.yaw_error)

    @property
    def ground_height(self) -> float:
        """The true height of the ground under the robot."""
        under = self.world.heights(feet_at(self.state.pose.tolist()), self.state.position[2])
        return round(float(np.median(under)), 9) + 0.0

    @property
    def least_gap(self) -> float:
        """The least distance so far between the robot and a mover, m; infinite without any."""
        return self._contacts.least_gap

    @property
    def joints(self) -> tuple[Array, Array, Array]:
        """Angles, speeds and torques, in the order of `body.joint_names`."""
        return self.body.joints

    def command(self, twist: Array) -> None:
        """Walk at (vx, vy, wz). One that is not finite means stop."""
        self._twist = np.array(twist, dtype=float) if np.isfinite(twist).all() else np.zeros(3)
        self._expiry = self.time + COMMAND_LIFETIME

    def tilt(self, roll: float, pitch: float) -> None:
        """While standing, turn the body over its feet, rad. A positive pitch lowers the nose.

        It expires as a twist does, and the body levels itself before it walks.
        """
        self._tilt = np.array([roll, pitch]) if math.isfinite(roll + pitch) else np.zeros(2)
        self._tilt_expiry = self.time + COMMAND_LIFETIME

    def start_movers(self) -> None:
        """Say that the goal has been given. Only the first call counts."""
        self._goal_given = min(self._goal_given, self.time)

    def step(self) -> None:
        """Advance by one control step."""
        self._blow()
        if self.world.movers:
            self.movers.move(self.time + CONTROL_STEP - self._goal_given)
            self.body.place_movers(self.movers.boxes)
        self.body.set_swing(self.swing.at(self.time))
        self.body.walk(self._accepted(), self._tilt * (self.time < self._tilt_expiry))
        self.steps += 1
        self.energy_j += self.body.power * CONTROL_STEP
        twist_before = self._true_twist
        self._measure()
        self._feel(twist_before)
        self._reported = self._odometer.update(self.state)
        self._exposures.append(self._expose())

    def clouds(self) -> list[Cloud]:
        """The sweep that arrives at this step, ten times a second; otherwise nothing."""
        if self.steps % SENSOR_STEPS:
            return []
        taken = self.time - self._lag * CONTROL_STEP
        return self._exposures[0](round(taken + self._sizes.delay, 9))

    def close(self) -> None:
        """Let go of what the physics holds, which for MuJoCo is nothing."""

    def _draw_start(self) -> tuple[Array, float]:
        """A pose near the world's start, though not over a drop, and the ground's height there."""
        world = self.world
        start = world.start + self.config.start_spread * self._random.uniform(-1, 1, 3)
        ground = world.ground_near(start[:2], world.start_ground)
        if abs(ground - world.start_ground) > MAX_STEP:
            return np.array([*world.start[:2], start[2]]), world.start_ground
        return start, ground

    def _build(self, start: Array, ground: float, seed: int, body_frame: str) -> None:
        config = self.config
        ground += CLEAR_OF_GROUND
        if config.robot == SPOT:
            self.walkers = walkers = BatchedSim(self.world, 1)
            walkers.vary(np.array([config.payload_kg]), np.array([self.world.friction]))
            walkers.place(0, start, ground)
            self.body = SpotBody(walkers, config.gait)
        else:
            robot = load_robot(config.robot, config.robot_files)
            self.body = DescribedBody(robot, config, self.world, start, ground)
        self.sensors = RangeSensors(
            config.sensor, self.world, seed, body_frame, self._sizes, self.body.standing_height
        )

    def _expose(self) -> Callable[[float], list[Cloud]]:
        """What the sensors see now, to be read later with its stamp."""
        return partial(self.sensors.sweep, snapshot=self.snapshot)

    def _feel(self, twist_before: Array) -> None:
        walked_into, struck = self._contacts.meet_movers(self.time, self.snapshot, twist_before)
        leg_hits = self._contacts.leg_hits(self.snapshot, self.body.footing + self.body.kerb)
        self.collided |= self.body.touching or leg_hits or walked_into
        self.struck |= struck
        if self._contacts.beside_mover(self.time):  # it gives way, and does not push back
            self.body.give_way(bool(self._accepted().any()))

    def _accepted(self) -> Array:
        if self.fell or self.time >= self._expiry:
            return np.zeros(3)
        return self.body.accepted(self._twist, self.speed_scale)

    def _blow(self) -> None:
        wind = self.world.wind
        if not any(wind.velocity):
            return
        keep = math.exp(-CONTROL_STEP / _GUST_TIME)
        self._gust = keep * self._gust + math.sqrt(1 - keep**2) * self._random.standard_normal()
        air = np.array(wind.velocity) * (1 + wind.gust * self._gust) - self.body.qvel[:2]
        yaw = self.state.pose[2]
        turn = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
        drag = _AIR_DENSITY / 2 * np.linalg.norm(air) * _DRAG_AREAS * (turn.T @ air)
        self.body.push[:2] = turn @ drag

    def _measure(self) -> None:
        self._true_twist, fallen = self.body.motion()
        self.fell |= fallen
        qpos = self.body.qpos
        twist = self._true_twist + self.config.velocity_noise * self._random.standard_normal(3)
        self.state = state = BodyState(self.time, qpos[:3].copy(), qpos[[4, 5, 6, 3]], twist)
        self.snapshot = self.body.snapshot(state.position, state.orientation, self.movers.boxes)
