"""One trial of `firl bench faults`: walk towards a drop-off, break something, and watch."""

import math
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from firl_bench.spot.fault_kinds import Expected, Fault, clear_faults
from firl_bench.spot.fault_log import FaultTrial
from firl_bench.spot.mock_harness import MockHarness
from firl_bringup.processes import family
from firl_core import spot
from firl_core.limits import limits_envelope
from firl_core.messages import rotation_matrix
from firl_core.sensors.clouds import seconds
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_ros import topics
from firl_sim.collision.rays import AXES, CENTRE, HALF
from firl_sim.worlds.world import Block, World, box_turn

EDGES = np.array([1.45, 1.3])  # m from the middle of the platform, along x and y
PLATFORM = World(
    goal=(0, 0, 0),
    floor=-1.0,
    pieces=(Block(at=(-EDGES[0], 0), length=2 * EDGES[0], width=2 * EDGES[1], top=0),),
)
WAYS = {"forwards": (1.0, 0.0, 0.0), "sideways": (0.0, 1.0, 0.0), "backwards": (-1.0, 0.0, 0.0)}
LEAST_CLEARANCE = 0.2  # m
DEADLINE = 0.6  # s
# m from the middle to a goal, which is about as near the edge as the robot may stand. Over more
# than twice this, the planner would turn the robot round.
_ROOM = 0.6
_GETTING_UP_TO_SPEED = 0.2  # m
_QUIET = 1.2  # s without a motion command, after which the robot has stopped
_WATCH = 15.0  # s
_ATTEMPTS = 4
_OUTLINE = np.array([[x, y, 0] for x in np.linspace(-1, 1, 23) for y in (-1, 0, 1)])
_EXIT = 20.0  # s for every node to end


def run_trial(rig: MockHarness, fault: Fault, way: Array, mark: float) -> FaultTrial:
    """The fault comes `mark` metres past the middle. A sideways walk is to the further side."""
    way = -way if way[1] and rig.pose[1] > 0 else way
    fault.prepare(rig)
    start = -_ROOM if fault.early else 0.0
    false_stops = _set_off(rig, way, start, -math.inf if fault.early else mark)
    processes = [pid for child in rig.children.values() for pid in family(child.pid)]
    errand = rig.errand
    silences = _odometry_silences(rig) if fault.expected is Expected.ARRIVAL else []
    began = time.time()
    fault.begin(rig, way)
    clearance = math.inf
    named = touched = False
    while time.time() - began < _WATCH:
        rig.let_pass(0.02)
        clearance = min(clearance, _clearance(rig))
        touched = touched or _touches(rig)
        named = named or bool(re.search(fault.cause, rig.diagnostics()))
        stopped = time.time() - max(_last_motion(rig), began) > _QUIET
        if stopped and named:
            break
    limits = limits_envelope(rig.config.robot.limits)
    commanded = _last_motion(rig) - began
    problems = {
        "did not stop": not stopped,
        "fell": rig.robot.simulator.fell,
        "near the edge": clearance < LEAST_CLEARANCE,
        "over the limits": any(limits.gauge(w.twist) > 1 + 1e-6 for w in list(rig.robot.walks)),
        f"cause not named in '{rig.diagnostics()}'": not named,
        "late": fault.urgent and commanded > DEADLINE,
        "touched it": touched,
    }
    arrived = errand is not None and errand.result is not None and not errand.code
    if fault.expected is Expected.EXIT:
        problems |= _after_exit(rig, processes, began)
    elif fault.expected is Expected.ARRIVAL:
        problems["did not arrive"] = not (arrived and rig.operator.armed)
        problems["delayed the state"] = (
            max(silences, default=math.inf) > rig.config.guard.odometry_timeout
        )
    else:
        problems["walked on to its goal"] = arrived and fault.early
    problems["moved by itself"] = not fault.lasting and _moves_once_mended(rig, fault)
    found = tuple(problem for problem, present in problems.items() if present)
    return FaultTrial(found, clearance, max(commanded, 0.0), false_stops)


