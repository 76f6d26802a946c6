import numpy as np
import pytest

from firl_terrain.mapping.range_image import SensorView
from firl_terrain.tracking.sightlines import Sightlines, no_sightings
from firl_terrain.tracking.uprights import UPRIGHT


def seen_empty(distance, rays):
    """The share of sweeps that find nothing at this distance, with a wall 3 m ahead."""
    random = np.random.default_rng(0)
    view = SensorView()
    sightlines = Sightlines()
    for sweep in range(40):
        aside, up = random.uniform((-3, -0.5), (3, 1.2), (rays, 2)).T
        points = np.column_stack([np.full(rays, 3), aside, up]).astype(np.float32)
        sightlines.add(sweep / 10, view.take(points, np.eye(3)), np.eye(4), 4.0, 0.0)
    uprights = np.array([(distance, y, 0.3, 0.0, 0.6, 9) for y in np.arange(-1, 1, 0.02)], UPRIGHT)
    sightings = no_sightings(len(uprights))
    sightlines.look_up(uprights, 0.0, 4.0, sightings)
    return sightings["empty"].mean() / 8


@pytest.mark.parametrize("rays", [250, 5000])
def test_a_wall_that_a_sparse_lidar_misses_by_chance_is_not_taken_for_empty_space(rays):
    assert seen_empty(3.0, rays) < 0.005
    assert seen_empty(2.0, rays) > 0.9
