"""Paths over a map: the lattice finds the way, the flow cuts it short, refinement polishes it."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from firl_core.robot import SharedConfig
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner import diagnosis
from firl_planner.config import Objective, PlannerConfig
from firl_planner.failures import GoalBlockedError, InvalidGoalError, NoPathError, StartBlockedError
from firl_planner.free_space import FreeSpacePlanner, Query
from firl_planner.lattice.planner import find_route, quick_route
from firl_planner.objective import (
    ESCAPE_RADIUS,
    PlanningProblem,
    body_lengths,
    densified,
    level_prices,
    measure,
    path_cost,
)
from firl_planner.refinement import SPACINGS, refine
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.stance import stance_rows

# A direct connection within this ratio of its cost on level ground needs no search.
_UNHINDERED = 1.02
# On level ground, refinement lowers the cost of a direct connection by less than this ratio.
_POLISH = 1.1
# Refinement also smooths, so its path is taken unless it costs more than this ratio.
_SMOOTHING_WORTH = 1.01
# A path that keeps less than this share of the spare margin is sought and refined in a second way.
_TIGHT = 0.9
# The length of a shortcut, in metres that a corner of the body moves.
_SHORTCUT = 3.0
# A stretch has no choice to make if it turns by less than this, rad, and so much of it is forward.
_SHARP_TURN = 1.2
_FORWARD = 0.85
# The straight line to a goal is probed this often, m, and is shut where a margin is this low.
_CHORD_STRIDE = 0.25
_SHUT = -0.1


@dataclass(frozen=True)
class Plan:
    """Checked poses (n, 3) from start to goal, and the time to each under the terrain's gauge.

    `solver` joins with + the steps that made it, out of `lattice`, `flow` and `refine`.
    `failure_chance` is what the field's hazard predicts for a plan from `Planner.plan`.
    """

    poses: Array
    times: Array
    cost: float
    solver: str
    _: KW_ONLY
    failure_chance: float = 0.0

    @property
    def time_s(self) -> float:
        """The whole length under the gauge."""
        return float(self.times[-1])


class Planner:
    """Keeps nothing between queries, so a new map or envelope costs nothing extra."""

    def __init__(self, config: PlannerConfig, shared: SharedConfig) -> None:
        self._config = config
        self._robot = shared.robot
        self.free_space = FreeSpacePlanner(Path(config.flow_model) if config.flow_model else None)

    def plan(
        self,
        start: ArrayLike,
        goal: ArrayLike,
        field: CostField,
        objective: Objective | None = None,
        to_beat: float = math.inf,
        kept: Array | None = None,
    ) -> Plan:
        """The cheapest path that is found, or a PlanningError that says why there is none.

        A path must cost less than `to_beat`; the search is skipped where none is likely to. Nor is
        the way searched again that the (n, 3) poses `kept`, from `repair`, already take.
        """
        query = replace(Query.of(start, goal), kept=kept)
        self.require_near(query.start, query.goal)
        self._require_standing(query, field)
        best = self._solve(self.problem(field, query.start, objective), query, field, to_beat)
        if best is None or best.cost >= to_beat:
            raise NoPathError("no path: no way was found that is cheap enough")
        return replace(best, failure_chance=field.failure_chance(best.poses))

    def _solve(
        self, problem: PlanningProblem, query: Query, field: CostField, to_beat: float
    ) -> Plan | None:
        direct = partial(self.connect, problem, query.start, query.goal, field, to_beat)
        out_of_sight = _is_out_of_sight(query, field)
        best = None if out_of_sight else direct()
        if best and best.cost <= _UNHINDERED * _level_cost(problem, best.poses):
            return best
        to_beat = min(to_beat, best.cost if best else math.inf)
        try:
            if (quick := quick_route(self._config, problem, query, field, to_beat)) is not None:
                routed = self._routed(problem, quick, field)
                best = _cheapest([best, routed])
                if routed and not _is_tight(problem, routed):
                    return best
            found = find_route(self._config, self._robot, problem, query, field, to_beat)
        except (NoPathError, StartBlockedError):
            if best is None and out_of_sight and to_beat == math.inf:
                best = direct()
            if best is None:
                raise
            return best
        return _cheapest([best, self._routed(problem, found, field)])

    def _routed(self, problem: PlanningProblem, found: Array, field: CostField) -> Plan | None:
        routed = self._polished(problem, found, field, thorough=False)
        if routed is None or not routed.solver.endswith("+refine"):
            routed = _cheapest([routed, self._polished(problem, found, field, thorough=True)])
        return routed

    def _polished(
        self, problem: PlanningProblem, route: Array, field: CostField, thorough: bool
    ) -> Plan | None:
        short = self._shortened(problem, route, field, thorough)
        solver = "lattice" if short is route else "lattice+flow"
        return _refined(problem, short, solver) or _checked(problem, route, "lattice")

    def connect(
        self,
        problem: PlanningProblem,
        start: Array,
        goal: Array,
        field: CostField,
        to_beat: float = math.inf,
    ) -> Plan | None:
        """The best of the flow's direct connections that is clear, refined; if it may beat a cost.

        `start` and `goal` are poses (x, y, yaw) in the field's frame.
        """
        proposals = self.free_space.propose(start, goal, field.envelope)
        costs = [path_cost(problem, poses) for poses in proposals]
        least = min(costs)
        if min(_level_cost(problem, poses) for poses in proposals) > _POLISH * to_beat:
            return None
        worthy = [poses for poses, cost in zip(proposals, costs) if cost < 1.25 * least]
        return _cheapest([_refined(problem, poses, "flow") for poses in worthy[:3]])

    def repair(self, poses: Array, field: CostField, solver: str) -> Plan | None:
        """The same route, refined on a newer field; None if it is blocked there."""
        problem = self.problem(field, poses[0])
        return _refined(problem, poses, solver, SPACINGS[1:])

    def problem(
        self, field: CostField, start: Array, objective: Objective | None = None
    ) -> PlanningProblem:
        """What a path from `start` is checked and priced by."""
        config = self._config
        return PlanningProblem.of(field, start, objective or config.objective, config.spare_margin)

    def require_near(self, start: Array, goal: Array) -> None:
        """Refuse a goal past the stated distance."""
        distance = math.dist(start[:2], goal[:2])
        limit = self._config.max_distance
        if distance > limit:
            raise InvalidGoalError(
                f"the goal is {distance:.4g} m away, past planner.max_distance of {limit:g} m"
            )

    def _require_standing(self, query: Query, field: CostField) -> None:
        if field.margin(query.goal) < 0:
            cause = diagnosis.at_goal(field, self._robot, query.start, query.goal)
            raise GoalBlockedError(f"the goal is blocked: {cause}", cause)
        stance = field.stances(query.start)
        too_deep = min(stance.wall_margin, stance.support_margin) < -self._config.start_tolerance
        if too_deep or (
            field.margin(query.start) < 0 and not _has_free_pose_nearby(field, query.start)
        ):
            cause = diagnosis.at_pose(field, self._robot, query.start)
            raise StartBlockedError.at(str(cause), cause)

    def _shortened(
        self, problem: PlanningProblem, poses: Array, field: CostField, thorough: bool
    ) -> Array:
        """Put the flow's paths in place of the last and first stretch, where they are cheaper.

        The ends are where a path chooses which way to turn, and whether to reverse. Unless
        `thorough`, one that runs straight ahead is left to refinement.
        """
        for at_goal in (True, False):
            lengths = body_lengths(se2.twists(poses), problem.radius)[:: -1 if at_goal else 1]
            count = int(np.searchsorted(np.cumsum(lengths), _SHORTCUT))
            if not 0 < count < len(lengths):
                break
            i, j = (len(lengths) - count, len(lengths)) if at_goal else (0, count)
            if not thorough and _is_straight_ahead(poses[i : j + 1]):
                continue
            pieces = self.free_space.propose(poses[i], poses[j], field.envelope)
            costs = [path_cost(problem, piece) for piece in pieces]
            if min(costs) < path_cost(problem, poses[i : j + 1]):
                poses = np.concatenate([poses[:i], pieces[int(np.argmin(costs))], poses[j + 1 :]])
        return poses


def _has_free_pose_nearby(field: CostField, start: Array) -> bool:
    """Whether the body may stand anywhere near the start."""
    near = np.linspace(-ESCAPE_RADIUS, ESCAPE_RADIUS, 25)
    poses = np.stack(np.meshgrid(near, near, np.linspace(-math.pi, math.pi, 25)), axis=-1)
    return bool((field.margin(start + poses) >= 0).any())


def _is_straight_ahead(poses: Array) -> bool:
    vx, vy, wz = se2.twists(poses).T
    return bool(
        np.ptp(np.cumsum(wz)) < _SHARP_TURN and vx.sum() > _FORWARD * np.hypot(vx, vy).sum()
    )


def _is_out_of_sight(query: Query, field: CostField) -> bool:
    """Whether the straight line is shut in its middle, where a direct path would follow it."""
    chord = query.goal[:2] - query.start[:2]
    length = math.hypot(*chord)
    along = np.arange(_SHORTCUT / 2, length - _SHORTCUT / 2, _CHORD_STRIDE)
    poses = np.full((len(along), 3), math.atan2(chord[1], chord[0]))
    poses[:, :2] = query.start[:2] + np.outer(along / (length or 1.0), chord)
    margins = field.margin(poses)
    poses[:, 2] += math.pi
    return bool((np.maximum(margins, field.margin(poses)) < _SHUT).any())


def _is_tight(problem: PlanningProblem, plan: Plan) -> bool:
    return bool(stance_rows(problem.field, plan.poses)[0].min() < _TIGHT * problem.spare)


def _level_cost(problem: PlanningProblem, poses: Array) -> float:
    return float(level_prices(problem, se2.twists(poses)).sum())


def _cheapest(plans: list[Plan | None]) -> Plan | None:
    return min(filter(None, plans), key=lambda plan: plan.cost, default=None)


def _refined(
    problem: PlanningProblem, poses: Array, solver: str, spacings: tuple[float, ...] = SPACINGS
) -> Plan | None:
    """The refined path if it is clear and no worse, else the path as it is, if that is clear."""
    name = solver.removesuffix("+refine") + "+refine"
    refined = _checked(problem, refine(problem, poses, spacings), name)
    given = _checked(problem, poses, solver)
    if refined and spacings == SPACINGS:
        worse = given and refined.cost > _SMOOTHING_WORTH * given.cost
        if worse or _is_tight(problem, refined):
            # Knots that lie far apart can cut a corner, which the closer ones then cannot mend.
            closer = _checked(problem, refine(problem, poses, SPACINGS[-1:] * 2), name)
            refined = _cheapest([refined, closer])
    if refined is None:
        stiffer = problem._replace(stiffness=10 * problem.stiffness)
        refined = _checked(problem, refine(stiffer, poses, SPACINGS[-1:] * 2), name)
    if refined and given and refined.cost > _SMOOTHING_WORTH * given.cost:
        return given
    return refined or given


def _checked(problem: PlanningProblem, poses: Array, solver: str) -> Plan | None:
    dense = densified(poses)
    totals = measure(problem, dense)
    return Plan(dense, totals.times, totals.cost, solver) if totals.blocked_at is None else None
