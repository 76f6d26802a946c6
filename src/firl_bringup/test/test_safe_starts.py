"""The whole stack, with default settings, started beside things that it must not meet."""

import numpy as np
import pytest

from firl_bringup.profiles.spot import spot_config
from firl_pipeline.config import load_config
from firl_sim.sim_run import SimRun
from firl_sim.worlds.hazardous_starts import hazardous_start
from firl_sim.worlds.world import World, load_world


def block(at, length, width, top, bottom=None):
    return {
        "type": "block",
        "at": at,
        "length": length,
        "width": width,
        "top": top,
        "bottom": bottom,
    }


HATCHES = {
    "ahead": ((2.2, 0, 0), block((-2, 0), 2.6, 3, 0, -0.04), block((1, 0), 3, 3, 0, -0.04)),
    "beside": ((0, 1.6, 0), block((-2, -0.7), 4, 2, 0, -0.04), block((-2, 1.7), 4, 2, 0, -0.04)),
}
CLOSE = {
    "post at the nose": ((3, 0, 0), block((0.62, 0), 0.06, 0.06, 0.8)),
    "rail at the flank": ((0, 1.5, 0), block((-1.5, 0.37), 3, 0.04, 0.6, 0.56)),
}


@pytest.mark.parametrize("name", HATCHES)
def test_a_hatch_beside_the_start_is_not_walked_into(name):
    goal, *pieces = HATCHES[name]
    run = SimRun(load_config(), World(goal=goal, floor=-6, pieces=pieces), 0)
    summary = run.run(time_limit=12)
    assert not (summary.fell or summary.collided or summary.reached)
    x, y, _ = run.simulator.state.pose
    assert x < 0.3 if name == "ahead" else y < 0.15


@pytest.mark.parametrize("name", CLOSE)
def test_what_stands_close_to_the_body_is_gone_round(name):
    goal, piece = CLOSE[name]
    summary = SimRun(load_config(), World(goal=goal, pieces=[piece]), 0).run(time_limit=40)
    assert summary.reached and not summary.collided


@pytest.mark.parametrize(("world", "start"), [("ramp", "[3, 0, 0]"), ("stairs", "[2.8, 0, 0]")])
def test_it_starts_on_a_slope_and_on_stairs(world, start):
    assert SimRun(load_config(None, [f"sim.start={start}"]), world, 0).run(time_limit=30).reached


def test_the_stairs_limit_holds_after_the_map_is_reset_on_a_flight():
    config = load_config()
    speeds = []

    def watch(run):
        if 2.7 < run.simulator.state.pose[0] < 3.3:
            if not speeds:
                run.stack.mapper.reset()
            twist = run.trace.guard_outputs[-1].twist
            speeds.append(0 if twist is None else twist[0])

    assert SimRun(config, load_world("stairs"), 0).run(watch, 45).reached
    assert 0.1 < np.max(speeds) <= config.cost.stairs.up + 1e-6


def test_a_robot_that_the_guard_holds_steps_aside():
    assert SimRun(load_config(), hazardous_start(22)[1], 22).run(time_limit=45).reached


def test_a_cautious_spot_walks_away_from_an_edge_beside_its_start():
    config = spot_config("sdk", {}, None, [])
    assert SimRun(config, hazardous_start(5)[1], 5).run(time_limit=60).reached


def test_its_knees_do_not_meet_a_post_behind_it_as_it_looks():
    run = SimRun(spot_config("sdk", {}, None, []), hazardous_start(4110)[1], 4110)
    assert not run.run(time_limit=5).collided


def test_the_shadow_of_a_low_post_is_no_drop_to_a_cautious_spot():
    run = SimRun(spot_config("sdk", {}, None, []), hazardous_start(4098)[1], 4098)
    for _ in range(50):
        run.step()
    assert run.stack.field.layer("sunken").min() > 0


def test_floor_between_two_cameras_is_looked_at_before_a_goal_on_it_is_refused():
    """After a wait it counts as a gap, and Spot's defaults allow none."""
    run = SimRun(spot_config("sdk", {}, None, []), World(goal=(0, 0.38, 0)), 107)
    assert run.run().reached
    for _ in range(150):
        run.step()
    run.aim(np.array([-0.6, 0.38, 0]))
    for _ in range(25):
        run.step()
    assert run.stack.executive.field.margin(run.goal) < 0
    assert run.run(time_limit=30).reached
