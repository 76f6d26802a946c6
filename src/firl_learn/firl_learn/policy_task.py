"""The CVaR policy's task: follow a path over random ground, with the gait in the loop.

The robots see true heights with the terrain stage's kind of errors. Their place on that map is
a little off, their commands come late, their gaits answer unevenly, and they are shoved.
"""

import math
from dataclasses import dataclass

import numpy as np

from firl_core.limits import limits_envelope
from firl_core.model import Model, ModelCard
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.grounds import Ground, draw_ground
from firl_learn.routes import draw_route, survey
from firl_learn.trainer import Outcome, TrainerConfig
from firl_learn.training_run import Recipe
from firl_policy import observation
from firl_policy.tracking import pose_at, project
from firl_sim.gait import load_gait
from firl_sim.trot import CONTROL_STEP
from firl_sim.walkers import Walkers

MIX = ("flat", "rough", "slope", "slope", "stairs", "stairs", "stones", "beam", "beam", "beam")
FAILURE_COST = 15.0  # s
COPIES = 16
_SHARED = SharedConfig()
_ENVELOPE = limits_envelope(_SHARED.robot.limits)
_SUBSTEPS = round(observation.PERIOD / CONTROL_STEP)
_CORRIDOR, _DEADLINE = 0.5, 30.0
_METRIC_WEIGHT, _TRACKING_WEIGHT, _JERK_WEIGHT, _ACTION_WEIGHT = 0.3, 40.0, 3.0, 0.01
_PROGRESS_CREDIT = 1.5


def policy_recipe(seed: int, command: str) -> Recipe:
    """How the shipped policy is trained."""
    details = {"rate_hz": 1 / observation.PERIOD, "action_scales": observation.ACTION_SCALES}
    names = observation.OBSERVATIONS
    card = ModelCard(kind="policy", observations=names, command=command, seed=seed, details=details)
    trainer = TrainerConfig(
        critic="quantile", hidden=(64, 64), horizon=16, discount=0.95, spread=0.7, minibatch=320
    )
    return Recipe(trainer, len(observation.ACTION_SCALES), lambda seed, _: PolicyTask(seed), card)


@dataclass(frozen=True)
class Episode:
    """How one crossing went. `cost` is undiscounted, in seconds, with no credit for progress."""

    robot: int
    kind: str
    arrived: bool
    failed: bool
    time: float
    cost: float


class PolicyTask:
    """`COPIES` robots in each world. Without `risk_alpha`, each episode draws its own."""

    def __init__(self, seed: int, risk_alpha: float | None = None) -> None:
        gait = load_gait()
        self._groups = [
            _Group(kind, gait, [seed, number], risk_alpha) for number, kind in enumerate(MIX)
        ]
        self._gather()

    @property
    def episodes(self) -> list[list[Episode]]:
        """For each world, those that have ended."""
        return [group.episodes for group in self._groups]

    def step(self, actions: Array) -> Outcome:
        """One decision of every robot."""
        twists = observation.twists_from(self.observations, actions)
        shares = zip(self._groups, np.split(twists, len(MIX)), strict=True)
        parts = zip(*(group.step(share) for group, share in shares), strict=True)
        costs, successors, terminated, ended = map(np.concatenate, parts)
        self._gather()
        costs += _ACTION_WEIGHT * observation.PERIOD * (actions**2).sum(axis=1)
        return Outcome(costs, successors, terminated, ended)

    def report(self) -> dict[str, float]:
        """The share of episodes that failed, and their mean cost."""
        rows = [(float(each.failed), each.cost) for group in self.episodes for each in group]
        failed, cost = np.mean(rows or [(math.nan, math.nan)], axis=0)
        return {"failed": failed, "episode_cost": cost}

    def _gather(self) -> None:
        self.observations = np.concatenate([group.rows for group in self._groups])
        self.alphas = self.observations[:, observation.OBSERVATIONS.index("step_alpha")]


@dataclass
class _Crossing:
    """One robot's episode so far."""

    path: TimedPath
    risk_alpha: float
    misplacement: Array  # of the robot on its map
    gains: Array  # of its gait, on each axis
    delay: int  # control steps
    progress: float = 0.0
    time: float = 0.0
    cost: float = 0.0


