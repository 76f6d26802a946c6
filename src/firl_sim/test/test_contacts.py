"""What counts as a collision, and things that move."""

import math

import numpy as np
import pytest

from firl_geometry.errors import InputError
from firl_pipeline.sim_config import SimConfig
from firl_sim.gazebo.simulator import GazeboSimulator
from firl_sim.simulator import Simulator
from firl_sim.worlds.movers import Movers
from firl_sim.worlds.world import Block, World, load_world

CONFIG = SimConfig(start_spread=0, realism="ideal", sensor={"kind": "depth", "noise": 0})


def walked(world, twist, seconds):
    simulator = Simulator(CONFIG, world, 0)
    simulator.start_movers()
    for _ in range(round(seconds * 50)):
        simulator.command(np.array(twist))
        simulator.step()
    return simulator


def person(*path, **more):
    mover = {"size": [0.3, 0.5, 1.7], "path": path, "speed": 1} | more
    return World(goal=(0, 0, 0), movers=[mover])


@pytest.mark.parametrize(
    ("piece", "hit"),
    [
        (Block(at=(1, 0), length=0.02, width=0.02, top=1), True),
        (Block(at=(1, 0.19), length=0.02, width=0.02, top=1), True),  # beside the torso
        (Block(at=(1, 0.17), length=0.02, width=0.02, top=0.4), True),
        (Block(at=(1, 0), length=0.04, width=3, top=0.38, bottom=0.34), True),  # under the torso
        (Block(at=(1, 0), length=0.04, width=3, top=0.6, bottom=0.56), True),
        (Block(at=(-1, 0.29), length=4, width=0.04, top=0.55, bottom=0.51), False),
        (Block(at=(1, 0), length=0.04, width=3, top=0.8, bottom=0.76), False),
        (Block(at=(0.8, 0), length=0.3, width=3, top=0.22), False),
    ],
)
def test_posts_and_rails_are_felt_by_body_and_legs_and_kerbs_are_not(piece, hit):
    assert walked(World(goal=(0, 0, 0), pieces=(piece,)), [0.5, 0, 0], 4).collided == hit


@pytest.mark.parametrize(("start", "speed"), [((1.2, 0, 0), 0.4), ((4.4, 0, 0), -0.4)])
def test_stairs_are_no_collision(start, speed):
    simulator = walked(load_world("stairs", start), [speed, 0, 0], 8.5)
    assert simulator.ground_height == pytest.approx(1.02 if speed > 0 else 0)
    assert not (simulator.collided or simulator.fell)


def test_a_mover_waits_walks_its_path_over_the_ground_and_stays_or_loops():
    path = [[1, 0], [5, 0], [5, 0], [5, 0.5]]
    mover = {"size": [0.3, 0.5, 1.7], "path": path, "speed": 2, "delay": 1}
    pieces = load_world("stairs").pieces
    movers = Movers(World(goal=(0, 0, 0), pieces=pieces, movers=[mover, mover | {"loop": True}]))
    for elapsed, place, moving in (
        (0.9, [1, 0, 0.85], False),
        (2.75, [4.5, 0, 1.87], True),
        (9, [5, 0.5, 1.87], False),
    ):
        movers.move(elapsed)
        assert movers.boxes[0, :3] == pytest.approx(place)
        assert movers.moving[0] == moving
    movers.move(1.25 + (4.5 + math.hypot(4, 0.5)) / 2)
    assert movers.boxes[1, :3] == pytest.approx([1.5, 0, 0.85])


def test_a_mover_starts_with_the_goal_is_seen_and_its_least_gap_is_kept():
    simulator = Simulator(CONFIG, person([2, -1], [2, 1]), 0)
    for step in range(100):
        if step >= 50:
            simulator.start_movers()
        simulator.step()
    assert simulator.movers.boxes[0, :2] == pytest.approx([2, 0])
    points = simulator.clouds()[0].points
    assert np.median(points[points[:, 2] > 0, 0]) == pytest.approx(1.75 - 0.45, abs=0.02)
    assert simulator.least_gap == pytest.approx(1.75 - 0.42, abs=0.02)
    assert not (simulator.collided or simulator.struck)
    assert walked(load_world("flat"), [0, 0, 0], 0.1).least_gap == math.inf


def test_a_standing_robot_is_struck_and_shoved_and_has_not_collided():
    simulator = walked(person([1.5, 0], [0.2, 0]), [0, 0, 0], 5)
    assert (simulator.struck, simulator.collided, simulator.least_gap) == (True, False, 0)
    assert simulator.state.position[0] < -0.3


@pytest.mark.parametrize(("path", "speed"), [([[2, 0], [0.9, 0]], 0.5), ([[0.7, 0]], 0.07)])
def test_walking_into_a_mover_is_a_collision_and_so_is_creeping_into_one_at_rest(path, speed):
    simulator = walked(person(*path), [speed, 0, 0], 3)
    assert (simulator.struck, simulator.collided) == (False, True)


def test_gazebo_refuses_movers():
    with pytest.raises(InputError, match="movers"):
        GazeboSimulator(CONFIG, person([2, 0]), 0)
