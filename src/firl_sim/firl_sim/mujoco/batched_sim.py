"""Copies of Spot in one world, moved by their motors and contacts alone."""

import math
from abc import ABC, abstractmethod

import mjbatch
import numpy as np

from firl_core.swing import Swing
from firl_geometry.arrays import Array
from firl_geometry.jit import kernel
from firl_sim.collision.rays import Ground, ground_below
from firl_sim.mujoco.mjcf import PHYSICS_STEP, build_model, mocap_poses
from firl_sim.robots.spot import gait, trot
from firl_sim.worlds.world import World

_SUBSTEPS = round(trot.CONTROL_STEP / PHYSICS_STEP)
_FALLEN_TILT = 1.0
_FALLEN_HEIGHT = 0.2
_FALLING_SPEED = 2.2
_LIFTS = (-0.03, 0.0, 0.04)  # m more than the trot's own clearance, for each `Swing`


class Gaits(ABC):
    """A control step is `observe`, the gait network, then `act`. A subclass has the physics."""

    # A row for each robot, laid out as MuJoCo's are.
    qpos: Array
    qvel: Array
    torques: Array
    push: Array  # on the body, world frame, N

    def __init__(self, world: World, count: int) -> None:
        self.world = world
        self.count = count
        self.memory = np.zeros(count, trot.MEMORY)
        self.residuals = np.zeros((count, 12))
        self.running = np.ones(count, bool)  # the others are frozen, and cost no time

    def place(self, index: int, pose: Array, below: float = 500.0) -> None:
        """Begin a robot's run, standing on the highest ground under `below`."""
        qpos = np.zeros(19)
        qpos[2] = below
        trot.stand(self.memory[index], qpos, self.world.ground, *map(float, pose))
        self.qpos[index] = qpos
        self.qvel[index] = 0.0
        self.residuals[index] = 0.0

    def set_swings(self, swings: Array) -> None:
        """Give each robot its `Swing`."""
        self.memory["lift"] = np.take(_LIFTS, swings - Swing.LOW)

    def observe(self, commands: Array) -> Array:
        """The gait's inputs, for commanded twists (count, 3)."""
        qpos = self.qpos.copy()
        qvel = self.qvel.copy()
        return gait.observe(self.memory, qpos, qvel, commands, self.residuals, self.world.ground)

    def act(self, actions: Array) -> None:
        """Run the physics for one control step."""
        targets = np.empty((self.count, 12))
        gait.act(self.memory, actions, self.residuals, targets)
        self._drive(targets)

    def motion(self) -> tuple[Array, Array, Array]:
        """Each robot's pose (x, y, yaw), its level twist, and whether it has fallen."""
        return _motion(self.qpos.copy(), self.qvel.copy(), self.world.ground)

    @property
    def footing(self) -> Array:
        """The height of each robot's highest foothold."""
        return np.asarray(self.memory["target"][:, :, 2].max(axis=1))

    def place_movers(self, boxes: Array) -> None:
        """Put the world's movers where these upright rows of a box table are."""
        raise NotImplementedError

    def vary(self, payload_kg: Array, friction: Array) -> None:
        """Give each robot its own load, carried at the body's centre, and its own grip.

        `payload_kg` and `friction` have one value for each robot.
        """
        raise NotImplementedError

    def shove(self, index: int, velocity: Array) -> None:
        """Add a level (x, y) velocity to one robot's."""
        raise NotImplementedError

    @property
    def power(self) -> Array:
        """Mechanical power of the motors, W. Braking costs as much as driving."""
        return np.asarray(np.abs(self.torques * self.qvel[:, 6:]).sum(axis=1))

    @property
    @abstractmethod
    def touching(self) -> Array:
        """Whether the torso is in contact with anything but a mover."""

    @abstractmethod
    def _drive(self, targets: Array) -> None:
        """Hold these joint targets for one control step."""


class BatchedSim(Gaits):
    """In MuJoCo."""

    def __init__(self, world: World, count: int) -> None:
        super().__init__(world, count)
        self.model = build_model(world)
        self._batch = mjbatch.Batch(self.model, count, num_threads=1)
        self.qpos = self._batch.bind("qpos")
        self.qvel = self._batch.bind("qvel")
        self.torques = self._batch.bind("actuator_force")
        self.push = self._batch.bind("qfrc_applied")[:, :3]
        self._targets = self._batch.bind("ctrl")
        self._contacts = self._batch.sensor("torso_contact")
        if world.movers:
            self._mover_places = self._batch.bind("mocap_pos")
            self._mover_turns = self._batch.bind("mocap_quat")

    def vary(self, payload_kg: Array, friction: Array) -> None:
        """See `Gaits.vary`."""
        body = self.model.body("body")
        self._batch.expand("body_mass")[:, body.id] = body.mass[0] + payload_kg
        self._batch.expand("geom_friction")[:, :, 0] = friction[:, None]
        self._batch.set_const()

    def shove(self, index: int, velocity: Array) -> None:
        """See `Gaits.shove`."""
        self.qvel[index, :2] += velocity

    def place_movers(self, boxes: Array) -> None:
        """Put the world's movers where these upright rows of a box table are."""
        self._mover_places[:], self._mover_turns[:] = mocap_poses(boxes)

    @property
    def touching(self) -> Array:
        """Whether the torso is in contact with anything but a mover."""
        return np.asarray(self._contacts[:, 0] > 0)

    def _drive(self, targets: Array) -> None:
        self._targets[:] = targets
        self._batch.step(self.running, nstep=_SUBSTEPS)


@kernel
def _motion(qpos: Array, qvel: Array, ground: Ground) -> tuple[Array, Array, Array]:
    poses = np.empty((len(qpos), 3))
    twists = np.empty((len(qpos), 3))
    fallen = np.empty(len(qpos), np.bool_)
    for n in range(len(qpos)):
        r = trot.rotation(qpos[n])
        v = qvel[n]
        yaw = math.atan2(r[1, 0], r[0, 0])
        c = math.cos(yaw)
        s = math.sin(yaw)
        poses[n, 0] = qpos[n, 0]
        poses[n, 1] = qpos[n, 1]
        poses[n, 2] = yaw
        twists[n, 0] = c * v[0] + s * v[1]
        twists[n, 1] = c * v[1] - s * v[0]
        twists[n, 2] = r[2, 0] * v[3] + r[2, 1] * v[4] + r[2, 2] * v[5]
        height = qpos[n, 2] - ground_below(ground, qpos[n, 0], qpos[n, 1], qpos[n, 2])
        upright = r[2, 2] > math.cos(_FALLEN_TILT) and height > _FALLEN_HEIGHT
        fallen[n] = not (upright and v[2] > -_FALLING_SPEED)
    return poses, twists, fallen
