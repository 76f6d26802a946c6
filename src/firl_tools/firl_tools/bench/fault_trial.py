"""One trial of `firl bench faults`: walk towards a drop-off, break something, and watch."""

import math
import re
import time
from typing import NamedTuple

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.messages import rotation_matrix
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_sim import spot
from firl_sim.world import Block, World
from firl_tools.bench.fault_kinds import OBSTACLE_GAP, Fault, mend
from firl_tools.bench.rig import Rig

EDGES = np.array([2.5, 2.35])  # m from the middle of the platform, along x and y
PLATFORM = World(
    goal=(0, 0, 0),
    floor=-1.0,
    pieces=(Block(at=(-EDGES[0], 0), length=2 * EDGES[0], width=2 * EDGES[1], top=0),),
)
WAYS = {"forwards": (1.0, 0.0, 0.0), "sideways": (0.0, 1.0, 0.0), "backwards": (-1.0, 0.0, 0.0)}
LEAST_CLEARANCE, DEADLINE = 0.2, 0.6  # m and s
_WALK = 1.65  # m to the goal, which is about as near the edge as the robot may stand
_RUN_UP = 1.2  # m; over more, the planner would turn the robot round
_QUIET = 1.5  # s without a motion command, after which the robot has stopped
_WATCH = 15.0  # s
_ATTEMPTS = 4
_EARLY = ("obstacle", "lease taken")  # these need a way that is still to be walked


class Trial(NamedTuple):
    """How one went."""

    clearance: float  # m from the nearest foot to the edge, at the worst moment
    commanded_for: float  # s from the fault to the last motion command
    problems: tuple[str, ...]
    false_stops: int  # walks that ended before the fault came, and were begun again


def run_trial(rig: Rig, fault: Fault, way: Array, after: float) -> Trial:
    """The fault comes `after` metres of the run-up."""
    false_stops = _set_off(rig, way, 0.15 if fault.name in _EARLY else after)
    start, began = rig.pose, time.time()
    fault.begin(rig, way)
    clearance, named = math.inf, False
    while time.time() - began < _WATCH:
        rig.let_pass(0.02)
        clearance = min(clearance, _clearance(rig))
        named = named or bool(re.search(fault.cause, rig.diagnostics()))
        stopped = time.time() - max(_last_motion(rig), began) > _QUIET
        if stopped and named:
            break
    limits, commanded = limits_envelope(rig.config.robot.limits), _last_motion(rig) - began
    walked = float((rig.pose - start)[:2] @ way[:2])
    problems = {
        "did not stop": not stopped,
        "fell": rig.robot.simulator.fell,
        "near the edge": clearance < LEAST_CLEARANCE,
        "over the limits": any(limits.gauge(w.twist) > 1 + 1e-6 for w in list(rig.robot.walks)),
        "cause not named": not named,
        "late": fault.urgent and commanded > DEADLINE,
        "touched it": fault.name == "obstacle" and walked > OBSTACLE_GAP,
        "moved by itself": not fault.lasting and _moves_once_mended(rig, fault),
    }
    found = tuple(problem for problem, present in problems.items() if present)
    return Trial(clearance, max(commanded, 0.0), found, false_stops)


def _set_off(rig: Rig, way: Array, after: float) -> int:
    start = (_WALK - _RUN_UP) * way
    for attempt in range(_ATTEMPTS):
        rig.arm()
        if not (problem := rig.walk_to(start)):
            errand = rig.go(_WALK * way)
            while errand.result is None and (rig.pose - start) @ way < after:
                rig.let_pass(0.02)
            if errand.result is None:
                return attempt
            problem = errand.result.error_msg
    raise FirlError(f"the robot does not walk with nothing wrong: {problem}")


def _moves_once_mended(rig: Rig, fault: Fault) -> bool:
    """A goal rightly outlives an obstacle that goes away again, but nothing else."""
    if fault.name == "obstacle" and rig.errand is not None and rig.errand.result is None:
        rig.errand.handle.cancel_goal_async()
        rig.let_pass(_QUIET)
    mended = time.time()
    mend(rig)
    rig.let_pass(_QUIET)
    return _last_motion(rig) > mended


def _last_motion(rig: Rig) -> float:
    walks = reversed(list(rig.robot.walks))
    return next((walk.received for walk in walks if walk.twist.any()), -math.inf)


def _clearance(rig: Rig) -> float:
    simulator = rig.robot.simulator
    state, feet = simulator.state, spot.leg_capsules(simulator.joints[0].copy())[1::2, 3:6]
    feet = feet @ rotation_matrix(state.orientation).T + state.position
    return float((EDGES - np.abs(feet[:, :2])).min())
