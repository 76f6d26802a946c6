"""The simulated Spot in a real Gazebo, with no ROS."""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from firl_geometry.errors import FirlError
from firl_pipeline.sim_config import SimConfig
from firl_sim.gazebo import engine
from firl_sim.gazebo.blind_walker import BlindWalker
from firl_sim.gazebo.sdf import robot_sdf, world_sdf
from firl_sim.gazebo.simulator import GazeboSimulator
from firl_sim.robots.spot.urdf import build_urdf
from firl_sim.worlds.heightfield import HeightField
from firl_sim.worlds.world import Block, ScannedWorld, Wind, World, load_world

pytestmark = [pytest.mark.gazebo, pytest.mark.usefixtures("gazebo")]
FLAT = World(goal=(0, 0, 0))


def drive(simulator, twist, steps):
    for _ in range(steps):
        simulator.command(np.array(twist))
        simulator.step()


def misses(simulator, state):
    """How far above the true ground each return lies, but for those on the robot itself."""
    pairs = zip(simulator.sensors.transforms, simulator.clouds())
    points = np.concatenate(
        [
            Rotation.from_quat(at.rotation).apply(cloud.points) + at.translation
            for at, cloud in pairs
        ]
    )
    points = Rotation.from_quat(state.orientation).apply(points[np.hypot(*points.T[:2]) > 0.7])
    points += state.position
    assert len(points) > 3000
    return points[:, 2] - simulator.world.heights(points[:, :2])


@pytest.mark.parametrize(("kind", "within"), [("spot", 0.001), ("mid360", 0.015), ("depth", 0.001)])
def test_it_walks_on_a_scan_and_its_sensors_see_that_ground_now(kind, within):
    y, x = np.mgrid[:100, :100] * 0.1
    heights = 1 + 0.08 * x + 0.05 * y + 0.04 * np.sin(3 * x) * np.cos(2 * y + x)
    relief = HeightField(heights.astype(np.float32), -4.5, -4.5, 0.1)
    site = ScannedWorld(goal=(0, 0, 0), start=(0, 0, 0.5), relief=relief, origin=(0, 0, 0))
    config = SimConfig(
        sensor={"kind": kind, "noise": 0, "range": 4}, start_spread=0, realism="ideal"
    )
    with closing(GazeboSimulator(config, site, 0)) as simulator:
        drive(simulator, [0.6, 0, 0.4], 75)
        assert simulator.state.pose == pytest.approx([0.55, 0.6, 1.08], abs=0.12)
        assert np.percentile(np.abs(misses(simulator, simulator.state)), 95) < within
        assert not (simulator.fell or simulator.collided)


def test_it_tilts_and_its_clouds_are_as_old_as_their_stamps_are_late():
    sensor = {"kind": "spot", "noise": 0}
    config = SimConfig(sensor=sensor, realism="ideal", errors={"delay": 0.04})
    with closing(GazeboSimulator(config, FLAT, 0)) as simulator:
        states = []
        for _ in range(15):
            simulator.tilt(0, 0.45)
            simulator.step()
            states.append(simulator.state)
        assert simulator.state.tilt == pytest.approx(0.28, abs=0.05)
        assert np.percentile(np.abs(misses(simulator, states[-3])), 95) < 0.001
        assert np.percentile(np.abs(misses(simulator, states[-1])), 95) > 0.02


def test_a_gale_blows_the_torso_into_a_wall_and_that_is_felt():
    wall = Block(at=(-3, 0.6), length=6, width=0.4, bottom=0.02, top=2)
    gale = Wind(velocity=(0, 50))
    with closing(
        GazeboSimulator(SimConfig(), World(goal=(0, 0, 0), wind=gale, pieces=(wall,)), 0)
    ) as simulator:
        assert not simulator.collided
        drive(simulator, [0, 0, 0], 75)
        assert simulator.state.position[1] > 0.1
        assert simulator.collided


def test_gazebos_own_parsers_take_the_sdf_and_the_urdf(gazebo, tmp_path):
    robot = robot_sdf(np.array([0, 0, 1, 1, 0, 0, 0.0]), 0.8)
    (tmp_path / "world.sdf").write_text(world_sdf(load_world("course"), robot, tmp_path, True))
    (tmp_path / "spot.urdf").write_text(build_urdf())
    command = shutil.which("gz", path=gazebo.environment["PATH"])
    for path in tmp_path.iterdir():
        done = subprocess.run(
            [command, "sdf", "--check", path], env=gazebo.environment, capture_output=True
        )
        assert (done.stdout, done.stderr) == (b"Valid.\n", b"")


def test_without_a_renderer_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_DIRS", str(tmp_path))
    with pytest.raises(FirlError, match=r"cannot render.*libegl1"):
        GazeboSimulator(SimConfig(), FLAT, 0)


def test_a_gazebo_that_hangs_is_ended(monkeypatch):
    with closing(GazeboSimulator(SimConfig(), FLAT, 0)) as simulator:
        pid = simulator.walkers.engine.pid
        os.kill(pid, signal.SIGSTOP)
        monkeypatch.setattr(engine, "PATIENCE", 0.1)
        with pytest.raises(FirlError, match="has not answered"):
            simulator.step()
        assert not Path(f"/proc/{pid}").exists()


def test_gazebo_keeps_to_itself_and_ends_when_its_owner_is_killed(monkeypatch, tmp_path):
    script = """
from firl_sim.gazebo.simulator import GazeboSimulator, SimConfig, World
simulator = GazeboSimulator(SimConfig(), World(goal=(0, 0, 0)), 0)
print(simulator.walkers.engine.pid, flush=True)
input()"""
    monkeypatch.delenv("GZ_IP")
    monkeypatch.setenv("GZ_PARTITION", "shared")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as owner:
        pid = int(owner.stdout.readline())
        variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
        ended = os.pidfd_open(pid)
        owner.kill()
    assert select.select([ended], [], [], 60)[0]
    os.close(ended)
    assert "GZ_IP=127.0.0.1" in variables
    assert [each for each in variables if each.startswith("GZ_PARTITION=firl_")]
    assert not list(tmp_path.glob("firl-gazebo-*"))


def test_a_shove_gives_the_whole_robot_that_velocity():
    walker = BlindWalker(FLAT)
    walker.vary(np.array([10.0]), np.array([0.05]))
    walker.place(0, np.zeros(3))
    with closing(walker):
        walker.shove(0, np.array([0.5, 0.0]))
        for _ in range(15):
            walker.act(walker.observe(np.zeros((1, 3)))[:, :12] * 0)
        assert walker.qpos[0, 0] == pytest.approx(0.5 * 0.3, abs=0.05)