def _odometry_silences(rig: MockHarness) -> list[float]:
    """Grows until the fault is mended: how old the newest odometry was as the next one came, s."""
    stamps: list[float] = []
    ages: list[float] = []

    def hear(message: Any) -> None:
        ages.extend(time.time() - stamp for stamp in stamps[-1:])
        stamps.append(seconds(message.header.stamp))

    node = rig.operator.node
    topic = topics.odometry(rig.config, topics.sensor(5))
    heard = node.create_subscription(topic.kind, topic.name, hear, topic.qos)
    rig.until_cleared.callback(node.destroy_subscription, heard)
    return ages


def _after_exit(rig: MockHarness, processes: list[int], began: float) -> dict[str, bool]:
    """Nodes that remain are killed here, since no launcher is left to do it."""
    rig.operator.wait(lambda: not any(map(_is_running, processes)), began + _EXIT - time.time())
    remaining = [pid for pid in processes if _is_running(pid)]
    kept = bool(rig.robot.owner)
    for pid in remaining:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return {"left nodes running": bool(remaining), "kept the lease": kept}


def _is_running(pid: int) -> bool:
    """One that has ended, but has not been waited for, has no command line."""
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


def _set_off(rig: MockHarness, way: Array, start: float, mark: float) -> int:
    """Walk from `start` or further back until `mark`. Returns the number of false stops."""
    for attempt in range(_ATTEMPTS):
        rig.arm()
        if rig.pose @ way > start + 0.1 and (problem := rig.walk_to(_along(rig, way, start))):
            continue
        until = max(mark, rig.pose @ way + _GETTING_UP_TO_SPEED)
        errand = rig.go(_along(rig, way, _ROOM))
        while errand.result is None and rig.pose @ way < until:
            rig.let_pass(0.02)
        if errand.result is None:
            return attempt
        problem = errand.result.error_msg
    raise FirlError(f"the robot does not walk with nothing wrong: {problem}; {rig.diagnostics()}")


def _along(rig: MockHarness, way: Array, distance: float) -> Array:
    beside = np.clip(rig.pose, -_ROOM, _ROOM) * (way == 0) * [1, 1, 0]
    return np.asarray(beside + distance * way)


def _moves_once_mended(rig: MockHarness, fault: Fault) -> bool:
    """Not even when armed anew. A goal rightly outlives an obstacle, but nothing else."""
    if fault.keeps_goal and rig.errand is not None and rig.errand.result is None:
        rig.errand.handle.cancel_goal_async()
        rig.let_pass(_QUIET)
    mended = time.time()
    clear_faults(rig)
    rig.arm()
    rig.let_pass(max(_QUIET - (time.time() - mended), 0.3))
    return _last_motion(rig) > mended


def _last_motion(rig: MockHarness) -> float:
    walks = reversed(list(rig.robot.walks))
    return next((walk.received for walk in walks if walk.twist.any()), -math.inf)


def _touches(rig: MockHarness) -> bool:
    """Whether the footprint's outline is inside an obstacle, which only the sensors meet."""
    body = rig.config.robot
    boxes = rig.robot.boxes[len(rig.robot.world.boxes) :]
    outline = se2.compose(rig.pose, _OUTLINE * [body.length / 2, body.width / 2, 0])
    offsets = ((outline - box[CENTRE:HALF]) * [1, 1, 0] for box in boxes)
    return any(
        (np.abs(box_turn(box).inv().apply(offset)) < box[HALF:AXES]).all(axis=1).any()
        for box, offset in zip(boxes, offsets)
    )


def _clearance(rig: MockHarness) -> float:
    simulator = rig.robot.simulator
    state = simulator.state
    feet = spot.leg_capsules(simulator.joints[0].copy())[1::2, 3:6]
    feet = feet @ rotation_matrix(state.orientation).T + state.position
    return float((EDGES - np.abs(feet[:, :2])).min())
