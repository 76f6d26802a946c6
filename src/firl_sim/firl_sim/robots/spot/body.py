"""The simulated Spot under this project's own gait."""

from collections.abc import Iterable
from pathlib import Path

import mujoco
import numpy as np

from firl_core import spot
from firl_core.state import Transform
from firl_core.swing import Swing
from firl_geometry.arrays import Array
from firl_sim.links import leg_transforms
from firl_sim.mujoco.batched_sim import Gaits
from firl_sim.mujoco.mjcf import build_model
from firl_sim.robots.body import Body
from firl_sim.robots.spot.gait import TOP_SPEEDS, load_gait
from firl_sim.robots.spot.urdf import build_urdf
from firl_sim.sensing.snapshot import Snapshot


class SpotBody(Body):
    """The one robot of `walkers`. See `Body` for each method."""

    joint_names = spot.JOINT_NAMES
    kerb = 0.3  # Spot's highest step
    standing_height = spot.STAND_HEIGHT

    def __init__(self, walkers: Gaits, gait: str) -> None:
        self._walkers = walkers
        self._gait = load_gait(Path(gait) if gait else None)
        self.qpos = walkers.qpos[0]
        self.qvel = walkers.qvel[0]
        self.push = walkers.push[0]

    def walk(self, twist: Array, tilt: Array) -> None:
        walkers = self._walkers
        walkers.memory["wanted_tilt"] = tilt
        walkers.act(self._gait(walkers.observe(twist[None])))

    def set_swing(self, swing: Swing) -> None:
        self._walkers.set_swings(np.array([swing]))

    def accepted(self, twist: Array, speed_scale: float) -> Array:
        forward, backward, lateral, yaw = TOP_SPEEDS
        tops = [forward if twist[0] > 0 else backward, lateral, yaw]
        return twist / max(float(np.linalg.norm(twist / tops)) / speed_scale, 1.0)

    def give_way(self, commanded: bool) -> None:
        self._walkers.memory["anchored"] = False
        self._walkers.memory["twist"] *= commanded

    def place_movers(self, boxes: Array) -> None:
        self._walkers.place_movers(boxes)

    def motion(self) -> tuple[Array, bool]:
        _, twists, fallen = self._walkers.motion()
        return twists[0], bool(fallen[0])

    def snapshot(self, position: Array, orientation: Array, boxes: Array) -> Snapshot:
        return Snapshot(position, orientation, self.qpos[7:].copy(), boxes)

    def drawn_model(self) -> mujoco.MjModel:
        return build_model(self._walkers.world)

    def urdf(self, body_frame: str) -> str:
        return build_urdf(body_frame)

    def link_transforms(self, stamp: float, body_frame: str) -> Iterable[Transform]:
        return leg_transforms(stamp, self.qpos[7:].tolist(), body_frame)

    @property
    def joints(self) -> tuple[Array, Array, Array]:
        return self.qpos[7:], self.qvel[6:], self._walkers.torques[0]

    @property
    def power(self) -> float:
        return float(self._walkers.power[0])

    @property
    def touching(self) -> bool:
        return bool(self._walkers.touching[0])

    @property
    def footing(self) -> float:
        return float(self._walkers.footing[0])
