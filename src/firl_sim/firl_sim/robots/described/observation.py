"""The input of a velocity policy, from the terms that a robot's file names."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_sim.robots.described.model import require_named
from firl_sim.robots.described.schema import Robot, Term, require_count


class Instant(NamedTuple):
    """What the terms are made of. Vectors are in the frame of the IMU, or else of the trunk."""

    time: float
    qpos: Array
    qvel: Array
    linear_velocity: Array
    angular_velocity: Array
    gravity: Array
    command: Array
    tilt_command: Array
    last_action: Array


_Reader = Callable[[Instant], Array]


def joint_ids(robot: Robot, model: mujoco.MjModel, names: tuple[str, ...]) -> list[int]:
    """Raises InputError for a name that the model lacks."""
    require_named(robot, "joint", names, [model.joint(k).name for k in range(1, model.njnt)])
    return [model.joint(name).id for name in names]


class _History:
    """The last rows, end to end. The first stands in for those before it."""

    def __init__(self, length: int, newest_first: bool = False) -> None:
        self._rows: deque[Array] = deque(maxlen=length)
        self._length = length
        self._newest_first = newest_first

    def add(self, row: Array) -> Array:
        if self._length == 1:
            return row
        self._rows.extend([row] * (1 if self._rows else self._length))
        return np.concatenate(list(reversed(self._rows) if self._newest_first else self._rows))


class Observer:
    """Call it once for each action. `widths` has each term's, with its history."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, sample: Instant) -> None:
        gait = robot.gait
        self._terms: list[tuple[_Reader, Array, _History]] = []
        self._frames = _History(gait.history, gait.newest_first)
        self.widths: list[tuple[str, int]] = []
        for index, term in enumerate(gait.observations):
            try:
                read = _reader(robot, model, term)
                width = len(read(sample))
                require_count("scale", term.scale, width, f"of {term.term}")
            except InputError:
                raise
            except ValueError as error:
                raise InputError(f"{robot.source}: gait.observations.{index}: {error}") from None
            self._terms.append((read, np.array(term.scale), _History(term.history)))
            self.widths.append((term.term, width * term.history * gait.history))

    def __call__(self, instant: Instant) -> Array:
        """The policy's input."""
        parts = [past.add(read(instant) * scale) for read, scale, past in self._terms]
        return self._frames.add(np.concatenate(parts))


def _reader(robot: Robot, model: mujoco.MjModel, term: Term) -> _Reader:
    joints = term.joints or robot.gait.joints
    if term.term == "joint_angles":
        rows = model.jnt_qposadr[joint_ids(robot, model, joints)]
        require_count("defaults", term.defaults, len(joints), "joints")
        defaults = np.array(term.defaults) if term.defaults else _defaults(robot, joints)
        return lambda now: np.asarray(now.qpos[rows] - defaults)
    if term.term == "joint_speeds":
        rows = model.jnt_dofadr[joint_ids(robot, model, joints)]
        return lambda now: np.asarray(now.qvel[rows])
    if term.term in ("clock_sine", "clock_cosine"):
        wave = np.sin if term.term == "clock_sine" else np.cos
        phases = np.array(term.phases)
        return lambda now: np.asarray(wave(2 * math.pi * (now.time / term.period + phases)))
    if term.term == "constant":
        values = np.array(term.values)
        return lambda _: values
    return lambda now: np.asarray(getattr(now, term.term))


def _defaults(robot: Robot, joints: tuple[str, ...]) -> Array:
    """The gait's, or the angle at which a joint is held, or else zero."""
    gait = robot.gait
    held = robot.model.held
    angles = dict(zip(gait.joints, np.resize(gait.defaults, len(gait.joints)), strict=True))
    angles |= dict(zip(held.joints, np.resize(held.angles, len(held.joints)), strict=True))
    return np.array([angles.get(joint, 0.0) for joint in joints])
