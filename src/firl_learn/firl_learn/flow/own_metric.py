"""Training a flow for a user's own metric, with the planner's network and trainer."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from firl_bodies.flow import KIND, Flow, Queries
from firl_bodies.solver import shortest
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.flow.train import FlowConfig, FlowTask, save, train
from firl_planner.failures import PlanningError

SMALL = FlowConfig(paths=2000, steps=3000, batch=256, width=96, depth=3, bfloat16=False)
_PATIENCE = 100  # queries in a row that have no path


def train_flow(
    queries: Queries,
    folder: str | Path,
    config: FlowConfig = SMALL,
    seeds: int = 4,
    report: Callable[[str], None] = print,
) -> Flow:
    """Solve random queries with `seeds` each, and write `folder`/flow.onnx. The same call resumes.

    A folder that holds the work for another metric, space or range is refused.
    """
    ranges = {name: (a, b) for name, (a, b) in zip(queries.names, queries.ranges.T.tolist())}
    kind = f"{KIND}-{_fingerprint(queries)}-{seeds}"
    task = FlowTask(kind, queries.names, partial(_geodesics, queries, seeds), ranges, chunk=100)
    network, conditions = train(task, config, Path(folder), report)
    file = Path(folder) / "flow.onnx"
    command = f"train_flow({config!r}, seeds={seeds})"
    save(network, conditions, replace(task, kind=KIND), config.seed, command, file)
    return Flow(queries, file)


def _geodesics(queries: Queries, seeds: int, count: int, random: np.random.Generator) -> Array:
    rows: list[Array] = []
    failures = 0
    while len(rows) < count:
        start, goal = np.split(random.uniform(*queries.ranges), 2)
        try:
            path = shortest(queries.metric, start, goal, queries.space, seeds)
        except PlanningError as error:
            if (failures := failures + 1) == _PATIENCE:
                raise InputError(
                    f"{failures} queries in a row had no path; last: {error}"
                ) from None
        else:
            rows.append(np.concatenate([start, goal, queries.encode(path, goal)]))
            failures = 0
    return np.array(rows, dtype=np.float32)


def _fingerprint(queries: Queries) -> str:
    """A metric is a function, and is known only by its values."""
    random = np.random.default_rng(0)
    size = queries.metric.dimension
    space = queries.space
    low, high = queries.ranges
    starts, goals = np.split(random.uniform(low, high, (256, 2 * size)), 2, axis=1)
    places = starts + random.random((256, 1)) * (goals - starts)
    times = queries.metric.gauge(places, random.normal(size=places.shape))
    parts = (times, space.room(places), space.limits(size), space.angles, queries.ranges)
    text = " ".join(f"{value:.4g}" for part in parts for value in np.ravel(part))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
