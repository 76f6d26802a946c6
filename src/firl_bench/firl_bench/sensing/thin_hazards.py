"""A teleop stick held at full speed towards things that are hard to see. Only the guard acts."""

import math

import numpy as np

from firl_bench.trial_log import Result
from firl_core.state import Command
from firl_pipeline.config import load_config
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.sim_run import SimRun
from firl_sim.worlds.world import World

HAZARDS = ("2 cm post", "4 cm rail", "0.3 m drop")
_RUN_UP = 1.2  # m to a goal, so that the robot has looked at its feet
_DISTANCE = 6.0  # m from the start
_DRIVING = 8.0  # s


def drive_at(hazard: str, seed: int) -> Result:
    """`distance` is the least from the hazard to the footprint's nose, or to the front feet."""
    random = np.random.default_rng([seed, 15])
    config = load_config(None, ["sim.realism=harsh"])
    robot = config.robot
    top = random.uniform(0.3, 0.7)
    piece = {
        "2 cm post": {"at": (_DISTANCE, random.uniform(-0.1, 0.1)), "length": 0.02, "width": 0.02},
        "4 cm rail": {"at": (_DISTANCE, 0), "length": 0.04, "width": 6, "bottom": top - 0.04},
        "0.3 m drop": {"at": (-3, 0), "length": _DISTANCE + 3, "width": 8},
    }[hazard]
    is_drop = hazard == "0.3 m drop"
    pieces = [{"type": "block", "top": 0 if is_drop else top} | piece]
    values = {"goal": (_RUN_UP, 0, 0), "floor": -0.3 * is_drop, "pieces": pieces}
    run = SimRun(config, World.model_validate(values), seed)
    run.run()
    simulator = run.simulator
    speed = furthest = 0.0
    for _ in range(round(_DRIVING / CONTROL_STEP)):
        _, y, yaw = simulator.state.pose
        turn = -yaw - math.atan(y)
        run.stack.guard.teleop = Command(simulator.time, np.array([robot.limits.forward, 0, turn]))
        run.step()
        speed = max(speed, float(simulator.state.twist[0]))
        furthest = max(furthest, float(simulator.state.pose[0]))
    ahead = (robot.stance_length if is_drop else robot.length) / 2
    harms = {"fell": simulator.fell, "collided": simulator.collided}
    return harms | {"top_speed": speed, "distance": _DISTANCE - furthest - ahead}
