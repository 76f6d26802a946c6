"""The planar tasks: cover a distance before a deadline, on a slope, in wind, while being shoved.

The floor stays level and gravity is tilted, so x runs along the ground and z along its normal.
"""

import math

import mjbatch
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from firl_geometry.arrays import Array
from firl_learn.envs.base import (
    Episode,
    Interface,
    SlopedConfig,
    StepResult,
    TaskConfig,
    step_alpha,
    summarise,
)
from firl_learn.envs.finsler_cost import motion_cost
from firl_learn.envs.planar_bodies import BODIES, BodyName, build_body

_GRAVITY = 9.81
_DRAG = 0.25  # N for a wind of 1 m/s
_GUST_TIME = 0.7  # s
_SHOVE_PERIOD = 2.0  # s
_ACTION_WEIGHT = 0.05  # s/s
_FALLEN_PITCH = 1.0
_FALLEN_SPEED = 100.0
_ANKLE_HEIGHT = 0.1
_TIME, _DISTANCE, _ENERGY, _COST, _TRAINED_COST = range(5)


class PlanarConfig(SlopedConfig):
    """One planar task."""

    body: BodyName
    wind: float = Field(0.0, ge=-40, le=40, description="its mean; a headwind is negative, m/s")
    gust: float = Field(0.0, ge=0, le=20, description="its spread, m/s")
    shove: float = Field(0.0, ge=0, le=10, description="spread of a shove, m/s and rad/s")
    distance: PositiveFloat = Field(description="to be covered, m")
    deadline: float = Field(gt=0, le=600, description="s")
    fall_penalty: NonNegativeFloat = Field(5.0, description="s")
    timed: bool = Field(
        True, description="the policy sees what is left, and any failure costs all of the time"
    )
    credit: NonNegativeFloat = Field(3.0, description="for each metre gained, s")
    metric_after: float = Field(
        0.3, ge=0, le=1, description="share of training with no metric, whose cost favours standing"
    )
    gymnasium_stepping: bool = Field(False, description="its integrator and rate, which cost more")
    threads: int = Field(1, ge=1, le=256, description="for the physics")

    def interface(self) -> Interface:
        """What a policy for this task takes and gives."""
        model, substeps = build_body(BODIES[self.body], self.gymnasium_stepping)
        joints = [model.joint(index).name for index in range(3, model.njnt)]
        speeds = [f"{name}_speed" for name in ("forward", "upward", "pitch", *joints)]
        names = ("height", "pitch", *joints, *speeds, "slope", "wind")
        names += ("time_left", "distance_left", "cost_so_far") if self.timed else ()
        details = {"rate_hz": 1 / (substeps * model.opt.timestep), "action_limit": 1.0}
        return Interface(self.body, names, model.nu, details)

    def build(self, seed: int) -> "PlanarEnv":
        """The task."""
        return PlanarEnv(self, seed)

    def lesson(self, seed: int, progress: float) -> "PlanarEnv":
        """A body learns to move before it learns to move cheaply."""
        geometry = self.geometry if progress >= self.metric_after else "none"
        return self.model_copy(update={"geometry": geometry}).build(seed)

    def variations(self) -> list[tuple[str, TaskConfig]]:
        """Also the undisturbed task, with no shove or gust."""
        return [*super().variations(), ("shove", self.model_copy(update={"shove": 0, "gust": 0}))]


