"""Whether a robot that was struck had room to get away, judged on the true world.

It had, if some step keeps clear of everyone and of the walls. That step begins a moment after the
striker came into view, knows everyone's true course, and obeys the limits and the guard's rule.
"""

import cmath
import itertools
import math
from collections.abc import Sequence

import numpy as np

from firl_core.movers import Mover, as_records
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_policy.safety.separation import gap_to, separation_scale
from firl_sim.worlds.world import World

_VIEW = 4.4  # m from the body's centre, which Spot's cameras reach
_NOTICING = 0.5  # s from then until the body answers
_STEP = 0.1  # s
_WATCHED = 15.0  # s; in less, fleeing ahead of someone slow would count
_HELD_FOR = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.5)  # s
_BEARINGS = np.linspace(0.0, math.tau, 16, endpoint=False)
_TURNS = (0.0, -1.0, 1.0)  # rad for each metre
_WALL = 0.3  # m high
_CORNERS = np.array([(x, y, 0) for x in (-0.5, 0, 0.5) for y in (-0.5, 0.5)])


def had_room(config: FirlConfig, world: World, states: Sequence[BodyState]) -> bool:
    """`states` are the robot's true ones, from when the goal was given until it was struck."""
    began = states[0].stamp
    last = states[-1]
    people = _people(world, last.stamp - began)
    striker = np.hypot(people["x"] - last.position[0], people["y"] - last.position[1]).argmin()
    seen = (s for s in states if _sees(world, s.pose, _people(world, s.stamp - began)[striker]))
    answers_at = next(seen, last).stamp + _NOTICING
    start = next((state for state in states if state.stamp >= answers_at), last)
    future = [_people(world, start.stamp - began + time) for time in np.arange(0, _WATCHED, _STEP)]
    limits = config.guard.limits(config.robot)
    for held_for, bearing, turn in itertools.product(_HELD_FOR, _BEARINGS, _TURNS):
        way = np.array([math.cos(bearing), math.sin(bearing), turn])
        if _gets_away(config, world, future, start, way / limits.gauge(way), held_for):
            return True
    return False


def _people(world: World, elapsed: float) -> Array:
    """As `as_records`, with a stamp of 0. In an encounter each walks one straight line."""
    people = []
    for number, mover in enumerate(world.movers):
        start, end = (complex(*corner) for corner in mover.path)
        heading = cmath.phase(end - start)
        velocity = cmath.rect(mover.speed, heading)
        place = start + velocity * elapsed
        box = place.real, place.imag, 0.0, heading, *mover.size
        people.append(Mover(number, 0.0, *box, velocity.real, velocity.imag, 0.0))
    return as_records(people)


def _sees(world: World, pose: Array, person: np.record) -> bool:
    place = np.array([person["x"], person["y"]])
    if math.dist(place, pose[:2]) > _VIEW:
        return False
    return bool(world.heights(np.linspace(pose[:2], place, 100)).max() < _WALL)


def _gets_away(
    config: FirlConfig,
    world: World,
    future: Sequence[Array],
    start: BodyState,
    wanted: Array,
    held_for: float,
) -> bool:
    robot = config.robot
    rule = config.guard.separation(robot)
    most = _STEP * np.array([robot.acceleration, robot.acceleration, robot.yaw_acceleration])
    braking = math.hypot(*wanted[:2]) / robot.acceleration
    poses = [start.pose]
    twist = start.twist
    for step, people in enumerate(future):
        pose = poses[-1]
        x, y, yaw = pose.tolist()
        if min(gap_to(rule, (x, y, yaw), person, 0.0)[0] for person in people) <= 0:
            return False
        share = separation_scale(rule, people, _STEP, pose, wanted, braking)
        change = wanted * share * (step * _STEP < held_for) - twist
        twist = twist + change / max(float(np.linalg.norm(change / most)), 1.0)
        poses.append(np.array(se2.advance(x, y, yaw, *(_STEP * twist).tolist())))
    corners = se2.compose(np.array(poses)[:, None], _CORNERS * [robot.length, robot.width, 0])
    return bool(world.heights(corners[..., :2]).max() < _WALL)
