"""Range sensors on the body, by ray casting. They see the robot itself."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_core.state import Cloud, Transform
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import IDEAL, Imperfections, SensorConfig
from firl_sim.collision.rays import boxes_near, cast, ray_ends
from firl_sim.sensing.devices import Device, build_devices
from firl_sim.sensing.range_errors import RangeErrors
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.worlds.cover import Cover, apply_cover
from firl_sim.worlds.heightfield import cast_relief
from firl_sim.worlds.world import World


class RangeSensors:
    """`transforms` are the mounts as drawn. The true ones are turned by the mounting error."""

    def __init__(
        self,
        config: SensorConfig,
        world: World,
        seed: int,
        body_frame: str = "body",
        sizes: Imperfections = IDEAL,
        body_height: float = spot.STAND_HEIGHT,
    ) -> None:
        self._world = world
        self._random = np.random.default_rng(seed)
        self._errors = RangeErrors(config, sizes, self._random)
        self.devices = build_devices(config, body_height)
        self.transforms = [
            Transform(0.0, body_frame, device.frame, device.position, device.turn.as_quat())
            for device in self.devices
        ]
        axes = np.random.default_rng([seed, 3]).standard_normal((len(self.devices), 3))
        errors = sizes.mounting * axes / np.linalg.norm(axes, axis=1, keepdims=True)
        self._true_turns = {
            device: (device.turn * Rotation.from_rotvec(error)).as_matrix()
            for device, error in zip(self.devices, errors, strict=True)
        }

    def capture(
        self,
        stamp: float,
        position: Array,
        orientation: Array,
        joints: Array = spot.STANDING_JOINTS,
    ) -> list[Cloud]:
        """One cloud from each sensor, for the body at this true pose in a world at rest.

        `position` (3,) and the quaternion `orientation` are the body's in the world. `joints` are
        the legs' 12 angles.
        """
        return self.sweep(stamp, Snapshot(position, orientation, joints))

    def sweep(self, stamp: float, snapshot: Snapshot) -> list[Cloud]:
        """One cloud from each sensor."""
        clouds = []
        for device in self.devices:
            rays = self._rays(device)
            points = ray_ends(rays, self.measure(device, rays, snapshot))
            clouds.append(Cloud(stamp, device.frame, points))
        return clouds

    def measure(self, device: Device, rays: Array, snapshot: Snapshot) -> Array:
        """What one of `devices` reports along unit rays (n, 3) in its frame, with every error.

        A range is infinite where nothing is in reach, and NaN where the return is lost.
        """
        world_from_device = snapshot.world_from_body @ self._true_turns[device]
        device_from_world = world_from_device.T.copy()  # BLAS is slow with a transposed view
        origin = snapshot.position + snapshot.world_from_body @ device.position
        solids = self._solids(device, snapshot, origin)
        cover = Cover(*(boxes_near(part, origin, device.reach) for part in self._world.cover))

        def look(rays: Array) -> Array:
            turned = rays @ device_from_world
            ranges = solids(rays, turned)
            apply_cover(cover, origin, turned, ranges, self._random)
            return ranges

        return self._errors.measure(device, rays, world_from_device[2], look)

    def _rays(self, device: Device) -> Array:
        return device.rays(self._random)

    def _solids(
        self, device: Device, snapshot: Snapshot, origin: Array
    ) -> Callable[[Array, Array], Array]:
        """The ranges to solid things, of rays given in the device's frame and in the world."""
        boxes, relief = self._world.ground
        tables = [boxes_near(boxes, origin, device.reach), snapshot.boxes]
        if device.sees_torso:
            tables.append(snapshot.torso)
        near = np.concatenate(tables)

        def solids(_: Array, turned: Array) -> Array:
            ranges = cast(near, snapshot.limbs, origin, turned)
            if relief.heights.size:
                cast_relief(relief, origin, turned, device.reach, ranges)
            return ranges

        return solids
