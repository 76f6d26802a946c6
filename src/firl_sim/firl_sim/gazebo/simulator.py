"""The simulated Spot with Gazebo's physics and sensors. The gait is the same as in MuJoCo."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from firl_core import spot
from firl_core.state import Cloud
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_pipeline.robots.description import SPOT
from firl_pipeline.sim_config import SimConfig
from firl_sim.gazebo import sdf
from firl_sim.gazebo.discovery import find_gazebo
from firl_sim.gazebo.engine import Engine
from firl_sim.gazebo.meshes import require_small
from firl_sim.gazebo.sensors import RenderedSensors
from firl_sim.links import LIMBS
from firl_sim.mujoco.batched_sim import Gaits
from firl_sim.robots.spot.body import SpotBody
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.simulator import CLEAR_OF_GROUND, SENSOR_STEPS, Simulator
from firl_sim.worlds.world import World

_SUBSTEPS = round(CONTROL_STEP / sdf.PHYSICS_STEP)


def require_possible(config: SimConfig, world: World) -> None:
    """Refuse a robot or a world that only MuJoCo can simulate."""
    if config.robot != SPOT:
        raise InputError(f"Gazebo simulates only Spot: use MuJoCo for the robot '{config.robot}'")
    require_small(world.ground.relief)
    if world.movers:
        raise InputError("Gazebo cannot simulate a world's movers: remove them, or use MuJoCo")


class GazeboWalker(Gaits):
    """One robot. `sweep` is what its sensors last rendered."""

    def __init__(self, world: World) -> None:
        super().__init__(world, 1)
        self.qpos = np.zeros((1, 19))
        self.qvel = np.zeros((1, 18))
        self.torques = np.zeros((1, 12))
        self.push = np.zeros((1, 3))
        self.sweep: list[bytes] = []
        self._touched = False

    def start(
        self,
        config: SimConfig,
        sensors: RenderedSensors | None = None,
        lag: int = 0,
        window: bool = False,
    ) -> None:
        """Start Gazebo with the robot where it was placed, and wait for the first sweep.

        Sweeps are rendered `lag` control steps before each multiple of `SENSOR_STEPS`.
        """
        require_possible(config, self.world)
        gazebo = find_gazebo()
        self._folder = tempfile.TemporaryDirectory(prefix="firl-gazebo-")
        folder = Path(self._folder.name)
        world = self.world
        mounted = sensors.sdf if sensors else ""
        robot = sdf.robot_sdf(self.qpos[0, :7], world.friction, config.payload_kg, mounted)
        (folder / "world.sdf").write_text(sdf.world_sdf(world, robot, folder, window), "utf-8")
        plan = {
            "folder": str(folder),
            "world": str(folder / "world.sdf"),
            "model": sdf.MODEL,
            "joints": spot.JOINT_NAMES,
            "angles": self.qpos[0, 7:].tolist(),
            "limits": [joint.torque for joint, _ in LIMBS],
            "stiffness": spot.STIFFNESS,
            "damping": spot.DAMPING,
            "step": sdf.PHYSICS_STEP,
            "control_steps": _SUBSTEPS,
            "sweep_steps": _SUBSTEPS * SENSOR_STEPS,
            "sensors": [f"/{mount.child}" for mount in sensors.transforms] if sensors else [],
            "lidar": bool(sensors and sensors.lidar),
            "lead_steps": _SUBSTEPS * (lag % SENSOR_STEPS),
            "touch": sdf.TOUCH_TOPIC,
            "window": gazebo.window() if window else [],
        }
        self.engine = Engine(gazebo, folder)
        where = f"GZ_PARTITION={self.engine.partition}, with its world and log in {folder}"
        self.about = f"gz-sim {gazebo.version} on {gazebo.python}, in {where}"
        self._exchange(plan)

    def close(self) -> None:
        """End Gazebo."""
        self.engine.close()
        self._folder.cleanup()

    @property
    def touching(self) -> Array:
        """Whether the torso has been in contact with anything."""
        return np.array([self._touched])

    def _drive(self, targets: Array) -> None:
        self._exchange((targets[0].tolist(), self.push[0].tolist()))

    def _exchange(self, request: object) -> None:
        try:
            answer = self.engine.ask(request)
        except BaseException:
            self.close()
            raise
        self.qpos[0], self.qvel[0], self.torques[0], self._touched, sweep = answer
        self.sweep = sweep or self.sweep


class GazeboSimulator(Simulator):
    """It owns a process, so `close` it."""

    sensors: RenderedSensors
    walkers: GazeboWalker

    def __init__(
        self,
        config: SimConfig,
        world: World,
        seed: int,
        body_frame: str = "body",
        *,
        window: bool = False,
    ) -> None:
        self._window = window
        super().__init__(config, world, seed, body_frame)

    def close(self) -> None:
        """End Gazebo."""
        self.walkers.close()

    def _build(self, start: Array, ground: float, seed: int, body_frame: str) -> None:
        config = self.config
        self.sensors = RenderedSensors(config.sensor, self.world, seed, body_frame, self._sizes)
        self.walkers = GazeboWalker(self.world)
        self.body = SpotBody(self.walkers, config.gait)
        self.walkers.place(0, start, ground + CLEAR_OF_GROUND)
        self.walkers.start(config, self.sensors, self._lag, self._window)

    def _expose(self) -> Callable[[float], list[Cloud]]:
        return partial(self.sensors.read, snapshot=self.snapshot, readings=self.walkers.sweep)
