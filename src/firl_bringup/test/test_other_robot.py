"""The stack on the rover of conftest.py, with the manual's file for it."""

import subprocess
import sys

import numpy as np
import pytest

from firl_bringup.graph import MODES
from firl_bringup.profiles.other_robot import robot_config
from firl_core.terrain_map import TerrainMap
from firl_geometry import se2
from firl_geometry.errors import InputError
from firl_pipeline.config import FirlConfig
from firl_pipeline.stack import Stack
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.warm_up_scene import ENVELOPE

FLOOR = (-9, 9, -9, 9, 0)
WALLS = [(-1.2, 3.2, 1, 1.2, 1), (-1.2, 3.2, -1.2, -1, 1), (-1.2, -1, -1, 1, 1), (3, 3.2, -1, 1, 1)]
ACROSS = (2.45, 0, 0)  # a goal in that room, past whatever divides it at x = 1


def door(width):
    return [FLOOR, *WALLS, (1, 1.15, 0.2 + width / 2, 1, 1), (1, 1.15, -1, 0.2 - width / 2, 1)]


def step(height):
    return [(-9, 1, -9, 9, 0), (1, 9, -9, 9, height), *WALLS]


def ramp(slope):
    landing = (1 + np.cos(slope), 9, -9, 9, np.sin(slope))
    return [(-9, 1, -9, 9, 0), (1, 2, -9, 9, 0, slope), landing, *WALLS]


@pytest.fixture
def drive(build_rover, rover_file):
    def run(blocks, goal, *settings, seed=0, within=0.1):
        """The goal's error code, and the rover's track."""
        rover = build_rover(blocks, seed)
        stack = Stack(robot_config(rover_file, settings))
        stack.add_transform(rover.mount, static=True)
        while rover.time <= 2 or stack.status.running:
            assert rover.time < 60
            state, pose, clouds = rover.sense()
            stack.add_transform(pose)
            stack.add_state(state)
            for cloud in clouds:
                stack.add_cloud(rover.time, cloud)
            if rover.time == 2:
                stack.set_goal(rover.time, np.array(goal, float))
            if (guard_output := stack.tick(rover.time)) and guard_output.twist is not None:
                rover.command(guard_output.twist)
            rover.step()
        assert not rover.collided
        code = "" if stack.status.outcome == "reached" else stack.status.outcome
        if not code:
            x, y, yaw = se2.between(np.array(goal, float), state.pose)
            assert np.hypot(x, y) < within and abs(yaw) < within
        return code, np.array(rover.track)

    return run


def test_with_a_dead_band_it_arrives_as_near_as_it_can_step(drive):
    assert drive([FLOOR], (1, 0, 0), "guard.dead_band=0.15", within=0.22)[0] == ""


def test_it_turns_round_to_cover_a_long_way_in_its_faster_direction(drive):
    code, track = drive([FLOOR], (5, 0, 0))
    midway = track[(track[:, 0] > 1.5) & (track[:, 0] < 3.5)]
    assert code == ""
    assert midway[:, 3].max() < -0.7
    assert len(track) * 0.02 < 5 / 0.4


def test_its_own_footprint_decides_which_doors_it_passes(drive):
    assert drive(door(0.5), ACROSS)[0] == ""
    for width, settings in ((0.5, ["robot.width=0.5"]), (0.33, [])):
        code, track = drive(door(width), ACROSS, *settings)
        assert code == "no_path" and track[:, 0].max() < 0.8


@pytest.mark.parametrize("height", [0.04, -0.04])
def test_it_takes_a_step_below_its_step_height(drive, height):
    code, track = drive(step(height), ACROSS)
    assert code == "" and track[-1, 2] == pytest.approx(0.08 + height, abs=0.005)


@pytest.mark.parametrize("height", [0.07, -0.07, -0.2])
def test_it_refuses_a_step_that_spot_would_take(drive, height):
    code, track = drive(step(height), ACROSS)
    assert code == "no_path" and track[:, 0].max() < 0.75  # its wheels are 0.2 m further on


@pytest.mark.parametrize(("slope", "outcome"), [(0.15, ""), (0.3, "no_path"), (-0.3, "no_path")])
def test_its_own_limit_decides_which_ramps_it_takes(drive, slope, outcome):
    assert drive(ramp(slope), ACROSS)[0] == outcome


def test_a_step_that_is_nothing_to_spot_is_a_risk_to_it(rover_file):
    height = np.zeros((40, 40))
    height[:, 20:] = 0.045
    terrain = TerrainMap.from_layers(0.0, 0.05, (0.0, 0.0), height=height)
    spot, rover = (
        CostMapper(config.cost, config).build(terrain, ENVELOPE).layer("risk")[21, 21]
        for config in (FirlConfig(), robot_config(rover_file, []))
    )
    assert spot == 0 and rover > 0.1


def test_no_figure_of_spots_body_is_inherited(rover_file, tmp_path):
    partial = tmp_path / "partial.yaml"
    partial.write_text(rover_file.read_text().replace("step_height", "#").replace(", yaw: 1.5", ""))
    with pytest.raises(InputError, match=r"lacks robot.step_height, robot.limits.yaw;"):
        robot_config(partial, [])
    with pytest.raises(InputError, match="must describe the robot"):
        robot_config(None, [])


def test_no_other_mode_sends_to_the_files_topic():
    pinned = {mode: graph.parameters({}).get("cmd_vel_topic") for mode, graph in MODES.items()}
    assert (pinned.pop("robot"), pinned.pop("robot_sim_time")) == (None, None)
    assert set(pinned.values()) == {"cmd_vel"}


@pytest.mark.realtime
def test_firl_up_drives_it_on_its_own_topics(drive_over_ros, rover_file, tmp_path):
    command = [sys.executable, "-m", "firl_tools", "up", "robot", "--use-sim-time", "--no-console"]
    with subprocess.Popen([*command, "--config", rover_file, "--out", tmp_path]) as up:
        try:
            track = drive_over_ros([-1.5, 0.3, 0], lambda: up.poll() is None)
        finally:
            up.terminate()
    assert up.returncode == 0
    assert track[:, 3].min() < -0.7
    assert "<h1>Reached 1 of 1 goal<" in (tmp_path / "report.html").read_text()
