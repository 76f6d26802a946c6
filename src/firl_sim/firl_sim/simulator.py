"""One Spot in one world: twists go in, and only what its sensors measure comes out."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from firl_core.state import BodyState, Cloud
from firl_geometry.arrays import Array
from firl_sim.config import SimConfig
from firl_sim.gait import TOP_SPEEDS, load_gait
from firl_sim.sensors import RangeSensors
from firl_sim.trot import CONTROL_STEP
from firl_sim.walkers import Gaits, Walkers
from firl_sim.world import World

COMMAND_LIFETIME = 0.4  # s: as on the real robot, a command that is not renewed expires
SENSOR_STEPS = 5  # control steps between sweeps
_DRAG_AREAS = np.array([0.15, 0.35])  # m², from ahead and from the side, times the drag coefficient
_AIR_DENSITY, _GUST_TIME = 1.2, 1.5


class Simulator:
    """In MuJoCo. Steps at 50 Hz. `state` has the true pose, and a noisy twist."""

    sensors: RangeSensors
    walkers: Gaits

    def __init__(self, config: SimConfig, world: World, seed: int, body_frame: str = "body"):
        self.config, self.world = config, world
        self.speed_scale = config.speed_scale
        self.odometry_offset = np.array([*config.odometry_offset, 0.0])
        self.steps, self.energy_j, self.fell, self.collided = 0, 0.0, False, False
        self._random = np.random.default_rng([seed, 1])
        self._gait = load_gait(Path(config.gait) if config.gait else None)
        self._twist, self._expiry, self._gust = np.zeros(3), 0.0, 0.0
        start = world.start + config.start_spread * self._random.uniform(-1, 1, 3)
        self._build(start, seed, body_frame)
        self.state = self._measure()

    @property
    def time(self) -> float:
        """Simulated seconds. They start at 1, since ROS takes a zero clock for none."""
        return round(1 + self.steps * CONTROL_STEP, 9)

    @property
    def odometry(self) -> BodyState:
        """What the robot reports of its state."""
        return replace(self.state, position=self.state.position + self.odometry_offset)

    @property
    def joints(self) -> tuple[Array, Array, Array]:
        """Angles, speeds and torques, in the order of `spot.JOINT_NAMES`."""
        return self.walkers.qpos[0, 7:], self.walkers.qvel[0, 6:], self.walkers.torques[0]

    def command(self, twist: Array) -> None:
        """Walk at (vx, vy, wz). One that is not finite means stop."""
        self._twist = np.array(twist, dtype=float) if np.isfinite(twist).all() else np.zeros(3)
        self._expiry = self.time + COMMAND_LIFETIME

    def step(self) -> None:
        """Advance by one control step."""
        self._blow()
        self.walkers.act(self._gait(self.walkers.observe(self._accepted()[None])))
        self.steps += 1
        self.energy_j += float(self.walkers.power[0]) * CONTROL_STEP
        self.collided |= bool(self.walkers.touching[0])
        self.state = self._measure()

    def clouds(self) -> list[Cloud]:
        """The sweep that ends at this step, ten times a second; otherwise nothing."""
        return [] if self.steps % SENSOR_STEPS else self._sweep()

    def close(self) -> None:
        """Let go of what the physics holds, which for MuJoCo is nothing."""

    def _build(self, start: Array, seed: int, body_frame: str) -> None:
        self.sensors = RangeSensors(self.config.sensor, self.world, seed, body_frame)
        self.walkers = walkers = Walkers(self.world, 1)
        walkers.vary(np.array([self.config.payload_kg]), np.array([self.world.friction]))
        walkers.place(0, start)

    def _sweep(self) -> list[Cloud]:
        state = self.state
        return self.sensors.capture(self.time, state.position, state.orientation, self.joints[0])

    def _accepted(self) -> Array:
        if self.fell or self.time >= self._expiry:
            return np.zeros(3)
        forward, backward, lateral, yaw = TOP_SPEEDS
        tops = [forward if self._twist[0] > 0 else backward, lateral, yaw]
        load = float(np.linalg.norm(self._twist / tops)) / self.speed_scale
        return self._twist / max(load, 1.0)

    def _blow(self) -> None:
        wind = self.world.wind
        if not any(wind.velocity):
            return
        keep = math.exp(-CONTROL_STEP / _GUST_TIME)
        self._gust = keep * self._gust + math.sqrt(1 - keep**2) * self._random.standard_normal()
        air = np.array(wind.velocity) * (1 + wind.gust * self._gust) - self.walkers.qvel[0, :2]
        yaw = self.state.pose[2]
        turn = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
        drag = _AIR_DENSITY / 2 * np.linalg.norm(air) * _DRAG_AREAS * (turn.T @ air)
        self.walkers.push[0, :2] = turn @ drag

    def _measure(self) -> BodyState:
        _, twists, fallen = self.walkers.motion()
        self.fell |= bool(fallen[0])
        qpos = self.walkers.qpos[0]
        twist = twists[0] + self.config.velocity_noise * self._random.standard_normal(3)
        return BodyState(self.time, qpos[:3].copy(), qpos[[4, 5, 6, 3]], twist)
