import math

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_pipeline.sim_config import HARSH, TYPICAL, SensorConfig
from firl_sim.sensing.kinematic_sensors import KinematicSensors, route
from firl_sim.worlds.pieces import Grass
from firl_sim.worlds.world import Block, Mover, Stairs, World
from firl_terrain.config import TerrainConfig
from firl_terrain.mapping.mapper import TerrainMapper

PERSON = (0.3, 0.5, 1.7)


def watch(world, poses, sizes=TYPICAL, kind="spot", **settings):
    """After every other sweep: the map, its movers, and where the movers truly are."""
    mapper = TerrainMapper(TerrainConfig(size=12, **settings), SharedConfig())
    sensors = KinematicSensors(world, 0, SensorConfig(kind=kind), sizes)
    for number, pose in enumerate(poses):
        for capture in sensors.sweep(pose):
            mapper.add_cloud(*capture)
        if number % 2:
            yield mapper.snapshot(), mapper.movers, sensors.movers.boxes[:, :2]


def standing(seconds):
    return np.zeros((round(10 * seconds), 3))


def one_person(path, speed, delay=0.0):
    return World(goal=(0, 0, 0), movers=[Mover(size=PERSON, path=path, speed=speed, delay=delay)])


def high_cells(terrain):
    return np.count_nonzero(terrain.height > 0.2)


@pytest.mark.parametrize(
    ("path", "speed", "kind"),
    [
        ([(2.5, -2), (2.5, 9)], 1.2, "spot"),
        ([(5.2, 0.1), (-9, 0.1)], 1.6, "spot"),
        ([(1.8, 0), (9, 0)], 0.7, "spot"),
        ([(2.5, -2), (2.5, 9)], 1.2, "mid360"),
    ],
)
def test_a_walker_is_tracked_and_leaves_no_trail(path, speed, kind):
    *_, (terrain, movers, true) = watch(one_person(path, speed), standing(1.8), kind=kind)
    velocity = np.subtract(path[1], path[0]) * speed / math.dist(*path)
    (mover,) = movers
    assert math.dist((mover.x, mover.y), true[0]) < 0.2
    assert math.dist((mover.vx, mover.vy), velocity) < min(3 * mover.speed_sigma, 0.3)
    assert high_cells(terrain) == 0


@pytest.mark.parametrize("speed", [0.7, 1.5])
def test_someone_in_the_seam_between_the_front_cameras_is_found_far_off(speed):
    walk = [(0.1 * sweep, 0, 0) for sweep in range(10)]
    *_, (_, movers, true) = watch(one_person([(4.5 + speed, 0), (-9, 0)], speed), walk)
    assert true[0, 0] - walk[-1][0] > 3.5
    assert len(movers) == 1


def test_without_tracking_the_same_walker_smears_the_map():
    world = one_person([(2.5, -2), (2.5, 9)], 1.2)
    *_, (terrain, movers, _) = watch(world, standing(1.8), track_movers=False)
    assert not movers
    assert high_cells(terrain) > 10


def test_someone_who_stops_is_never_neither_a_mover_nor_an_obstacle():
    seen = list(watch(one_person([(2, -1.2), (2, 0)], 1.0), standing(4)))
    assert seen[4][1]
    assert all(movers or high_cells(terrain) > 5 for terrain, movers, _ in seen)
    assert not seen[-1][1]


def test_someone_who_sets_off_is_a_mover_within_half_a_second():
    seen = list(watch(one_person([(2, 0.8), (2, -9)], 1.2, delay=1.1), standing(1.6)))
    assert not seen[4][1]
    assert seen[-1][1]


def test_walls_posts_stairs_grass_dust_and_legs_are_not_movers():
    pieces = [
        Block(at=(-1, 1.0), length=9, width=0.1, top=2),
        *(Block(at=(x / 2, -0.9), length=0.03, width=0.03, top=1) for x in range(12)),
        Block(at=(2.5, -2), length=0.4, width=0.4, top=1.7),
        Grass(at=(0.5, 0), length=2, width=1.6, height=0.2),
        Stairs(at=(5, 0), width=1.6, steps=6, rise=0.17, run=0.28),
    ]
    poses = route([(0, 0, 0), (3, 0, 0), (3.5, 0, 1.5)], speed=0.9)
    world = World(goal=(0, 0, 0), pieces=pieces)
    assert not any(movers for _, movers, _ in watch(world, poses, HARSH))
