"""The measured size of each error in the odometry and in the clouds' stamps."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_core.state import BodyState
from firl_pipeline.sim_config import HARSH, IDEAL, TYPICAL, Imperfections, SimConfig
from firl_sim.sensing.odometry import DriftingOdometry
from firl_sim.simulator import Simulator
from firl_sim.worlds.world import Block, World


def reported_after(positions, sizes, seed=0, period=0.1):
    level = np.array([0, 0, 0, 1.0])
    states = [BodyState(n * period, at, level, np.zeros(3)) for n, at in enumerate(positions)]
    odometry = DriftingOdometry(sizes, seed, states[0])
    return [odometry.update(state) for state in states][-1]


def there_and_back(end):
    return np.vstack([np.linspace([0, 0, 0], end, 200), np.linspace(end, [0, 0, 0], 200)])


@pytest.mark.parametrize(("sizes", "scale"), [(IDEAL, 0), (TYPICAL, 1), (HARSH, 2)])
def test_a_loop_of_100_m_does_not_close(sizes, scale):
    loop = there_and_back([50, 0, 0])
    position = reported_after(loop, sizes._replace(yaw_drift=0)).position
    assert [np.hypot(*position[:2]), position[2]] == pytest.approx(
        [0.7 * scale, -1.5 * scale], rel=0.01
    )
    turn = Rotation.from_quat(reported_after(loop, sizes).orientation).as_euler("ZYX", degrees=True)
    assert np.abs(turn) == pytest.approx([1.5 * scale, scale, 0], abs=0.01)


def test_an_error_in_yaw_bends_the_track():
    end = reported_after(np.linspace([0, 0, 0], [100, 0, 0], 500), Imperfections(yaw_drift=0.001))
    assert end.position[1] == pytest.approx(100 * end.pose[2] / 2, rel=0.01)


def test_each_stair_sinks_it_up_or_down_and_bobbing_does_not():
    sizes = Imperfections(stair_sink=0.01)
    flight = there_and_back([5.6, 0, 20 * 0.17])
    assert reported_after(flight, sizes).position[2] == pytest.approx(-0.4, rel=0.02)
    bobbing = np.outer(np.sin(np.linspace(0, 40 * np.pi, 400)), [0, 0, 0.02])
    assert reported_after(bobbing, sizes).position[2] == pytest.approx(0)


def test_it_creeps_at_rest_in_a_direction_that_the_seed_picks():
    ends = [reported_after(np.zeros((61, 3)), TYPICAL, seed, 10).position for seed in (0, 0, 1)]
    assert [np.hypot(*ends[0][:2]), ends[0][2]] == pytest.approx([0.06, -0.3])
    assert np.array_equal(ends[0], ends[1])
    assert not np.allclose(ends[0], ends[2])


@pytest.mark.parametrize("delay", [0, 0.03, 0.08, 0.25])
def test_a_cloud_shows_the_world_as_it_was_a_delay_before_its_stamp(delay):
    sensor = {"kind": "depth", "noise": 0}
    config = SimConfig(realism="ideal", errors={"delay": delay, "sink": 0.1}, sensor=sensor)
    wall = Block(at=(3, 0), length=1, width=9, top=3)
    simulator = Simulator(config, World(goal=(0, 0, 0), pieces=(wall,)), 0)
    states = {}
    for _ in range(75):
        simulator.command(np.array([1.0, 0, 0]))
        simulator.step()
        states[round(simulator.time, 6)] = simulator.state
    cloud = simulator.clouds()[0]
    assert simulator.time - 0.02 < cloud.stamp <= simulator.time
    then = states[round(cloud.stamp - delay, 6)]
    on_body = cloud.points + simulator.sensors.transforms[0].translation
    points = Rotation.from_quat(then.orientation).apply(on_body) + then.position
    assert points[:, 0].max() == pytest.approx(3, abs=1e-4)
    error = simulator.odometry.position - simulator.state.position
    assert error == pytest.approx(simulator.drift[:3])
    assert error[2] == pytest.approx(-0.1 * simulator.state.position[0], rel=0.1)
