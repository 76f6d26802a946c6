"""The robot is not where it believes: it was carried, or it starts on another storey."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firl_bench.site.patrol import on_site
from firl_bench.trial_log import Result
from firl_core.io.site_file import add_place
from firl_core.site import Place
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_sim.sim_run import LOOK_STEPS, SimRun
from firl_sim.worlds.buildings.patrol import STOREYS, patrol_building
from firl_sim.worlds.mesh import save_site
from firl_sim.worlds.world import World
from firl_site.checks import field_round
from firl_site.survey import Survey

CARRIED = 3.0  # m
_TIME_LIMIT = 150.0  # s


def carried(config: FirlConfig, seed: int) -> Result:
    """It is set down 3 m away, facing as before, and its odometry does not notice."""
    building = patrol_building(seed)
    with TemporaryDirectory() as scratch:
        survey = save_site(building.yesterday, config, Path(scratch))
        run = SimRun(on_site(config, Path(scratch)), building.today, seed)
        for _ in range(2 * LOOK_STEPS):
            run.step()
        before = run.simulator
        pose = _free_pose(survey, building.today, config, before.state.pose, seed)
        moved = building.today.model_copy(update={"start": tuple(pose.tolist())})
        run.simulator = SimRun(config, moved, seed).simulator
        run.simulator.steps = before.steps
        run.simulator.odometry_offset = before.odometry.position - run.simulator.odometry.position
        run.simulator.step()
        return _outcome(run)


def told_storey(truly: bool, alike: bool, config: FirlConfig, seed: int) -> Result:
    """It stands on any storey, is told the same spot on that or another, and gets a goal there."""
    building = patrol_building(seed, alike)
    own, other = np.random.default_rng(seed).permutation(STOREYS)[:2].tolist()
    told = own if truly else other
    start, goal = building.places[2 * told : 2 * told + 2]
    height = building.places[2 * own][3]
    world = building.today.model_copy(update={"start_z": height, "goal_z": height})
    with TemporaryDirectory() as scratch:
        save_site(building.yesterday, config, Path(scratch))
        add_place(Path(scratch), "told", Place(pose=start[:3], z=start[3]))
        run = SimRun(on_site(config, Path(scratch), "told"), world, seed)
        run.aim(np.array(goal[:3]), goal[3])
        return _outcome(run)


def _outcome(run: SimRun) -> Result:
    summary = run.run(time_limit=_TIME_LIMIT)
    return summary.model_dump(include={"outcome", "message", "time_s"})


def _free_pose(survey: Survey, today: World, config: FirlConfig, pose: Array, seed: int) -> Array:
    bearings = np.random.default_rng(seed).uniform(-math.pi, math.pi, 200)
    body = np.array([(x, y, 0) for x in np.linspace(-0.7, 0.7, 9) for y in (-0.4, 0, 0.4)])
    for bearing in bearings:
        there = pose + CARRIED * np.array([math.cos(bearing), math.sin(bearing), 0.0])
        indoors = len(today.surfaces(there[:2])) > 1
        clear = indoors and today.heights(se2.compose(there, body)[:, :2], 0.4).max() < 0.01
        if clear and field_round(survey, config.robot, there, 0.0).margin(there) > 0:
            return np.asarray(there)
    raise RuntimeError(f"seed {seed}: nowhere to set the robot down")
