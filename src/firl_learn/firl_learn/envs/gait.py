"""The gait's task: follow changing twists over random ground, with loads, slips and shoves."""

import math

import numpy as np

from firl_core.onnx_model import ModelCard
from firl_geometry.arrays import Array
from firl_learn.algorithms.config import TrainerConfig
from firl_learn.envs.base import StepResult
from firl_learn.envs.terrain_generator import TrainingGround, draw_ground
from firl_learn.runners.training_run import Recipe
from firl_sim.mujoco.batched_sim import BatchedSim
from firl_sim.robots.spot import gait, trot
from firl_sim.robots.spot.steering import along_lane

_MIX = ("flat",) * 3 + ("slope",) * 3 + ("stairs",) * 6 + ("rough", "rough", "stones", "beam")
_NUM_ENVS = 16
_EPISODE_STEPS = 450
_FALL_COST = 3.0
_WEIGHTS = {
    "velocity": 1.0,
    "yaw_rate": 0.5,
    "posture": 4.0,
    "wobble": 0.03,
    "power": 0.0002,
    "action": 0.004,
    "jerk": 0.006,
    "touch": 1.0,
}


def gait_recipe(seed: int, command: str) -> Recipe:
    """How the shipped gait is trained."""
    details = {"rate_hz": 1 / trot.CONTROL_STEP, "action_scale": gait.ACTION_SCALE}
    card = ModelCard(
        kind="gait", observations=gait.OBSERVATIONS, command=command, seed=seed, details=details
    )
    return Recipe(TrainerConfig(critic="mean"), 12, GaitEnv, card)


