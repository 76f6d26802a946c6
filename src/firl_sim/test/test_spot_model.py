import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core import spot
from firl_pipeline.sim_config import SensorConfig
from firl_sim.collision.rays import cast
from firl_sim.mujoco.mjcf import build_model
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.worlds.world import load_world

UPRIGHT = np.array([0, 0, 0, 1.0])


def test_the_model_has_spots_mass_and_twelve_motors():
    model = build_model(load_world("flat"))
    assert model.body_mass.sum() == pytest.approx(32.5)
    assert [model.joint(i + 1).name for i in range(model.nu)] == list(spot.JOINT_NAMES)


def test_leg_kinematics_agree_with_mujoco_and_invert():
    model = build_model(load_world("flat"))
    data = mujoco.MjData(model)
    random = np.random.default_rng(0)
    feet = np.flatnonzero(model.geom_size[:, 0] == spot.FOOT_RADIUS)
    for _ in range(20):
        data.qpos[7:] = spot.STANDING_JOINTS + random.uniform(-0.4, 0.4, 12)
        mujoco.mj_kinematics(model, data)
        for leg, angles in enumerate(data.qpos[7:].reshape(4, 3)):
            foot = spot.leg_point(leg, *angles, 1.0, 1.0)
            assert foot == pytest.approx(data.geom_xpos[feet[leg]], abs=1e-6)
            assert spot.leg_angles(leg, *foot) == pytest.approx(angles, abs=1e-6)


def test_rays_hit_what_mujoco_collides_with():
    world = load_world("course")
    model = build_model(world)
    random = np.random.default_rng(1)
    data = mujoco.MjData(model)
    data.qpos[2] = 50
    mujoco.mj_forward(model, data)
    for x in np.linspace(0, 16, 30):
        origin = np.array([x, 0.1, 1.6])
        rays = random.normal([0, 0, -2], 0.7, (20, 3))
        rays[:, 2] = np.minimum(rays[:, 2], -0.3)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        theirs = [mujoco.mj_ray(model, data, origin, ray, None, 1, -1, None) for ray in rays]
        assert cast(world.boxes, np.zeros((0, 7)), origin, rays) == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("kind", ["depth", "lidar"])
def test_sensors_see_a_noisy_floor_all_round_and_the_legs(kind):
    sensors = RangeSensors(SensorConfig(kind=kind), load_world("flat"), seed=0)
    clouds = sensors.capture(1.0, np.array([0, 0, 0.52]), UPRIGHT)
    points = np.concatenate(
        [
            Rotation.from_quat(mount.rotation).apply(cloud.points) + mount.translation
            for mount, cloud in zip(sensors.transforms, clouds, strict=True)
        ]
    )
    far = np.hypot(points[:, 0], points[:, 1]) > 0.7
    assert points[far, 2].mean() == pytest.approx(-0.52, abs=0.001)
    assert 0.001 < points[far, 2].std() < 0.01
    assert np.histogram(np.arctan2(points[far, 1], points[far, 0]), 24)[0].min() > 20
    assert (points[~far, 2] > -0.4).sum() > 20
