"""Open treads, as the simulated cameras see them from below."""

import numpy as np
import pytest

from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_pipeline.sim_config import TYPICAL
from firl_sim.sensing.kinematic_sensors import KinematicSensors, route
from firl_sim.worlds.world import World
from firl_terrain.config import CostConfig, TerrainConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.mapper import TerrainMapper

SHARED = SharedConfig()


def approached(treads, turn):
    """The field, and poses up the flight, after a walk to 0.7 m before its first tread."""
    pieces = [
        {
            "type": "block",
            "at": se2.compose(turn, (2 + 0.28 * k, 0, 0))[:2].tolist(),
            "heading": turn[2],
            "length": 0.3,
            "width": 1.2,
            "top": 0.17 * (k + 1),
            "bottom": 0.17 * (k + 1) - 0.04,
        }
        for k in treads
    ]
    sensors = KinematicSensors(World(goal=(0, 0, 0), pieces=pieces), 0, sizes=TYPICAL)
    mapper = TerrainMapper(TerrainConfig(), SHARED)
    for pose in se2.compose(turn, route([(0, 0, 0), (1.3, 0, 0)])):
        for capture in sensors.sweep(pose):
            mapper.add_cloud(*capture)
    envelope = limits_envelope(SHARED.robot.limits)
    field = CostMapper(CostConfig(), SHARED).build(mapper.snapshot(), envelope)
    return field, se2.compose(turn, np.linspace((1.8, 0, 0), (3.1, 0, 0), 27))


@pytest.mark.parametrize("angle", [0.0, 0.6])
def test_open_treads_are_a_flight_though_the_floor_shows_through(angle):
    field, climb = approached(range(7), (0, 0, angle))
    assert field.margin(climb).min() > 0
    assert field.stances(climb + (0, 0, 0.5)).heading_excess.min() > 0


def test_a_missing_tread_is_not_made_up():
    field, climb = approached([0, 1, 2, 4, 5, 6], (0, 0, 0.0))
    assert field.margin(climb).min() < 0
