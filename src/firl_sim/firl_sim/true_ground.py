"""The world as it is round a simulated robot, to set beside the map when a run has failed."""

import numpy as np

from firl_geometry import se2
from firl_pipeline.run.stop import CUT, TrueGround
from firl_sim.collision.rays import Ground, boxes_near, grounds_below
from firl_sim.simulator import Simulator
from firl_terrain.cost.ground_rules import VIEW_REACH

_RESOLUTION = 0.05


def true_ground(simulator: Simulator, reach: float = VIEW_REACH) -> TrueGround:
    """Movers included. It is placed so that the robot stands in it where its odometry says."""
    reported = simulator.odometry.pose
    true = simulator.state.pose
    axis = np.arange(-reach, reach, _RESOLUTION)
    poses = np.stack([*np.meshgrid(axis, axis), np.zeros((len(axis), len(axis)))], axis=-1)
    world_from_odom = se2.compose(true, se2.between(reported, np.zeros(3)))
    points = se2.compose(world_from_odom, poses + [*reported[:2], 0.0])[..., :2]
    boxes, relief = simulator.world.ground
    near = np.vstack([boxes_near(boxes, true, 1.1 * reach), simulator.movers.boxes])
    flat = np.ascontiguousarray(points).reshape(-1, 2)
    height = grounds_below(Ground(near, relief), flat, simulator.ground_height + CUT)
    height = height.reshape(points.shape[:2]) + simulator.drift[2]
    return TrueGround(_RESOLUTION, reported[:2] - reach, height.astype(np.float32))