class GaitEnv:
    """Sixteen robots in each of sixteen worlds, which reach full difficulty a third of the way."""

    def __init__(self, seed: int, progress: float) -> None:
        self._random = random = np.random.default_rng(seed)
        self._difficulty = min(1.0, 0.6 + 1.2 * progress)
        self._groups = [_Group(draw_ground(k, self._difficulty, random), random) for k in _MIX]
        self._count = len(_MIX) * _NUM_ENVS
        self._ages = random.integers(0, _EPISODE_STEPS, self._count)
        self._guided = np.repeat([group.guided for group in self._groups], _NUM_ENVS)
        self._wishes, self._lanes = np.zeros((self._count, 3)), np.zeros((self._count, 2))
        self._steps = 0
        self._falls = 0
        self._error = 0.0
        self.alphas = np.ones(self._count)
        self._restart(np.ones(self._count, bool))
        self.observations = self._observe(self._gather_motion()[0])

    def step(self, actions: Array) -> StepResult:
        """One control step of every robot."""
        before = np.concatenate([group.walkers.residuals for group in self._groups])
        for group, fraction in zip(self._groups, np.split(actions, len(_MIX)), strict=True):
            group.walkers.act(fraction)
        poses, twists, fallen = self._gather_motion()
        costs = self._costs(twists, before) + _FALL_COST * fallen
        self._ages += 1
        self._steps, self._falls = self._steps + self._count, self._falls + int(fallen.sum())
        dones = fallen | (self._ages >= _EPISODE_STEPS)
        self._disturb()
        self._rewish(self._random.random(self._count) < 1 / 120)
        # Observing advances the trot, so it is done once. A time-out bootstraps from the
        # observation one step before its end.
        last = self.observations
        if dones.any():
            self._restart(dones)
            poses = self._gather_motion()[0]
        self.observations = self._observe(poses)
        return StepResult(costs, np.where(dones[:, None], last, self.observations), fallen, dones)

    def report(self) -> dict[str, float]:
        """Falls in a minute of walking, and the mean error of the velocity."""
        minutes = self._steps * trot.CONTROL_STEP / 60
        return {"falls_per_minute": self._falls / minutes, "error": self._error / self._steps}

    def _gather_motion(self) -> list[Array]:
        motions = [group.walkers.motion() for group in self._groups]
        return [np.concatenate(part) for part in zip(*motions, strict=True)]

    def _costs(self, twists: Array, before: Array) -> Array:
        walkers = [group.walkers for group in self._groups]
        qpos, qvel, residuals, power, touching = (
            np.concatenate([getattr(each, name) for each in walkers])
            for name in ("qpos", "qvel", "residuals", "power", "touching")
        )
        wanted, pitch = (
            np.concatenate([each.memory[name] for each in walkers]) for name in ("twist", "pitch")
        )
        w, x, y, z = qpos[:, 3:7].T
        error = np.hypot(*(twists - wanted)[:, :2].T)
        self._error += float(error.sum())
        lean = (2 * (w * x + y * z)) ** 2 + (2 * (w * y - x * z) - np.sin(pitch)) ** 2
        sag = self.observations[:, gait.OBSERVATIONS.index("height_error")]
        terms = {
            "velocity": np.hypot(error, 0.03),
            "yaw_rate": np.hypot(twists[:, 2] - wanted[:, 2], 0.05),
            "posture": lean + 4 * sag**2,
            "wobble": (qvel[:, 3:5] ** 2).sum(1) + 4 * qvel[:, 2] ** 2,
            "power": power,
            "action": (residuals**2).sum(1),
            "jerk": ((residuals - before) ** 2).sum(1),
            "touch": touching,
        }
        # Bounded, so that no stumble is worse than the fall that would end it.
        return np.asarray(0.1 * np.tanh(sum(_WEIGHTS[name] * terms[name] for name in terms)))

    def _observe(self, poses: Array) -> Array:
        """On stairs, stones and beams the twist steers along a lane, as the stack would."""
        steered = along_lane(poses, self._wishes[:, 0], self._lanes)
        guided = (self._guided & (self._wishes[:, 0] != 0))[:, None]
        commands = np.split(np.where(guided, steered, self._wishes), len(_MIX))
        pairs = zip(self._groups, commands, strict=True)
        return np.concatenate([group.walkers.observe(fraction) for group, fraction in pairs])

    def _restart(self, which: Array) -> None:
        for index in np.flatnonzero(which).tolist():
            self._lanes[index] = self._groups[index // _NUM_ENVS].restart(index % _NUM_ENVS)
        self._ages[which & (self._steps > 0)] = 0
        self._rewish(which)

    def _rewish(self, which: Array) -> None:
        for index in np.flatnonzero(which).tolist():
            self._wishes[index] = self._groups[index // _NUM_ENVS].wish(index % _NUM_ENVS)

    def _disturb(self) -> None:
        for index in np.flatnonzero(self._random.random(self._count) < 1 / 250):
            shove = self._random.normal(0, 0.1 if self._guided[index] else 0.25, 2)
            self._groups[index // _NUM_ENVS].walkers.qvel[index % _NUM_ENVS, :2] += shove


class _Group:
    """The robots in one world."""

    def __init__(self, ground: TrainingGround, random: np.random.Generator) -> None:
        self._ground = ground
        self._random = random
        self.guided = ground.kind in ("stairs", "stones", "beam")
        self.walkers = BatchedSim(ground.world, _NUM_ENVS)
        least_grip = 0.65 if ground.kind == "slope" else 0.5
        self.walkers.vary(
            14 * random.random(_NUM_ENVS) ** 3, random.uniform(least_grip, 1.1, _NUM_ENVS)
        )

    def restart(self, index: int) -> tuple[float, float]:
        """Stand a robot somewhere, in a steady wind, and give its lane: a y and a heading."""
        random = self._random
        ground = self._ground
        x, y, yaw = random.uniform([-0.8, -1, -math.pi], [ground.length + 0.8, 1, math.pi])
        if self.guided:
            spare = {"stairs": 0.3, "stones": 0.15, "beam": 0.04}[ground.kind]
            y, yaw = random.uniform(-spare, spare, 2)
        self.walkers.place(index, np.array([x, y, yaw]))
        self.walkers.push[index, :2] = random.normal(0, 25, 2) * (random.random() < 0.3)
        return y, yaw

    def wish(self, index: int) -> Array:
        """The next twist to ask for. In a lane it is a speed along +x, mostly onto the feature."""
        random = self._random
        ground = self._ground
        if random.random() < 0.12:
            return np.zeros(3)
        if self.guided:
            onwards = random.uniform(-0.3, 1.3) * ground.length > self.walkers.qpos[index, 0]
            return np.array([random.uniform(0.1, 0.55) * (1 if onwards else -1), 0, 0])
        direction = random.normal(size=3) * [1.5, 1, 1] * (random.random(3) < 0.75)
        direction[0] += 1e-3
        forward, backward, lateral, yaw = gait.TOP_SPEEDS
        tops = np.array([forward if direction[0] > 0 else backward, lateral, yaw])
        size = min(1.0, random.uniform(0.03, 1.2)) * (0.7 if ground.kind == "rough" else 1)
        return np.asarray(size * tops * direction / np.linalg.norm(direction))
