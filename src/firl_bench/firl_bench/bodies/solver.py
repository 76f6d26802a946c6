"""The general solver beside the table of least times, and a flow for a boat beside that solver."""

import argparse
import tempfile
from collections.abc import Iterator

import numpy as np

from firl_bench.bodies.query_scores import Scores, score_queries, timed
from firl_bench.planner.tables import TABLES, TableCase, read_cases
from firl_bodies import envelopes
from firl_bodies.flow import Queries
from firl_bodies.solver import shortest
from firl_bodies.space import Space
from firl_geometry.arrays import Array
from firl_geometry.geodesic import path_time

# At 1 m/s through the water, in a river that runs along x at 0.8 m/s in its middle.
BOAT = envelopes.ellipsoid([1, 1], lambda q: np.exp(-((q[..., 1:] / 1.5) ** 2)) * [0.8, 0])
RIVER = [[-4, -2], [4, 2]]


def se2_tables(args: argparse.Namespace) -> Iterator[Scores]:
    """Paths are measured as the planner's are, by constant twists between their points."""

    def measure(case: TableCase) -> dict[str, float]:
        metric = envelopes.legged(case.envelope)
        space = Space(angles=(2,))
        path, seconds = timed(lambda: shortest(metric, case.start, case.goal, space))
        ratio = path_time(np.ascontiguousarray(path.points), case.envelope.packed) / case.least_time
        return {"time / the table's": ratio, "CPU s": seconds}

    for name in TABLES:
        cases = read_cases(args.reference / name)[: args.queries]
        yield score_queries(name, cases, measure, means={"time / the table's": 1.01})


def flow_tables(args: argparse.Namespace) -> Iterator[Scores]:
    """Trained with `train_flow`'s defaults, and scored on other queries."""
    from firl_learn.flow.own_metric import train_flow

    queries = Queries(BOAT, RIVER, RIVER)
    with tempfile.TemporaryDirectory(prefix="firl-") as folder:
        flow, training = timed(lambda: train_flow(queries, folder, report=lambda _: None))

    def measure(ends: Array) -> dict[str, float]:
        start, goal = ends
        best, solving = timed(lambda: shortest(BOAT, start, goal))
        proposals, proposing = timed(lambda: flow.propose(start, goal))
        planned, planning = timed(lambda: flow.plan(start, goal))
        line = np.linspace(start, goal, 200)
        straight = BOAT.gauge((line[1:] + line[:-1]) / 2, np.diff(line, axis=0)).sum()
        return {
            "straight line: time / the solver's": straight / best.time,
            "flow alone": proposals[0].time / best.time,
            "flow, refined": planned.time / best.time,
            "CPU s: solver": solving,
            "CPU s: flow alone": proposing,
            "CPU s: flow, refined": planning,
        }

    ends = np.random.default_rng(args.seed).uniform(RIVER[0], RIVER[1], (args.queries or 100, 2, 2))
    table, passed = score_queries("flow", list(ends), measure)
    yield Scores(f"{table} Training took {training:.0f} CPU s.", passed)
