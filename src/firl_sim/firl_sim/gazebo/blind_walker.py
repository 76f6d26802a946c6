"""A Spot in Gazebo with no range sensors, for one crossing on a map that is given."""

import numpy as np

from firl_geometry.arrays import Array
from firl_pipeline.sim_config import SimConfig
from firl_sim.gazebo.simulator import GazeboWalker
from firl_sim.links import BODY, LIMBS
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.worlds.world import World

_MASS = BODY.mass + sum(link.mass for _, link in LIMBS)


class BlindWalker(GazeboWalker):
    """`vary` it and then `place` it, once each. That starts Gazebo, so `close` it."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._config = SimConfig()
        self._impulse = np.zeros(3)  # N s

    def vary(self, payload_kg: Array, friction: Array) -> None:
        """See `Gaits.vary`."""
        self._config = SimConfig(payload_kg=float(payload_kg[0]))
        self.world = self.world.model_copy(update={"friction": float(friction[0])})

    def place(self, index: int, pose: Array, below: float = 500.0) -> None:
        """See `Gaits.place`."""
        super().place(index, pose, below)
        self.start(self._config)

    def shove(self, index: int, velocity: Array) -> None:
        """By a force that lasts for the next control step."""
        self._impulse[:2] += (_MASS + self._config.payload_kg) * velocity

    def _drive(self, targets: Array) -> None:
        push = self.push[0] + self._impulse / CONTROL_STEP
        self._impulse[:] = 0.0
        self._exchange((targets[0].tolist(), push.tolist()))
