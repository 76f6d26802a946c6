"""Which of a cell's surfaces the snapshot shows."""

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_core.state import Cloud
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.mapper import TerrainMapper


def show(mapper, stamp, level, half_side, height=None):
    """A square round the origin, to a robot that stands in its middle. `height` goes by x, y."""
    axis = np.arange(-half_side, half_side, 0.025) + 0.012
    points = np.stack(np.meshgrid(axis, axis, [level]), axis=-1).reshape(-1, 3)
    if height:
        points[:, 2] = height(points[:, 0], points[:, 1])
    body = np.eye(4)
    body[2, 3] = level + 0.52
    for k in range(3):
        mapper.add_grid(Cloud(stamp + k / 10, "grid", points.astype(np.float32)), np.eye(4), body)
    return mapper.snapshot()


def test_the_storey_above_does_not_stand_in_for_unseen_floor():
    mapper = TerrainMapper(TerrainConfig(size=8), SharedConfig())
    assert np.nanmax(show(mapper, 0.0, 3.0, 3.0).height) > 2.9
    below = show(mapper, 5.0, 0.0, 1.0)
    assert below.known.sum() >= 40 * 40
    assert np.nanmax(below.height) < 0.1


def test_a_flight_that_climbs_does_not_hide_the_one_that_falls_beside_it():
    def stairwell(x, y):
        return 0.18 * np.floor(np.maximum(x - 0.425, 0) / 0.3) * np.where(y > 0.525, 1, -1)

    terrain = show(TerrainMapper(TerrainConfig(size=8), SharedConfig()), 0.0, 0.0, 2.5, stairwell)
    places = np.array([(x, y) for x in (0.9, 1.2, 1.5, 1.8) for y in (0, 0.2, 0.4)])
    columns, rows = np.rint((places - terrain.origin) / terrain.resolution).astype(int).T
    assert terrain.height[rows, columns] == pytest.approx(stairwell(*places.T), abs=0.02)


def heights_along_x(level, height, places):
    mapper = TerrainMapper(TerrainConfig(size=8), SharedConfig())
    terrain = show(mapper, 0.0, level, 2.5, lambda x, y: height(x))
    columns = np.rint((np.array(places) - terrain.origin[0]) / terrain.resolution).astype(int)
    return terrain.height[round(-terrain.origin[1] / terrain.resolution), columns]


def flight(x, level):
    """Treads of 0.3 by 0.18 m that climb with x. The one round the origin is at `level`."""
    return np.maximum(level + 0.18 * np.floor((x + 0.125) / 0.3), 0)


@pytest.mark.parametrize(("level", "nose"), [(0.9, -0.725), (0.36, 0.175)], ids=["behind", "under"])
def test_the_floor_in_the_shadow_of_a_nose_is_no_hole_in_the_tread_below(level, nose):
    def height(x):
        return np.where((x > nose - 0.15) & (x < nose), 0, flight(x, level))

    assert heights_along_x(level, height, [nose - 0.075]) == pytest.approx([0.36], abs=0.02)


@pytest.mark.parametrize(
    "height",
    [
        lambda x: np.where((x > -1.025) & (x < -0.725), 0, flight(x, 0.9)),
        lambda x: np.select([x < -0.925, x < -0.725], [0.72, 0], 0.9),
    ],
    ids=["a missing tread", "a lower deck"],
)
def test_the_floor_in_a_real_gap_stays(height):
    assert heights_along_x(0.9, height, [-0.8]) == pytest.approx([0], abs=0.02)


def test_returns_just_inside_the_face_of_a_landing_are_no_drop_behind_it():
    def height(x):
        return np.select([x < 1.425, x < 1.475], [flight(x, 0.0), 0.3], np.nan)

    top, behind = heights_along_x(0.0, height, [1.4, 1.45])
    assert top == pytest.approx(0.9, abs=0.02) and np.isnan(behind)
