"""Where each sensor looks, and the measured size of each of its errors."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_pipeline.sim_config import HARSH, TYPICAL, Imperfections, SensorConfig, SimConfig
from firl_sim.collision.rays import cast, hit_box, hit_capsule
from firl_sim.sensing.devices import pixel_rays
from firl_sim.sensing.sensors import RangeSensors
from firl_sim.sensing.snapshot import Snapshot
from firl_sim.worlds.world import Block, World

STANDING = Snapshot(np.array([0, 0, 0.52]), np.array([0, 0, 0, 1.0]))


def sensors_in(*pieces, kind="spot", seed=0, **sizes):
    config = SensorConfig(kind=kind, noise=0, dropout=0)
    world = World(goal=(0, 0, 0), pieces=pieces)
    return RangeSensors(config, world, seed, sizes=Imperfections(**sizes))


def points_of(sensors):
    clouds = sensors.sweep(1.0, STANDING)
    return STANDING.position + np.concatenate(
        [
            Rotation.from_quat(mount.rotation).apply(cloud.points) + mount.translation
            for mount, cloud in zip(sensors.transforms, clouds, strict=True)
        ]
    )


def image_of(sensors):
    return sensors.measure(sensors.devices[2], pixel_rays().reshape(-1, 3), STANDING)


def test_spots_cameras_cover_the_ground_ahead_and_leave_its_blind_corners():
    sensors = sensors_in()
    points = points_of(sensors)
    assert np.array_equal(points, points_of(sensors))
    x, y, _ = points[np.abs(points[:, 2]) < 1e-4].T
    ahead = np.histogram2d(x, y, [34, 12], [[0.8, 2.5], [-0.3, 0.3]])[0]
    assert (ahead > 0).mean() > 0.9
    assert x[(np.abs(y) < 0.1) & (x > 0)].min() == pytest.approx(0.65, abs=0.1)
    assert np.abs(y[np.abs(x + 0.16) < 0.1]).min() == pytest.approx(0.67, abs=0.03)
    assert not ((x > -0.9) & (x < 0.45) & (np.abs(y) < 0.65)).any()
    assert np.hypot(x + 1.5, np.abs(y) - 1.29).min() > 0.04  # between the back and a side


def test_the_lidar_has_its_field_a_blind_ring_the_bodys_shadow_and_a_changing_pattern():
    sensors = sensors_in(Block(at=(3, 0), length=1, width=4, top=5), kind="mid360")
    first, second = (sensors.sweep(1.0, STANDING)[0].points for _ in range(2))
    elevations = np.degrees(np.arcsin(first[:, 2] / np.linalg.norm(first, axis=1)))
    assert [elevations.min(), elevations.max()] == pytest.approx([-7, 52], abs=0.2)
    assert not np.array_equal(first[:100], second[:100])
    points = points_of(sensors)
    x, y, _ = points[np.abs(points[:, 2]) < 1e-4].T
    assert 0.74 / np.tan(np.radians(52)) < np.hypot(x - 0.3, y).min() < 0.65
    assert not ((np.abs(y) < 0.2) & (x < 0) & (x > -3)).any()


def test_sorting_into_sectors_loses_no_hit():
    random = np.random.default_rng(0)
    pieces = [
        {"type": "ramp", "at": at, "heading": turn, "length": length, "width": 0.3}
        | {"base": 1, "rise": turn, "thickness": 0.1}
        for *at, turn, length in random.uniform([-2, -2, -3, 0.1], [2, 2, 3, 4], (25, 4)).tolist()
    ]
    boxes = World(goal=(0, 0, 0), pieces=pieces).boxes
    legs = STANDING.limbs
    for origin in random.uniform([-0.6, -0.6, 0.1], [0.6, 0.6, 1], (5, 3)):
        rays = np.vstack([random.normal(size=(200, 3)), np.eye(3), -np.eye(3)])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        slowly = [
            min(
                *(hit_box(boxes, i, *origin, *ray) for i in range(len(boxes))),
                *(hit_capsule(legs, i, *origin, *ray) for i in range(len(legs))),
            )
            for ray in rays
        ]
        assert cast(boxes, legs, origin, rays) == pytest.approx(slowly)


def test_a_mount_is_turned_by_its_error_and_published_without_it():
    sensors = sensors_in(mounting=np.radians(1))
    for device, mount, true in zip(
        sensors.devices, sensors_in().transforms, sensors._true_turns.values(), strict=True
    ):
        assert device.turn.as_quat() == pytest.approx(mount.rotation)
        error = device.turn.inv() * Rotation.from_matrix(true)
        assert np.degrees(error.magnitude()) == pytest.approx(1)
    assert 0.03 < np.abs(points_of(sensors)[:, 2]).max() < 4 * np.radians(1)


@pytest.mark.parametrize(
    ("error", "longer", "shorter"),
    [("stray", True, True), ("dust", False, True), ("reflections", True, False)],
)
def test_false_returns_have_their_share_and_their_side(error, longer, shorter):
    true = image_of(sensors_in())
    seen = image_of(sensors_in(**{error: 0.005}))
    floor = np.isfinite(true)
    assert (seen != true)[floor].mean() == pytest.approx(0.005, rel=0.2)
    assert ((seen > true).any(), (seen < true).any()) == (longer, shorter)
    assert np.isfinite(seen[~floor]).any() == (error == "dust")


def test_pixels_fly_only_at_edges_and_between_their_sides():
    post = Block(at=(-0.16, 1.5), length=0.1, width=0.1, top=2)
    wall = Block(at=(-5, 3), length=10, width=0.1, top=3)
    true = image_of(sensors_in(post, wall)).reshape(240, 424)
    seen = image_of(sensors_in(post, wall, flying=0.5)).reshape(240, 424)
    rows, columns = np.nonzero(seen != true)
    assert 50 < len(rows) < 2 * 240
    assert len(set(columns)) < 20
    assert 1.3 < seen[rows, columns].min() < seen[rows, columns].max() < 3.1


def test_dark_floor_gives_nothing_and_grass_is_seen_but_not_stood_on():
    dark = {"type": "no_return", "at": [1, 0], "length": 0.6, "width": 0.6}
    grass = {"type": "grass", "at": [-3, 0], "length": 2, "width": 2, "height": 0.2}
    x, y, z = points_of(sensors_in(dark, grass)).T
    assert not ((np.abs(x - 1.3) < 0.29) & (np.abs(y) < 0.29)).any()
    assert ((np.abs(x - 1.9) < 0.29) & (np.abs(y) < 0.29)).sum() > 100
    blades = z[(np.abs(x + 2) < 0.5) & (np.abs(y) < 0.5)]
    assert 0.1 < np.median(blades) < blades.max() <= 0.2
    assert World(goal=(0, 0, 0), pieces=[grass]).heights(np.array([-2, 0])) == pytest.approx(0)


def test_each_imperfection_can_be_set_against_its_level():
    assert SimConfig(realism="harsh").imperfections == HARSH
    config = SimConfig(realism="Typical", errors={"sink": 0, "dust": 0.1})
    assert config.imperfections == TYPICAL._replace(sink=0, dust=0.1)
