"""The simulated sensors carried over a world with no physics, to judge the map on its own."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.state import Cloud, Transform
from firl_core.transforms import TransformBuffer
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import IDEAL, Imperfections, SensorConfig
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.worlds.movers import Movers
from firl_sim.worlds.world import World

PERIOD = 0.1
LEG_SWING = 0.2  # of each joint, rad
# The body lies parallel to the ground along these two tracks, apart from any drop this deep, m.
_TRACKS = np.array([(x, y, 0) for x in np.linspace(-0.35, 0.35, 15) for y in (-0.165, 0.165)])
_DROP = 0.6
Capture = tuple[Cloud, Array, Array, Array]


class KinematicSensors:
    """Gives the arguments of `TerrainMapper.add_cloud`, a sweep every `PERIOD`."""

    def __init__(
        self,
        world: World,
        seed: int,
        config: SensorConfig | None = None,
        sizes: Imperfections = IDEAL,
    ) -> None:
        self._config = config or SensorConfig()
        self._seed = seed
        self._random = np.random.default_rng(seed)
        self._sizes = sizes
        self._stamp = 0.0
        self._overhead = 500.0  # it starts on whatever is highest
        self.change_world(world)

    def change_world(self, world: World) -> None:
        """Go on in another world, as if things had been moved."""
        self._world = world
        self.movers = Movers(world)
        self._sensors = RangeSensors(self._config, world, self._seed, sizes=self._sizes)

    def sweep(self, pose: ArrayLike, tilt: ArrayLike = (0.0, 0.0)) -> list[Capture]:
        """One cloud from each sensor, with the body at (x, y, yaw) and its legs swinging.

        `tilt` is a roll and a pitch, as when the robot looks at its feet.
        """
        self._stamp += PERIOD
        position, orientation = self._stand(np.asarray(pose, float))
        orientation = (Rotation.from_quat(orientation) * Rotation.from_euler("xy", tilt)).as_quat()
        swing = LEG_SWING if self._stamp > PERIOD else 0.0  # it stands at first
        joints = spot.STANDING_JOINTS + self._random.uniform(-swing, swing, 12)
        tree = TransformBuffer()
        for link in (
            Transform(0, "odom", "body", position, orientation),
            *self._sensors.transforms,
        ):
            tree.add(link, static=True)
        legs = spot.leg_capsules(joints)
        self.movers.move(self._stamp)
        snapshot = Snapshot(position, orientation, joints, self.movers.boxes)
        return [
            (cloud, tree.lookup("odom", cloud.frame), tree.lookup("odom", "body"), legs)
            for cloud in self._sensors.sweep(self._stamp, snapshot)
        ]

    def _stand(self, pose: Array) -> tuple[Array, Array]:
        heights = self._world.heights(se2.compose(pose, _TRACKS)[:, :2], self._overhead)
        self._overhead = heights.max() + _DROP
        on = heights > heights.max() - _DROP
        plane = np.column_stack([_TRACKS[on, :2], np.ones(on.sum())])
        ahead, left, ground = np.linalg.lstsq(plane, heights[on], rcond=None)[0]
        turn = Rotation.from_euler("ZYX", [pose[2], -math.atan(ahead), math.atan(left)])
        return np.array([pose[0], pose[1], ground + spot.STAND_HEIGHT]), turn.as_quat()


def route(knots: ArrayLike, speed: float = 0.5) -> Array:
    """The pose at each sweep, on the way through (n, 3) knots."""
    return se2.densify(knots, speed * PERIOD, 1.5 * speed * PERIOD)
