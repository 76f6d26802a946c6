"""One controller's crossings of one world with a detour."""

from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from firl_bench.learning.detour_worlds import DetourWorld, draw_detour_world
from firl_bench.trial_log import Result
from firl_core.onnx_model import Model
from firl_core.path import TimedPath
from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_learn.envs.courses import timed_path
from firl_learn.envs.crossings import ENVELOPE, SHARED, Course, Crossings, Disturbances
from firl_planner.config import PlannerConfig
from firl_planner.planner import Planner
from firl_policy.control.controller import Controller
from firl_sim.gazebo.blind_walker import BlindWalker
from firl_sim.robots.spot.gait import load_gait
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.hazard_model import load_hazard_model


@dataclass(frozen=True)
class Contender:
    """A way to choose the route, and a way to follow it. With no `model`, the follower does."""

    name: str
    route: Literal["priced", "unpriced", "straight", "detour"]
    alpha: float = SHARED.risk_alpha
    model: Model | None = None
    steers: bool = True  # false: pure pursuit alone


class Trials:
    """Every contender meets the same robots, loads and shoves in a world.

    Another `herd` is other robots.
    """

    def __init__(
        self, disturbances: Disturbances, cost: CostConfig, robots: int, herd: int = 0
    ) -> None:
        self._disturbances = disturbances
        self._cost = cost
        self._robots = robots
        self._herd = herd
        self._gait = load_gait()
        self._planner = Planner(PlannerConfig(), SHARED)

    def setup(self, contender: Contender) -> str:
        """All that a contender's results depend on, but for its name and the world."""
        hazard = load_hazard_model(self._cost.hazard_model) if contender.route == "priced" else None
        card = contender.model and contender.model.card
        return repr((self._robots, self._herd, self._disturbances, hazard, card))

    def run(self, contender: Contender, seed: int) -> Result:
        """The share that failed, the predicted share, and the seconds of a whole crossing."""
        drawn = draw_detour_world(seed)
        field = self._field(contender, drawn, straight_way=True)
        path = self._path(contender, drawn, field)
        course = Course("detour", drawn.world, field, drawn.length, lambda _: path)
        random = np.random.default_rng([seed, 4, self._herd])
        failed, time, progress, fell_back = self._cross(contender, course, random).tolist()
        return {
            "failed": failed,
            # Those that fail count at the pace that they had, so that failing is not quick.
            "time": time * float(path.times[-1]) / max(progress, 0.1),
            "predicted": field.failure_chance(path.poses),
            "detour": float(path.poses[:, 1].max() > drawn.width),
            "fell_back": fell_back,
        }

    def _cross(self, contender: Contender, course: Course, random: np.random.Generator) -> Array:
        alphas = [contender.alpha] * self._robots
        return _means(contender, Crossings(course, self._disturbances, self._gait, random, alphas))

    def _field(self, contender: Contender, drawn: DetourWorld, straight_way: bool) -> CostField:
        unpriced = {} if contender.route == "priced" else {"failure_cost": 0.0}
        cost = self._cost.model_copy(update=unpriced)
        shared = SharedConfig(risk_alpha=contender.alpha)
        return CostMapper(cost, shared).build(drawn.survey(straight_way), ENVELOPE)

    def _path(self, contender: Contender, drawn: DetourWorld, field: CostField) -> TimedPath:
        ends = np.array([drawn.world.start, drawn.world.goal])
        if contender.route == "straight":
            return timed_path(se2.densify(ends, 0.1, 0.2), field)
        shown = self._field(contender, drawn, False) if contender.route == "detour" else field
        return timed_path(self._planner.plan(ends[0], ends[1], shown).poses, field)


class GazeboTrials(Trials):
    """The same in Gazebo, one robot at a time. Its grip cannot change, so no patch is slippery."""

    def setup(self, contender: Contender) -> str:
        """See `Trials.setup`."""
        return f"Gazebo {super().setup(contender)}"

    def _cross(self, contender: Contender, course: Course, random: np.random.Generator) -> Array:
        even = self._disturbances.model_copy(update={"patches": 0.0})
        means = []
        for _ in range(self._robots):
            walker = BlindWalker(course.world)
            robot = Crossings(course, even, self._gait, random, [contender.alpha], walker)
            with closing(walker):
                means.append(_means(contender, robot))
        return np.asarray(np.mean(means, axis=0))


def _means(contender: Contender, robots: Crossings) -> Array:
    """Of failing, the time and the progress; and the share of decisions that fell back."""
    controller = Controller(contender.model, len(robots.alphas), float(contender.steers))
    decisions = fallbacks = 0
    while robots.running.any():
        twists = controller(robots.rows)
        decisions += int(robots.running.sum())
        fallbacks += int((controller.outside & robots.running).sum())
        robots.step(twists, controller.pilot.choices.swing)
    ends = [(not c.arrived, c.time, c.progress) for c in robots.crossings.values()]
    return np.append(np.mean(ends, axis=0), fallbacks / decisions)
