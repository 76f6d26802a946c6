from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_pipeline.sim_config import SimConfig
from firl_sim.robots.spot import trials
from firl_sim.robots.spot.gait import GAIT_MODEL, load_gait
from firl_sim.simulator import Simulator
from firl_sim.worlds.world import Block, World, load_world


def drive(simulator, twist, seconds):
    for _ in range(round(seconds * 50)):
        simulator.command(np.array(twist))
        simulator.step()
    return simulator


def test_the_shipped_gait_tracks_twists_and_stands_still():
    assert trials.track(load_gait(), 16, seed=7)[:, 0].max() < 0.1
    assert trials.stand(load_gait(), 4, seed=7).max() < 0.01


@pytest.mark.parametrize("obstacle", trials.OBSTACLES)
@pytest.mark.parametrize("forward", [True, False])
def test_the_shipped_gait_crosses(obstacle, forward):
    assert trials.cross(load_gait(), obstacle, forward, 4, seed=7).all()


def test_it_steps_over_a_pipe_at_full_speed():
    pipe = Block(at=(1.5, 0), length=0.1, width=3, top=0.1)
    simulator = drive(
        Simulator(SimConfig(), World(goal=(0, 0, 0), pieces=(pipe,)), 0), [1, 0, 0], 3
    )
    assert simulator.state.position[0] > 2.5
    assert not (simulator.fell or simulator.collided)


@pytest.mark.parametrize(
    ("name", "start", "within"),
    [
        ("wind", (0, 0, 0.5), 0.11),
        ("wind", (0, 0, 2.5), 0.11),
        ("ramp", (2.6, 0, 0), 0.08),
        ("ramp", (2.6, 0, 1.5), 0.08),
        ("stairs", (2.8, 0, 0), 0.02),
        ("stairs", (2.9, 0, 3.1), 0.02),
    ],
)
def test_it_stays_where_it_starts(name, start, within):
    simulator = Simulator(SimConfig(), load_world(name, start), 0)
    placed = simulator.state.position
    assert np.linalg.norm(drive(simulator, [0, 0, 0], 10).state.position - placed) < within
    assert not (simulator.fell or simulator.collided)


def test_it_tilts_over_planted_feet_until_that_expires_or_it_walks():
    simulator = Simulator(SimConfig(start_spread=0), load_world("flat"), 0)

    def tilt(roll, pitch, twist=(0, 0, 0)):
        for _ in range(50):
            simulator.tilt(roll, pitch)
            drive(simulator, twist, 0.02)
        return Rotation.from_quat(simulator.state.orientation).as_euler("xyz")[:2]

    feet = simulator.snapshot.limbs[1::2, 3:6]
    assert tilt(0.2, -0.3) == pytest.approx([0.2, -0.3], abs=0.02)
    assert tilt(-3, 3) == pytest.approx([-0.35, 0.45], abs=0.02)
    assert simulator.snapshot.limbs[1::2, 3:6] == pytest.approx(feet, abs=0.03)
    assert drive(simulator, [0, 0, 0], 1).state.tilt < 0.02
    tilt(0, 0.45)
    assert tilt(0, 0.45, [0.5, 0, 0]) == pytest.approx([0, 0], abs=0.05)
    assert simulator.state.position[0] > 0.15


def test_a_command_expires():
    simulator = drive(Simulator(SimConfig(), load_world("flat"), 0), [0.8, 0, 0], 2)
    assert simulator.state.twist[0] > 0.7
    for _ in range(150):
        simulator.step()
    assert np.abs(simulator.state.twist).max() < 0.06


def test_a_wall_stops_the_body():
    wall = Block(at=(1.5, 0), length=0.3, width=6, top=1.5)
    simulator = Simulator(SimConfig(), World(goal=(0, 0, 0), pieces=(wall,)), 0)
    drive(simulator, [0.4, 0, 0], 5)
    assert simulator.collided
    assert simulator.state.position[0] < 1.3


def test_a_robot_that_is_steered_over_an_edge_falls():
    assert drive(Simulator(SimConfig(), load_world("beam"), 0), [-0.5, 0, 0], 6).fell


def test_wind_loads_the_body_downwind():
    simulator = drive(Simulator(SimConfig(), load_world("wind"), 0), [0.5, 0, 0], 1)
    assert (simulator.walkers.push[0, :2] < -3).all()
    assert not simulator.fell


def test_a_model_may_be_named_from_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", str(GAIT_MODEL.parent))
    assert load_gait(Path("~/gait.onnx")).card.kind == "gait"


def test_it_keeps_its_feet_when_it_turns_broadside_to_a_gale():
    gale = World(
        goal=(0, 0, 0), start=(0, 0, 2.36), wind={"velocity": (-12.5, -12.5), "gust": 0.25}
    )
    falls = 0
    for seed in range(8):
        simulator = Simulator(SimConfig(), gale, seed)
        falls += drive(simulator, [0.55, -0.24, 0.55 * (-1) ** (seed + 1)], 12).fell
    assert falls <= 1


def test_it_steps_to_keep_its_feet_when_a_gale_finds_it_tilted():
    gale = World(goal=(0, 0, 0), wind={"velocity": (0, 14), "gust": 0.25})
    for seed in range(6):
        simulator = Simulator(SimConfig(), gale, seed)
        for step in range(200):
            simulator.tilt(*[(0, 0.45), (0, -0.45), (0.34, 0), (-0.34, 0)][step // 50])
            simulator.step()
        assert not simulator.fell