class _Group:
    """The robots in one world. Each has its own random stream, whatever the others do."""

    def __init__(self, kind: str, gait: Model, seed: list[int], risk_alpha: float | None) -> None:
        random = np.random.default_rng(seed)
        self._ground: Ground = draw_ground(kind, 0.9, random)
        self._field = survey(self._ground, _SHARED, _ENVELOPE, random)
        self._gait, self._risk_alpha, self._randoms = gait, risk_alpha, random.spawn(COPIES)
        self._walkers = Walkers(self._ground.world, COPIES)
        self._walkers.vary(12 * random.random(COPIES) ** 2, random.uniform(0.55, 1, COPIES))
        self._sent = np.zeros((COPIES, 3))
        self.episodes: list[Episode] = []
        self._crossings = [self._begin(index) for index in range(COPIES)]
        self.rows = np.array([self._observe(index, np.zeros(3)) for index in range(COPIES)])

    def step(self, twists: Array) -> tuple[Array, Array, Array, Array]:
        """Costs, the observations that follow, and who has terminated and ended."""
        before, sent = self._walkers.motion()[0], self._sent
        self._sent = twists / np.maximum(self._field.terrain_gauge(before, twists), 1)[:, None]
        self._sent /= np.maximum(_ENVELOPE.gauge(self._sent), 1)[:, None]
        poses, measured, fell = self._walk(sent)
        gained, astray = np.array([self._follow(i, pose) for i, pose in enumerate(poses)]).T
        failed = fell | (astray > _CORRIDOR)
        exposure = self._field.balanced_rate(before, se2.log(se2.between(before, poses)))
        jerk = ((self._sent - sent) ** 2).sum(axis=1)
        costs = observation.PERIOD * (1 + _TRACKING_WEIGHT * astray**2 + _JERK_WEIGHT * jerk)
        costs += _METRIC_WEIGHT * exposure + FAILURE_COST * failed
        successors = np.array([self._observe(index, measured[index]) for index in range(COPIES)])
        self.rows = successors.copy()
        endings = [self._settle(index, costs[index], failed[index]) for index in range(COPIES)]
        terminated, ended = np.array(endings).T
        return costs - _PROGRESS_CREDIT * gained, successors, terminated, ended

    def _walk(self, sent_before: Array) -> tuple[Array, Array, Array]:
        walkers = self._walkers
        for index, random in enumerate(self._randoms):
            walkers.qvel[index, :2] += random.normal(0, 0.3, 2) * (random.random() < 0.03)
        delays = np.array([[each.delay] for each in self._crossings])
        gains = np.array([each.gains for each in self._crossings])
        for substep in range(_SUBSTEPS):
            commands = gains * np.where(substep < delays, sent_before, self._sent)
            walkers.act(self._gait(walkers.observe(commands)))
        poses, twists, fallen = walkers.motion()
        return poses, twists, fallen | walkers.touching

    def _follow(self, index: int, pose: Array) -> tuple[float, float]:
        """The progress gained, and the distance from the path with heading counted in."""
        crossing = self._crossings[index]
        path, before = crossing.path, crossing.progress
        crossing.progress = project(path.poses, path.times, before, *pose)
        x, y, yaw = pose - pose_at(path.poses, path.times, crossing.progress)
        return crossing.progress - before, math.hypot(x, y, 0.4 * math.remainder(yaw, math.tau))

    def _observe(self, index: int, twist: Array) -> Array:
        crossing, qpos = self._crossings[index], self._walkers.qpos[index]
        position = qpos[:3] + crossing.misplacement
        noisy = twist + self._randoms[index].normal(0, 0.02, 3)
        state = BodyState(0.0, position, qpos[[4, 5, 6, 3]], noisy)
        return observation.observe(
            self._field.packed,
            crossing.path,
            crossing.progress,
            state,
            self._sent[index],
            _SHARED.robot,
            crossing.risk_alpha,
        )

    def _settle(self, index: int, cost: float, failed: bool) -> tuple[bool, bool]:
        crossing = self._crossings[index]
        crossing.time, crossing.cost = crossing.time + observation.PERIOD, crossing.cost + cost
        arrived = not failed and crossing.progress > crossing.path.times[-1] - 0.15
        ended = failed or arrived or crossing.time >= _DEADLINE
        if ended:
            ending = (arrived, bool(failed), crossing.time, crossing.cost)
            self.episodes.append(Episode(index, self._ground.kind, *ending))
            self._crossings[index] = self._begin(index)
            self.rows[index] = self._observe(index, np.zeros(3))
        return failed or arrived, ended

    def _begin(self, index: int) -> _Crossing:
        random = self._randoms[index]
        path = draw_route(self._ground, self._field, random)
        self._walkers.place(index, path.poses[0] + random.normal(0, [0.03, 0.03, 0.05]))
        self._walkers.push[index, :2] = random.normal(0, 25, 2) * (random.random() < 0.3)
        self._sent[index] = 0.0
        drawn = 1.0 if random.random() < 0.15 else 10 ** random.uniform(-2, 0)
        misplacement, gains = random.normal(0, [0.02, 0.02, 0]), random.uniform(0.85, 1.1, 3)
        delay = int(random.integers(0, _SUBSTEPS + 1))
        return _Crossing(path, self._risk_alpha or drawn, misplacement, gains, delay)