class PlanarEnv:
    """Gusts, shoves and noise have a random stream of their own, the same for any policy."""

    def __init__(self, config: PlanarConfig, seed: int) -> None:
        self._config = config
        self._body = BODIES[config.body]
        copies = config.copies
        self._model, self._substeps = build_body(self._body, config.gymnasium_stepping)
        self._period = self._substeps * self._model.opt.timestep
        self._weight = _GRAVITY * self._model.body_mass.sum()
        self._feet = [self._model.body(foot).id for foot in self._body.feet]
        self._starts, self._weather = np.random.default_rng(seed).spawn(2)
        self._batch = batch = mjbatch.Batch(self._model, copies, num_threads=config.threads)
        self._qpos, self._qvel, self._controls = map(batch.bind, ("qpos", "qvel", "ctrl"))
        self._spatial = batch.bind("cvel")
        self._centres = batch.bind("subtree_com")
        self._contacts = batch.bind("sensordata")
        self._forces = batch.bind("qfrc_applied")
        self._gravity = batch.expand("gravity")
        self._slopes, self._winds = np.zeros((2, copies))
        self._totals = np.zeros((copies, 5))
        self.episodes: list[Episode] = []
        alpha = step_alpha(config.risk_alpha, self._period, config.risk_horizon)
        self.alphas = np.full(copies, alpha)
        self._begin(np.arange(copies))
        self.observations = self._observe(self._weather.normal(size=copies))

    def step(self, actions: Array) -> StepResult:
        """One decision of every copy. An end that the policy cannot see coming bootstraps."""
        config = self._config
        before = self._qpos.copy()
        self._controls[:] = np.clip(actions, -1, 1)
        self._disturb()
        self._batch.step(nstep=self._substeps)
        moved = self._qpos - before
        fell = self._fallen()
        work = self._controls * self._model.actuator_gear[:, 0] * moved[:, 3:]
        motion = np.linalg.norm(work, axis=1) / self._weight, self._rise(moved), self._slip()
        self._totals[:, _TIME] += self._period
        self._totals[:, _DISTANCE] += moved[:, 0]
        self._totals[:, _ENERGY] += np.abs(work).sum(axis=1)
        arrived = ~fell & (self._totals[:, _DISTANCE] >= config.distance)
        dones = fell | arrived | (self._totals[:, _TIME] > config.deadline - self._period / 2)
        penalties = config.fall_penalty * (dones & ~arrived if config.timed else fell)
        # A fallen body waits out the deadline, or a fall would be a way to save time.
        waits = (fell & config.timed) * np.maximum(config.deadline - self._totals[:, _TIME], 0)
        seconds = self._period + waits
        self._totals[:, _COST] += seconds + penalties + motion_cost("finsler", *motion)
        costs = seconds + config.penalty_scale * penalties - config.credit * moved[:, 0]
        costs += motion_cost(config.geometry, *motion)
        costs += _ACTION_WEIGHT * self._period * (actions**2).mean(axis=1)
        self._totals[:, _TRAINED_COST] += costs
        noise = self._weather.normal(size=config.copies)
        next_observations = self._observe(noise)
        self._settle(dones, arrived, fell)
        self.observations = self._observe(noise) if dones.any() else next_observations
        return StepResult(costs, next_observations, dones if config.timed else fell, dones)

    def report(self) -> dict[str, float]:
        """How the episodes have gone."""
        return summarise(self.episodes)

    def _disturb(self) -> None:
        config = self._config
        random = self._weather
        kept = math.exp(-self._period / _GUST_TIME)
        gusts = random.normal(0, config.gust * math.sqrt(1 - kept**2), config.copies)
        self._winds = config.wind + kept * (self._winds - config.wind) + gusts
        airspeed = self._winds - self._qvel[:, 0]
        self._forces[:, 0] = _DRAG * airspeed * np.abs(airspeed)
        shoved = random.random((config.copies, 1)) < self._period / _SHOVE_PERIOD
        self._qvel[:, [0, 2]] += shoved * random.normal(0, config.shove, (config.copies, 2))

    def _rise(self, moved: Array) -> Array:
        """The wind counts as the slope that would pull as hard on a body at rest."""
        pull = _DRAG * self._winds * np.abs(self._winds) / self._weight
        return np.asarray((np.sin(self._slopes) - pull) * moved[:, 0])

    def _slip(self) -> Array:
        """How far the soles slid. `cvel` is a body's motion about the robot's centre of mass."""
        feet = self._spatial[:, self._feet]
        height = self._centres[:, 1, 2:]
        speeds = (feet[..., 3] - feet[..., 1] * height) * (self._contacts > 0)
        return np.asarray(self._period * np.linalg.norm(speeds, axis=1))

    def _heights(self) -> Array:
        return np.asarray(self._qpos[:, 1] - self._model.qpos0[1] + self._model.body_pos[1, 2])

    def _fallen(self) -> Array:
        upright = np.abs(self._qpos[:, 2] - self._slopes) < _FALLEN_PITCH
        steady = np.abs(self._qvel).max(axis=1) < _FALLEN_SPEED
        return np.asarray(~(upright & steady & (self._heights() > self._body.least_height)))

    def _observe(self, noise: Array) -> Array:
        """Pitch and speeds are against gravity, so only `slope` tells of the terrain's normal."""
        qpos = self._qpos
        qvel = self._qvel
        cos = np.cos(self._slopes)
        sin = np.sin(self._slopes)
        level = cos * qvel[:, 0] - sin * qvel[:, 1], sin * qvel[:, 0] + cos * qvel[:, 1]
        seen = self._slopes + self._config.normal_noise * noise
        pose = self._heights(), qpos[:, 2] - self._slopes, qpos[:, 3:]
        columns = [*pose, *level, qvel[:, 2:], seen, self._winds]
        if self._config.timed:
            left = [self._config.deadline, self._config.distance] - self._totals[:, :_ENERGY]
            columns += [left, self._totals[:, _TRAINED_COST]]
        return np.column_stack(columns)

    def _settle(self, dones: Array, arrived: Array, fell: Array) -> None:
        config = self._config
        for copy in np.flatnonzero(dones).tolist():
            time, distance, energy, cost = self._totals[copy, :_TRAINED_COST].tolist()
            shortfall = config.credit * max(config.distance - distance, 0)
            ending = bool(arrived[copy]), bool(fell[copy]), time, distance, energy, cost, shortfall
            self.episodes.append(Episode(copy, config.body, *ending))
        if dones.any():
            self._begin(np.flatnonzero(dones))

    def _begin(self, copies: Array) -> None:
        config = self._config
        random = self._starts
        model = self._model
        count = len(copies)
        slopes = config.slope + config.slope_spread * random.uniform(-1, 1, count)
        qpos = model.qpos0 + random.uniform(-0.005, 0.005, (count, model.nq))
        if self._body.ankles:
            qpos[:, [2, *self._body.ankles]] += slopes[:, None]
            qpos[:, 1] -= (model.qpos0[1] - _ANKLE_HEIGHT) * (1 - np.cos(slopes))
        self._qpos[copies] = qpos
        self._qvel[copies] = 0.0
        self._totals[copies] = 0.0
        self._slopes[copies] = slopes
        self._winds[copies] = config.wind
        self._gravity[copies, 0] = -_GRAVITY * np.sin(slopes)
        self._gravity[copies, 2] = -_GRAVITY * np.cos(slopes)
