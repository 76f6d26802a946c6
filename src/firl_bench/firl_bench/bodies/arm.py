"""The UR5e: executed in MuJoCo, under other metrics, and on a legged base."""

import argparse
import math
from collections.abc import Iterator

import numpy as np

from firl_bench.bodies.query_scores import Scores, score_queries, timed
from firl_bodies.arm import Arm, Workpiece
from firl_bodies.execution import execute
from firl_bodies.metric import Metric
from firl_bodies.mobile import MobileManipulator
from firl_bodies.path import Path
from firl_bodies.solver import shortest
from firl_bodies.ur5e import HOME
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_geometry.errors import FirlError

_LIFT = 0.002  # s/J; gravity's power at full speed is under 300 W, so F stays positive
_SWIRL = 0.1  # s/rad: about as large as that term's largest component


def arm_tables(args: argparse.Namespace) -> Iterator[Scores]:
    """From a random pose to a random workpiece, and back."""
    arm = Arm.ur5e()

    def measure(query: tuple[Array, Workpiece]) -> dict[str, float]:
        start, workpiece = query
        path, solving = timed(lambda: arm.reach(start, workpiece))
        trajectory, timing = timed(lambda: path.trajectory(arm.accelerations, stop=False))
        run = execute(arm, trajectory, workpiece)
        if run.collided or run.time == math.inf:
            raise FirlError("the arm collided" if run.collided else "the tool missed the workpiece")
        metric = path.metric
        space = arm.space(workpiece)
        free = shortest(arm.metric(), start, path.knots[-1], space, 2)
        uncapped = execute(arm, free.trajectory(arm.accelerations, stop=False), workpiece)
        figures = {
            "CPU s of a query, timing included": solving + timing,
            "predicted time, s": trajectory.duration,
            "time in MuJoCo / predicted": run.time / trajectory.duration,
            "energy at contact / E_max": run.energies[-1] / workpiece.energy,
            "most on the way / E_max": run.energies.max() / workpiece.energy,
            "at contact, planned with no cap": uncapped.energies[-1] / workpiece.energy,
        }
        for name, ends in (("approach", path.knots[[0, -1]]), ("retreat", path.knots[[-1, 0]])):
            even = shortest(metric.symmetrised(), ends[0], ends[1], space, 3)
            best = shortest(metric, ends[0], ends[1], space, 3)
            figures[f"symmetrised {name}: true time / Finsler's"] = (
                even.time_under(metric) / best.time
            )
            figures[f"symmetrised {name}: true time / its own"] = (
                even.time_under(metric) / even.time
            )
        return figures

    bounds = {"time in MuJoCo / predicted": (0.97, 1.03), "energy at contact / E_max": (0, 1.05)}
    yield score_queries("arm", _reaches(arm, args.queries or 30, args.seed), measure, bounds)


def drift_tables(args: argparse.Namespace) -> Iterator[Scores]:
    """The arm's route with and without a signed term, each timed under the metric that has it."""
    arm = Arm.ur5e()

    def swirl(q: Array) -> Array:
        return np.asarray(_SWIRL * np.sin(3 * np.roll(q, 1, axis=-1)) * [1, 1, 1, 0, 0, 0])

    def measure(query: tuple[Array, Workpiece]) -> dict[str, float]:
        start, workpiece = query
        reach = arm.reach(start, workpiece)
        space = arm.space(workpiece)
        figures = {}

        def polished(metric: Metric, path: Path) -> Path:
            return shortest(metric, start, reach.knots[-1], space, 0, [path.knots])

        plain = polished(reach.metric, reach)
        for name, form in (("gravity", lambda q: _LIFT * arm.gravity(q)), ("curl", swirl)):
            metric = reach.metric.tilted(form)
            own = polished(metric, reach)
            figures[f"{name}: time with / without"] = own.time / plain.time
            figures[f"{name}: time of the old route / the new"] = (
                plain.time_under(metric) / own.time
            )
            figures[f"{name}: the tool's routes apart, m"] = _apart(arm, plain, own)
        return figures

    yield score_queries("drift", _reaches(arm, args.queries or 20, args.seed), measure)


def mobile_tables(args: argparse.Namespace) -> Iterator[Scores]:
    """The baselines choose their own stance too, and have the joint plan as one more seed."""
    body = MobileManipulator(Envelope.randers(1.2, 0.5, 0.4, 1.2), Arm.ur5e(carried=True))
    start = [0, 0, 0, *HOME]
    together = body.together()
    in_turn = body.in_turn()

    def measure(point: Array) -> dict[str, float]:
        joint, seconds = timed(lambda: body.reach(start, point))
        apart, even = (
            body.reach(start, point, metric, guesses=[joint.knots])
            for metric in (in_turn, together.symmetrised())
        )
        return {
            "together, s": joint.time,
            "base and then arm / together": apart.time / joint.time,
            "symmetrised: true time / together": even.time_under(together) / joint.time,
            "symmetrised: true time / its own": even.time_under(together) / even.time,
            "CPU s of a joint plan": seconds,
        }

    random = np.random.default_rng(args.seed)
    points = random.uniform([-4, -4, 0.2], [4, 4, 1.4], (args.queries or 100, 3))
    yield score_queries("mobile", list(points), measure)


def _reaches(arm: Arm, count: int, seed: int) -> list[tuple[Array, Workpiece]]:
    """Starts within a radian of home that are clear, and workpieces 0.35 to 0.8 m from the base."""
    random = np.random.default_rng(seed)
    queries = list[tuple[Array, Workpiece]]()
    while len(queries) < count:
        bearing, distance, height = random.uniform([-math.pi, 0.35, 0.1], [math.pi, 0.8, 0.6])
        workpiece = Workpiece([distance * math.cos(bearing), distance * math.sin(bearing), height])
        start = HOME + random.uniform(-1, 1, arm.joints)
        if (arm.space(workpiece).room(start[None]) > 0.02).all():
            queries.append((start, workpiece))
    return queries


def _apart(arm: Arm, first: Path, second: Path) -> float:
    """The furthest that either route of the tool is from the other."""
    gaps = np.linalg.norm(arm.tips(first.points)[:, None] - arm.tips(second.points), axis=-1)
    return float(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()))
