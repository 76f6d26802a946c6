"""Spots that follow paths across one world, with the gait and the guard's limits in the loop.

The robots see true heights with the terrain stage's kind of errors. Their odometry errs as that of
`typical` sensing does, their commands come late, their gaits answer unevenly, and they are shoved.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.limits import limits_envelope
from firl_core.onnx_model import Model
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry import polyline
from firl_geometry.arrays import Array
from firl_pipeline.sim_config import TYPICAL
from firl_policy.control.observation import COLUMN, OBSERVATIONS, PERIOD, observe
from firl_policy.control.tracking import HEADING_LEVER, pose_at, project
from firl_policy.safety.braking import safe_scale, time_to_hazard
from firl_policy.safety.guard import GuardConfig
from firl_sim.mujoco.batched_sim import BatchedSim, Gaits
from firl_sim.robots.spot.trot import CONTROL_STEP
from firl_sim.worlds.world import World
from firl_terrain.cost.cost_field import CostField

SHARED = SharedConfig()
ENVELOPE = limits_envelope(SHARED.robot.limits)
_ROBOT = SHARED.robot
_SUBSTEPS = round(PERIOD / CONTROL_STEP)
_CORRIDOR = 0.5  # m
_STALL = (0.1, 6.0)  # a robot has stalled if it gains less than this much path in this long, s
_ARRIVED = 0.15  # s of path from the end
_PATCH_LENGTH = 0.6  # m
_SHOVES = 0.3  # in a second
_MAP_AGE = 0.1  # s
_REACTION = _MAP_AGE + GuardConfig().command_lifetime + _ROBOT.lag


class Disturbances(Config):
    """What a crossing meets. Each robot draws its own."""

    shove: float = Field(0.35, ge=0, le=3, description="spread of a shove, m/s")
    calm: float = Field(0.25, ge=0, le=1, description="share of crossings with no shoves")
    veer: float = Field(
        0.15, ge=0, le=0.5, description="spread of a gait's drift sideways and in yaw, per metre"
    )
    payload: float = Field(12.0, ge=0, le=30, description="the most, kg")
    patches: float = Field(0.3, ge=0, le=1, description="share of crossings with a slippery patch")
    patch_grip: float = Field(0.4, ge=0.05, le=2, description="the friction on it")
    deadline: float = Field(60.0, gt=0, le=600, description="s")


@dataclass(frozen=True)
class Course:
    """A world, its map, and the paths over it. Slippery patches lie from x = 0 to `length`."""

    kind: str
    world: World
    field: CostField
    length: float
    draw_path: Callable[[np.random.Generator], TimedPath]


@dataclass
class Crossing:
    """One robot's episode so far. It fails by falling, by stalling, or at the deadline."""

    path: TimedPath
    shove: float
    misplacement: Array  # of the robot on its map, at the start
    drift: Array  # added to that for each metre walked
    pitch_error: float
    patch: float  # the x of a slippery band across the ground; infinite if there is none
    progress: float = 0.0
    walked: float = 0.0
    time: float = 0.0
    energy: float = 0.0
    last_gain: tuple[float, float] = (0.0, 0.0)  # the progress and the time
    arrived: bool = False
    fell: bool = False  # a collision counts, and so does straying, after which most robots fall

    @property
    def distance(self) -> float:
        """Metres along the path."""
        legs = polyline.legs(self.path.poses)
        return float(np.interp(self.progress, self.path.times, np.cumsum([0, *legs])))


