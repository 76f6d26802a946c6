"""What single returns may do to the map."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.mapper import TerrainMapper


def test_dust_by_the_sensor_does_not_lift_ground_that_was_seen():
    mapper = TerrainMapper(TerrainConfig(size=8), SharedConfig())
    body, sensor = np.eye(4), np.eye(4)
    body[2, 3] = 0.52
    sensor[:3, 3] = 0.6, 0, 0.3
    axis = np.arange(-30, 30) * 0.05
    floor = np.stack(np.meshgrid(axis, axis, [0]), axis=-1).reshape(-1, 3)
    mapper.add_grid(Cloud(0.0, "grid", floor.astype(np.float32)), np.eye(4), body)
    for k, z in enumerate([0.045, 0.07, 0.09], 1):
        mote = np.array([[0.2, 0, z - 0.3]], np.float32)
        mapper.add_cloud(Cloud(k / 10, "camera", mote), sensor, body)
    height = mapper.snapshot().height
    assert np.nanmax(height) == pytest.approx(np.nanmedian(height), abs=0.005)


@pytest.mark.parametrize(("rate", "mapped"), [(0.0, True), (1.0, False)])
def test_late_clouds_from_a_body_that_tilts_in_place_are_left_out(rate, mapped):
    def pitched(time):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("y", rate * time).as_matrix()
        pose[2, 3] = 0.52
        return pose

    mapper = TerrainMapper(TerrainConfig(size=8), SharedConfig())
    across = np.arange(-0.3, 0.3, 0.02)
    tread = np.stack(np.meshgrid(across + 1.5, across, [-0.3], [1]), axis=-1).reshape(-1, 4)
    for stamp in np.arange(6) / 10:
        seen = tread @ np.linalg.inv(pitched(stamp - 0.04)).T
        cloud = Cloud(stamp, "camera", seen[: len(seen) * (stamp > 0), :3].astype(np.float32))
        mapper.add_cloud(cloud, pitched(stamp), pitched(stamp))
    heights = mapper.snapshot().height
    low = heights[heights < -0.1]
    assert bool(len(low)) == mapped
    assert low == pytest.approx(-0.3, abs=0.02)
