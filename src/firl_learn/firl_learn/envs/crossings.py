"""Spots that follow paths across one world, with the gait in the loop.

The robots see true heights with the terrain stage's kind of errors. Their place on that map is
a little off, their commands come late, their gaits answer unevenly, and they are shoved.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.onnx_model import Model
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.envs.base import Episode
from firl_learn.envs.path_sampler import draw_route, survey
from firl_learn.envs.terrain_generator import draw_ground, ramp
from firl_policy.control import observation
from firl_policy.control.tracking import pose_at, project
from firl_sim.mujoco.batched_sim import BatchedSim
from firl_sim.robots.spot.trot import CONTROL_STEP

if TYPE_CHECKING:
    from firl_learn.envs.path_following import SpotConfig

_SHARED = SharedConfig()
_ENVELOPE = limits_envelope(_SHARED.robot.limits)
_SUBSTEPS = round(observation.PERIOD / CONTROL_STEP)
_CORRIDOR = 0.5
_PATCH_LENGTH = 0.6
_METRIC_WEIGHT = 0.3
_TRACKING_WEIGHT = 40.0
_JERK_WEIGHT = 3.0
_PROGRESS_CREDIT = 1.5
_GRADES = [index for index, name in enumerate(observation.OBSERVATIONS) if "grade" in name]


@dataclass
class _Crossing:
    """One robot's episode so far."""

    path: TimedPath
    risk_alpha: float
    misplacement: Array  # of the robot on its map
    gains: Array  # of its gait, on each axis
    veer: Array  # what its gait adds to a twist, for each m/s forward
    delay: int  # control steps
    patch: float  # the x of a slippery band across the ground; infinite if there is none
    progress: float = 0.0
    time: float = 0.0
    energy: float = 0.0
    cost: float = 0.0

    def end(self, copy: int, ground: str, arrived: bool, fell: bool) -> Episode:
        """Its record. The distance is measured along the path."""
        legs = np.linalg.norm(np.diff(self.path.poses[:, :2], axis=0), axis=1)
        distance = float(np.interp(self.progress, self.path.times, np.cumsum([0, *legs])))
        missed = 0.0 if arrived else _PROGRESS_CREDIT * float(self.path.times[-1] - self.progress)
        totals = self.time, distance, self.energy, self.cost
        return Episode(copy, ground, arrived, fell, *totals, missed)