class Crossings:
    """A robot for each of `alphas`. Each has its own random stream, whatever the others do.

    One whose crossing has ended stands frozen until it is begun again. `rows` are from `observe`.
    They walk in MuJoCo, unless other `walkers` are given.
    """

    def __init__(
        self,
        course: Course,
        disturbances: Disturbances,
        gait: Model,
        random: np.random.Generator,
        alphas: Sequence[float],
        walkers: Gaits | None = None,
    ) -> None:
        count = len(alphas)
        self.course = course
        self._config = disturbances
        self._gait = gait
        self._randoms = random.spawn(count)
        self._walkers = walkers or BatchedSim(course.world, count)
        loads, grips = np.array([each.random(2) for each in self._randoms]).T
        self._payloads = disturbances.payload * loads**2
        self._grips = 0.55 + 0.45 * grips
        self._slipping = np.zeros(count, bool)
        self._walkers.vary(self._payloads, self._grips)
        self._gains = np.ones((count, 3))  # of the gait, on each axis
        self._veers = np.zeros((count, 3))  # what it adds to a twist, for each m/s forward
        self._delays = np.zeros((count, 1))  # control steps
        self._believed = np.zeros((count, 3))  # the pose on the map
        self.alphas = np.array(alphas)
        self.sent = np.zeros((count, 3))
        self.rows = np.zeros((count, len(OBSERVATIONS)))
        self.crossings: dict[int, Crossing] = {}
        for index in range(count):
            self.begin(index)

    @property
    def running(self) -> Array:
        """Whose crossing has not ended."""
        return self._walkers.running

    @property
    def poses(self) -> Array:
        """The true (x, y, yaw) of each robot."""
        return self._walkers.motion()[0]

    def begin(self, index: int) -> None:
        """Put one robot at the start of a new crossing."""
        config = self._config
        path = self.course.draw_path(self._randoms[index].spawn(1)[0])
        random = self._randoms[index]
        self._walkers.place(index, path.poses[0] + random.normal(0, [0.03, 0.03, 0.05]))
        self._walkers.push[index, :2] = random.normal(0, 25, 2) * (random.random() < 0.3)
        self._walkers.running[index] = True
        self.sent[index] = 0.0
        self._gains[index] = random.uniform(0.85, 1.1, 3)
        self._veers[index] = config.veer * random.normal(0, [0, 1, 1])
        self._delays[index] = random.integers(0, _SUBSTEPS + 1)
        bearing = random.uniform(-math.pi, math.pi)
        patch = random.uniform(0, self.course.length)
        self.crossings[index] = Crossing(
            path,
            shove=config.shove * (random.random() >= config.calm),
            misplacement=random.normal(0, [0.02, 0.02, 0]),
            drift=TYPICAL.drift * np.array([math.cos(bearing), math.sin(bearing), 0]),
            pitch_error=TYPICAL.pitch * random.choice([-1, 1]),
            patch=patch if random.random() < config.patches else math.inf,
        )
        self._observe(index, np.zeros(3))

    def step(self, twists: Array, swings: Array) -> None:
        """One `PERIOD`, in which the robots ask for (count, 3) twists, and each for its `Swing`."""
        running = np.flatnonzero(self.running).tolist()
        before = self.poses
        sent_before = self.sent
        self.sent = self._guarded(twists, running)
        self._set_grip(before)
        self._walkers.set_swings(swings)
        energies = self._walk(sent_before, running)
        poses, measured, fallen = self._walkers.motion()
        fallen |= self._walkers.touching
        for index in running:
            crossing = self.crossings[index]
            crossing.energy += float(energies[index])
            crossing.walked += math.dist(before[index, :2], poses[index, :2])
            self.running[index] = self._goes_on(crossing, poses[index], bool(fallen[index]))
            self._observe(index, measured[index])

    def _guarded(self, twists: Array, running: list[int]) -> Array:
        """Inside the limits of speed and acceleration, and slow enough to stop short of hazards."""
        field = self.course.field
        gauges = np.maximum(field.terrain_gauge(self._believed, twists), ENVELOPE.gauge(twists))
        change = twists / np.maximum(gauges, 1)[:, None] - self.sent
        sent = self.sent + change * PERIOD / np.maximum(_time_to_reach(change), PERIOD)[:, None]
        brakings = _time_to_reach(sent).tolist()
        for index in running:
            horizon = _REACTION + brakings[index] / 2
            free, hazard = time_to_hazard(field.packed, self._believed[index], sent[index], horizon)
            if hazard:
                sent[index] *= safe_scale(free, _REACTION, brakings[index])
        return np.asarray(sent)

    def _set_grip(self, poses: Array) -> None:
        """All four feet slip while the body is over a patch."""
        patches = np.array([each.patch for each in self.crossings.values()])
        slipping = np.abs(poses[:, 0] - patches) < _PATCH_LENGTH / 2
        if (slipping != self._slipping).any():
            grips = np.where(slipping, self._config.patch_grip, self._grips)
            self._walkers.vary(self._payloads, grips)
        self._slipping = slipping

    def _walk(self, sent_before: Array, running: list[int]) -> Array:
        """Returns each robot's work, J."""
        walkers = self._walkers
        for index in running:
            random = self._randoms[index]
            if random.random() < _SHOVES * PERIOD:
                walkers.shove(index, random.normal(0, self.crossings[index].shove, 2))
        power = np.zeros(len(sent_before))
        for substep in range(_SUBSTEPS):
            commands = self._gains * np.where(substep < self._delays, sent_before, self.sent)
            walkers.act(self._gait(walkers.observe(commands + self._veers * commands[:, :1])))
            power += walkers.power
        return CONTROL_STEP * power

    def _goes_on(self, crossing: Crossing, pose: Array, fallen: bool) -> bool:
        path = crossing.path
        crossing.time += PERIOD
        crossing.progress = project(path.poses, path.times, crossing.progress, *pose.tolist())
        x, y, yaw = pose - pose_at(path.poses, path.times, crossing.progress)
        astray = math.hypot(x, y, HEADING_LEVER * math.remainder(yaw, math.tau))
        crossing.fell = fallen or astray > _CORRIDOR
        crossing.arrived = not crossing.fell and bool(crossing.progress > path.times[-1] - _ARRIVED)
        least_gain, patience = _STALL
        if crossing.progress > crossing.last_gain[0] + least_gain:
            crossing.last_gain = crossing.progress, crossing.time
        late = crossing.time >= min(self._config.deadline, crossing.last_gain[1] + patience)
        return not (crossing.fell or crossing.arrived or late)

    def _observe(self, index: int, twist: Array) -> None:
        crossing = self.crossings[index]
        qpos = self._walkers.qpos[index]
        # A map is made as the robot comes, so only the drift of the last few metres shows on it.
        position = qpos[:3] + crossing.misplacement + min(crossing.walked, 3.0) * crossing.drift
        noisy = twist + self._randoms[index].normal(0, 0.02, 3)
        state = BodyState(0.0, position, qpos[[4, 5, 6, 3]], noisy)
        self._believed[index] = state.pose
        self.rows[index] = observe(
            self.course.field.packed,
            crossing.path,
            crossing.progress,
            state,
            _ROBOT,
            self._payloads[index],
            self.alphas[index],
        )
        self.rows[index, COLUMN["pitch"]] += crossing.pitch_error


def _time_to_reach(twists: Array) -> Array:
    linear = np.hypot(twists[:, 0], twists[:, 1]) / _ROBOT.acceleration
    return np.asarray(np.maximum(linear, np.abs(twists[:, 2]) / _ROBOT.yaw_acceleration))
