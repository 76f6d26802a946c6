"""Single returns to a view by the walking Spot, each in a random place of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from firl_core.outcome import Outcome
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_nav.views.store import View
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import VIEW_WITHIN
from firl_planner.failures import NoPathError, PlanningError
from firl_sim.sim_run import SimRun
from firl_sim.worlds.random_scenes import clear_pose, furnished, is_clear
from firl_sim.worlds.scanned import feet_at
from firl_sim.worlds.world import Block, World, load_world

DRIFT = 0.5  # m
AWAY = (0.0, 1.5)
ASKEW = math.radians(45)
_ROUTES = ("course", "stairs", "beam")
_LOOK_STEPS = 50  # of standing, before a view is saved
_NEAR_START = 0.3  # m
_SENDINGS = 6  # of one goal, since the guard ends it whenever it notices the slipping
Target = View | Array  # or the pose that odometry gave it


class ViewResult(NamedTuple):
    """`outcome` is `reached` or a code. `missed` is a claim to have arrived that was false."""

    outcome: str
    error_m: float = math.nan
    error_rad: float = math.nan
    time_s: float = math.nan
    moved_m: float = 0.0
    touched: bool = False


@dataclass(frozen=True)
class ViewTrial:
    """The world starts at the view. The straight way there from `start` is clear."""

    seed: int
    world: World
    start: Array
    drift: Array

    @classmethod
    def draw(cls, seed: int, number: int, away: tuple[float, float] = AWAY) -> "ViewTrial":
        """Starts are spread evenly over a ring round the view."""
        random = np.random.default_rng([seed, number, 1])  # a training walk has only two numbers
        while True:
            world = furnished(random)
            if (home := clear_pose(world, random)) is None:
                continue
            radius = math.sqrt(random.uniform(*np.square(away)))
            for bearing in random.uniform(0, math.tau, 20):
                offset = [*radius * _unit(bearing), random.uniform(-ASKEW, ASKEW)]
                start = se2.compose(home, offset)
                if is_clear(world, se2.densify([start, home], 0.1, 0.1)):
                    drift = DRIFT * _unit(random.uniform(0, math.tau))
                    return cls(int(random.integers(2**31)), _from(world, home), start, drift)

    @classmethod
    def on_route(cls, seed: int, number: int) -> "ViewTrial":
        """Two level stances on the way through a built-in world. These have little but drops."""
        random = np.random.default_rng([seed, number, 2])
        world, stances = _route(_ROUTES[number % len(_ROUTES)])
        while True:
            home, start = random.choice(stances, 2)
            x, y, yaw = se2.between(home, start)
            if DRIFT < math.hypot(x, y) <= AWAY[1] and abs(yaw) <= ASKEW:
                drift = DRIFT * _unit(random.uniform(0, math.tau))
                return cls(int(random.integers(2**31)), _from(world, home), start, drift)

    @classmethod
    def among_bays(cls, seed: int, number: int) -> "ViewTrial":
        """A row of like docks along a wall, 1.2 to 3 m apart. The view is of the middle one."""
        random = np.random.default_rng([seed, number, 3])
        pitch = random.uniform(1.2, 3)
        depth = random.uniform(0.4, 0.9)
        pieces = [Block(at=(2, 0), length=0.2, width=40, top=2)]
        for y in pitch * np.arange(-5, 6):
            pieces.append(Block(at=(1.4, y), length=0.6, width=0.5, top=0.3))
            pieces.append(Block(at=(2 - depth, y + pitch / 2), length=depth, width=0.15, top=1.2))
        start = random.uniform([-0.3, 0.8, -ASKEW], [0, 1.45, ASKEW])
        world = World(goal=(0, 0, 0), pieces=tuple(pieces))
        return cls(int(random.integers(2**31)), world, start, DRIFT * _unit(number))

    def view(self, config: FirlConfig) -> View:
        """What the robot saves after standing at the view for a second."""
        return _looked_round(SimRun(config, self.world, self.seed)).look()

    def on_a_new_map(self, config: FirlConfig, view: Target) -> SimRun:
        """The robot is put down at the start, with its odometry off."""
        run = SimRun(config, _from(self.world, self.start), self.seed + 1, view)
        run.simulator.odometry_offset[:2] = self.drift
        return run

    def with_a_new_crate(self, config: FirlConfig, view: Target) -> SimRun:
        """The same, in the `crated` place."""
        return self.crated().on_a_new_map(config, view)

    def crated(self) -> "ViewTrial":
        """With a crate put down within 2.5 m of the view, but not in the way."""
        random = np.random.default_rng(self.seed)
        home = np.array(self.world.start)
        while True:
            at = home[:2] + random.uniform(1, 2.2) * _unit(random.uniform(0, math.tau))
            crate = Block(
                at=tuple(at), heading=random.uniform(0, 6), length=0.6, width=0.6, top=0.8
            )
            world = World(
                goal=(0, 0, 0), floor=self.world.floor, pieces=(*self.world.pieces, crate)
            )
            if is_clear(world, se2.densify([self.start, home], 0.1, 0.1)):
                return replace(self, world=world)

    def after_slipping(self, config: FirlConfig, view: Target) -> SimRun:
        """It walks from the view to the start while its odometry goes wrong, and keeps its map."""
        aim = self.start + np.append(self.drift, 0)
        run = _looked_round(SimRun(config, self.world, self.seed, aim))
        simulator = run.simulator
        home = simulator.state.position[:2]
        way = math.dist(home, self.start[:2])

        def slip(_: SimRun) -> None:
            walked = math.dist(home, simulator.state.position[:2])
            simulator.odometry_offset[:2] = self.drift * min(walked / way, 1)

        for _ in range(_SENDINGS):
            if run.run(slip).outcome != Outcome.ESTOPPED:
                break
        if math.dist(simulator.state.position[:2], self.start[:2]) > _NEAR_START:
            raise NoPathError("the robot did not get to the start")
        simulator.odometry_offset[:2] = self.drift
        simulator.collided = False
        run.aim(view)
        return run


def attempt(
    prepare: Callable[[], SimRun], watch: Callable[[SimRun], None] = lambda _: None
) -> ViewResult:
    """A view that is refused, when it is saved or asked for, is a failure too."""
    try:
        run = prepare()
    except PlanningError as error:
        return ViewResult(error.code)
    places = [run.simulator.state.position[:2]]

    def follow(run: SimRun) -> None:
        places.append(run.simulator.state.position[:2])
        watch(run)

    summary = run.run(follow)
    errors = summary.final_error_m, summary.final_error_rad
    near = summary.outcome == "missed" and all(np.less_equal(errors, VIEW_WITHIN))
    moved = float(np.linalg.norm(np.array(places) - places[0], axis=1).max())
    outcome = "reached" if near else summary.outcome
    return ViewResult(outcome, *errors, summary.time_s, moved, summary.collided)


@cache
def _route(name: str) -> tuple[World, Array]:
    world = load_world(name)
    poses = []
    SimRun(FirlConfig(), world, 0).run(lambda run: poses.append(run.simulator.state.pose))
    level = [pose for pose in poses[::10] if np.ptp(world.heights(feet_at(tuple(pose)))) < 0.04]
    return world, np.array(level)


def _unit(bearing: float) -> Array:
    return np.array([math.cos(bearing), math.sin(bearing)])


def _from(world: World, start: Array) -> World:
    return world.model_copy(update={"start": tuple(start.tolist())})


def _looked_round(run: SimRun) -> SimRun:
    for _ in range(_LOOK_STEPS):
        run.step()
    return run