class Crossings:
    """The robots in world `number`. Each has its own random stream, whatever the others do.

    With `once`, a robot is frozen when its first episode has ended.
    """

    def __init__(
        self, config: "SpotConfig", number: int, gait: Model, seed: int, once: bool
    ) -> None:
        self._once = once
        self._random = random = np.random.default_rng([seed, number])
        kind = config.grounds[number]
        copies = config.copies
        if kind == "ramp":
            self._ground = ramp(config.slope + config.slope_spread * random.uniform(-1, 1))
        else:
            self._ground = draw_ground(kind, config.difficulty, random)
        self._field = survey(self._ground, _SHARED, _ENVELOPE, random)
        self._config = config
        self._gait = gait
        self._randoms = random.spawn(copies)
        self._walkers = BatchedSim(self._ground.world, copies)
        self._first_env = number * copies
        self._payloads = config.payload * random.random(copies) ** 2
        self._grips = random.uniform(0.55, 1, copies)
        self._slipping = np.zeros(copies, bool)
        self._walkers.vary(self._payloads, self._grips)
        self._sent = np.zeros((copies, 3))
        self._crossings = [self._begin(index) for index in range(copies)]
        self.rows = np.array([self._observe(index, np.zeros(3)) for index in range(copies)])

    def step(self, twists: Array, episodes: list[Episode]) -> tuple[Array, Array, Array, Array]:
        """Costs, the observations that follow, and who has terminated and ended."""
        if not self._walkers.running.any():
            return np.zeros(len(twists)), self.rows, self._walkers.running, self._walkers.running
        before = self._walkers.motion()[0]
        sent = self._sent
        self._sent = twists / np.maximum(self._field.terrain_gauge(before, twists), 1)[:, None]
        self._sent /= np.maximum(_ENVELOPE.gauge(self._sent), 1)[:, None]
        self._set_grip(before)
        poses, measured, fallen = self._walk(sent)
        gained, astray = np.array([self._follow(i, pose) for i, pose in enumerate(poses)]).T
        # Most robots that stray would fall if they were left to walk on.
        fell = fallen | (astray > _CORRIDOR)
        exposure, trained = self._exposure(before, se2.log(se2.between(before, poses)))
        jerk = ((self._sent - sent) ** 2).sum(axis=1)
        costs = observation.PERIOD * (1 + _TRACKING_WEIGHT * astray**2 + _JERK_WEIGHT * jerk)
        costs += _METRIC_WEIGHT * exposure + self._config.fall_penalty * fell
        next_observations = np.array(
            [self._observe(index, twist) for index, twist in enumerate(measured)]
        )
        self.rows = next_observations.copy()
        steps = enumerate(zip(costs.tolist(), fell.tolist(), strict=True))
        terminated, dones = np.array([self._settle(i, *step, episodes) for i, step in steps]).T
        costs += _METRIC_WEIGHT * (trained - exposure)
        return costs - _PROGRESS_CREDIT * gained, next_observations, terminated, dones

    def _exposure(self, poses: Array, moves: Array) -> tuple[Array, Array]:
        """The Finsler cost, and the one to train on. The baseline's is the mean of both ways."""
        finsler = self._field.balanced_rate(poses, moves)
        geometry = self._config.geometry
        if geometry == "riemannian":
            return finsler, (finsler + self._field.balanced_rate(poses, -moves)) / 2
        return finsler, finsler * (geometry == "finsler")

    def _set_grip(self, poses: Array) -> None:
        """All four feet slip while the body is over a patch."""
        patches = np.array([each.patch for each in self._crossings])
        slipping = np.abs(poses[:, 0] - patches) < _PATCH_LENGTH / 2
        if (slipping != self._slipping).any():
            grips = np.where(slipping, self._config.patch_grip, self._grips)
            self._walkers.vary(self._payloads, grips)
        self._slipping = slipping

    def _walk(self, sent_before: Array) -> tuple[Array, Array, Array]:
        walkers = self._walkers
        shove = self._config.shove
        power = np.zeros(len(sent_before))
        for index, random in enumerate(self._randoms):
            walkers.qvel[index, :2] += random.normal(0, shove, 2) * (random.random() < 0.03)
        delays = np.array([[each.delay] for each in self._crossings])
        gains = np.array([each.gains for each in self._crossings])
        veers = np.array([each.veer for each in self._crossings])
        for substep in range(_SUBSTEPS):
            commands = gains * np.where(substep < delays, sent_before, self._sent)
            walkers.act(self._gait(walkers.observe(commands + veers * commands[:, :1])))
            power += walkers.power
        for crossing, energy in zip(self._crossings, (CONTROL_STEP * power).tolist(), strict=True):
            crossing.energy += energy
        poses, twists, fallen = walkers.motion()
        return poses, twists, fallen | walkers.touching

    def _follow(self, index: int, pose: Array) -> tuple[float, float]:
        """The progress gained, and the distance from the path with heading counted in."""
        crossing = self._crossings[index]
        path = crossing.path
        before = crossing.progress
        crossing.progress = project(path.poses, path.times, before, *pose)
        x, y, yaw = pose - pose_at(path.poses, path.times, crossing.progress)
        return crossing.progress - before, math.hypot(x, y, 0.4 * math.remainder(yaw, math.tau))

    def _observe(self, index: int, twist: Array) -> Array:
        if not self._walkers.running[index]:
            return np.asarray(self.rows[index])
        crossing = self._crossings[index]
        qpos = self._walkers.qpos[index]
        position = qpos[:3] + crossing.misplacement
        noisy = twist + self._randoms[index].normal(0, 0.02, 3)
        state = BodyState(0.0, position, qpos[[4, 5, 6, 3]], noisy)
        row = observation.observe(
            self._field.packed,
            crossing.path,
            crossing.progress,
            state,
            self._sent[index],
            _SHARED.robot,
            crossing.risk_alpha,
        )
        if noise := self._config.normal_noise:
            tilts = self._random.normal(0, noise, len(_GRADES))
            row[_GRADES] = np.tan(np.arctan(row[_GRADES]) + tilts)
        return row

    def _settle(
        self, index: int, cost: float, fell: bool, episodes: list[Episode]
    ) -> tuple[bool, bool]:
        if not self._walkers.running[index]:
            return False, False
        crossing = self._crossings[index]
        crossing.time, crossing.cost = crossing.time + observation.PERIOD, crossing.cost + cost
        arrived = not fell and bool(crossing.progress > crossing.path.times[-1] - 0.15)
        dones = fell or arrived or crossing.time >= self._config.deadline
        if dones:
            episodes.append(crossing.end(self._first_env + index, self._ground.kind, arrived, fell))
            self._crossings[index] = self._begin(index)
            self._walkers.running[index] = not self._once
            self.rows[index] = self._observe(index, np.zeros(3))
        return fell or arrived, dones

    def _begin(self, index: int) -> _Crossing:
        config = self._config
        random = self._randoms[index]
        path = draw_route(self._ground, self._field, random)
        self._walkers.place(index, path.poses[0] + random.normal(0, [0.03, 0.03, 0.05]))
        self._walkers.push[index, :2] = random.normal(0, 25, 2) * (random.random() < 0.3)
        self._sent[index] = 0.0
        drawn = 1.0 if random.random() < 0.15 else 10 ** random.uniform(-2, 0)
        misplacement = random.normal(0, [0.02, 0.02, 0])
        gains = random.uniform(0.85, 1.1, 3)
        delay = int(random.integers(0, _SUBSTEPS + 1))
        patched = config.patches > 0 and random.random() < config.patches
        patch = random.uniform(0, self._ground.length) if patched else math.inf
        risk_alpha = drawn if config.draw_alpha else config.risk_alpha
        veer = config.veer * random.normal(0, [0, 1, 1])
        return _Crossing(path, risk_alpha, misplacement, gains, veer, delay, patch)
