import mujoco
import numpy as np
import pytest
import trimesh

from firl_core.robot import RobotConfig
from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_sim.mujoco.mjcf import build_model
from firl_sim.simulator import Simulator
from firl_sim.worlds.heightfield import cast_relief
from firl_sim.worlds.mesh import world_triangles
from firl_sim.worlds.world import World, load_world
from firl_terrain.mapping.surface import build_terrain_map


def write_site(path, origin=(0.0, 0.0), level=0.0):
    """6 × 4 m of bumps, with a narrow crack at x = 2 and a wide hole round (4.5, 1)."""
    y, x = np.mgrid[:80, :120] * 0.05
    height = level + 0.05 * x + 0.04 * np.sin(3 * x) * np.cos(2 * y + x)
    height[20:60, 40:42] = height[10:30, 80:100] = np.nan
    build_terrain_map(0.0, 0.05, origin, RobotConfig(), height).save(path)
    return str(path)


def test_feet_and_rays_meet_the_surface_that_mujoco_collides_with(tmp_path):
    world = load_world(write_site(tmp_path / "site.npz"), (1, 2, 0))
    model = build_model(world)
    random = np.random.default_rng(0)
    data = mujoco.MjData(model)
    data.qpos[2] = 50
    mujoco.mj_forward(model, data)
    origin = np.array([2.01, 2.02, 0.8])
    rays = random.normal([0, 0, -1], 0.4, (200, 3))
    rays[:, 2] = np.minimum(rays[:, 2], -0.7)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    ours = np.full(len(rays), np.inf)
    cast_relief(world.relief, origin, rays, 4.0, ours)
    theirs = np.array([mujoco.mj_ray(model, data, origin, ray, None, 1, -1, None) for ray in rays])
    assert ours == pytest.approx(theirs, abs=3e-4)
    hits = origin + theirs[:, None] * rays
    assert world.heights(hits[:, :2]) == pytest.approx(hits[:, 2], abs=1e-5)


def test_a_crack_is_closed_but_a_hole_and_the_outside_are_drops(tmp_path):
    world = load_world(write_site(tmp_path / "site.npz"), (1, 2, 0))
    crack, hole, outside = world.heights(np.array([[2.03, 2], [4.5, 1], [-1, 2]]))
    assert crack == pytest.approx(0.1, abs=0.05)
    assert hole == outside < -0.9


def test_spot_walks_from_its_start_on_survey_coordinates(tmp_path):
    site = write_site(tmp_path / "SITE.NPZ", (512_310.0, 5_403_080.0), level=412.0)
    world = load_world(site, (512_311.0, 5_403_081.0, np.pi / 2))
    assert world.origin == (512_300, 5_403_100, 400)
    simulator = Simulator(SimConfig(start_spread=0), world, seed=0)
    assert simulator.state.pose == pytest.approx([11, -19, np.pi / 2], abs=1e-6)
    for _ in range(150):
        simulator.command(np.array([0.5, 0, 0]))
        simulator.step()
    assert simulator.state.position == pytest.approx([11, -17.6, 12.55], abs=0.25)
    assert not simulator.fell


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (None, "say where the robot starts.*it covers x -0.03 to 5.97"),
        ((4.5, 1, 0), "no even ground"),
        ((0.1, 2, 0), "no even ground"),
        ((1e9, 0, 0), "no even ground"),
    ],
)
def test_a_start_without_ground_is_refused(tmp_path, start, cause):
    with pytest.raises(InputError, match=cause):
        load_world(write_site(tmp_path / "site.npz"), start)


def test_a_start_moves_the_robot_in_a_world_of_boxes():
    simulator = Simulator(SimConfig(start_spread=0), load_world("stairs", (5, 0, 3)), seed=0)
    assert simulator.state.position == pytest.approx([5, 0, 1.54], abs=0.03)


def test_a_scan_keeps_its_decks_and_overhangs_but_not_its_roof(tmp_path):
    def slab(x, length, top):
        shape = {"at": (x, 0), "length": length, "width": 2, "top": top, "bottom": top - 0.1}
        return {"type": "block"} | shape

    ramp = {"type": "ramp", "at": (-1, 0), "length": 4, "width": 2, "rise": 1.5}
    pieces = [ramp, slab(3, 3, 1.5), slab(-3, 0.5, 1.2), slab(-4, 10, 4.5)]
    corners = world_triangles(World(goal=(0, 0, 0), pieces=pieces)).reshape(-1, 3)
    trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3)).export(tmp_path / "hall.stl")
    world = load_world(str(tmp_path / "hall.stl"), (4.5, 0, 0))
    assert world.start_ground == pytest.approx(0, abs=0.02)
    assert world.surfaces((4.5, 0)) == pytest.approx([0, 1.5], abs=0.02)
    assert world.surfaces((-2.75, 0)) == pytest.approx([0, 1.2], abs=0.02)
    upstairs = load_world(str(tmp_path / "hall.stl"), (4.5, 0, 0), 1.4)
    assert upstairs.start_ground == pytest.approx(1.5, abs=0.02)
    with pytest.raises(InputError, match=r"start_z is 3, but .* is at: 0, 1\.5"):
        load_world(str(tmp_path / "hall.stl"), (4.5, 0, 0), 3.0)
