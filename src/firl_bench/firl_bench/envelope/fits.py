"""Fits to logs of known envelopes: their radial error, and the true time of their plans."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_planner.envelope.identify import synthetic
from firl_planner.envelope.identify.fit import EnvelopeFit, fit_envelope
from firl_planner.envelope.identify.log import MotionLog
from firl_planner.envelope.identify.shapes import SHAPES
from firl_planner.envelope.identify.synthetic import TrueEnvelope
from firl_planner.free_space import FreeSpacePlanner

LINES = 19
TRUTHS: dict[str, TrueEnvelope] = {
    "paper": synthetic.PAPER_TRUTH,
    "skewed": synthetic.SkewedTruth(),
}
_SIDES = np.linspace(-2, 2, 4)
STARTS = np.array(list(itertools.product(_SIDES, _SIDES, np.pi * (np.arange(6) / 3 - 5 / 6))))


def _series(truth: TrueEnvelope, seed: int) -> MotionLog:
    reach = synthetic.PAPER_RANGE
    commands = np.random.default_rng(seed).uniform(-reach, reach, (150, 3))
    return synthetic.LaggingBody(truth, seed, gain=0.9, dead_band=0.1).log(commands, hold=2.0)


LOGS: dict[str, Callable[[TrueEnvelope, int], MotionLog]] = {
    "6000 independent": synthetic.independent_log,
    "300 s with lag": _series,
}


def report(seeds: Sequence[int]) -> Iterator[str]:
    """One row for each truth, kind of log and shape."""
    yield "| Truth | Log | Shape | Picked | Radial error, %: mean ± sd (worst direction) | Time over optimum: mean (worst) |"  # noqa: E501
    yield "|---|---|---|---|---|---|"
    planner = FreeSpacePlanner()
    spent = []
    for name, truth in TRUTHS.items():
        fits: dict[str, list[EnvelopeFit]] = {kind: [] for kind in LOGS}
        for (kind, make), seed in itertools.product(LOGS.items(), seeds):
            log = make(truth, seed)
            began = time.process_time()
            fits[kind].append(fit_envelope(log))
            spent.append(time.process_time() - began)
        envelopes = [
            fit.envelopes[shape] for kind in LOGS for shape in SHAPES for fit in fits[kind]
        ]
        ratios = np.array(
            [
                _over_optimum([planner.plan(start, [0, 0, 0], e).poses for e in envelopes], truth)
                for start in STARTS
            ]
        ).reshape(len(STARTS), len(LOGS) * len(SHAPES), -1)
        for row, (kind, shape) in enumerate(itertools.product(LOGS, SHAPES)):
            scores = _scores(fits[kind], shape, truth, ratios[:, row])
            yield f"| {name} | {kind} | {shape} | {scores} |"
    yield f"\nA fit takes {np.median(spent):.2f} s (median), {max(spent):.2f} s at most."


def _scores(fits: list[EnvelopeFit], shape: str, truth: TrueEnvelope, ratios: Array) -> str:
    errors = 100 * np.array([synthetic.radial_errors(fit.envelopes[shape], truth) for fit in fits])
    return (
        f"{sum(fit.shape == shape for fit in fits)} of {len(fits)} | "
        f"{errors.mean():.1f} ± {errors.mean(axis=1).std():.1f} ({errors.max():.0f}) | "
        f"{ratios.mean():.3f} ({ratios.max():.3f})"
    )


def _over_optimum(paths: list[Array], truth: TrueEnvelope) -> Array:
    """Each path's true time, over that of the best path once it is optimised under the truth."""
    times = np.array([truth.gauge(se2.twists(path)).sum() for path in paths])
    return np.asarray(times / min(times.min(), polished_time(paths[times.argmin()], truth)))


def polished_time(path: Array, truth: TrueEnvelope) -> float:
    """The time of the local optimum near `path`, by L-BFGS on the steps between its poses."""
    knots = np.column_stack([path[:, :2], np.unwrap(path[:, 2])])
    nudges = 1e-4 * np.concatenate([np.eye(3), -np.eye(3)])[:, None]

    def times(starts: Array, ends: Array) -> Array:
        return truth.gauge(se2.log(se2.between(*np.broadcast_arrays(starts, ends))))

    def objective(flat: Array) -> tuple[float, Array]:
        steps = flat.reshape(-1, 3)
        poses = knots.copy()
        poses[1:] += np.cumsum(steps - steps.mean(axis=0), axis=0)
        by_start = times(poses[:-1] + nudges, poses[1:])
        by_end = times(poses[:-1], poses[1:] + nudges)
        by_pose = (by_end[:3] - by_end[3:]).T / 2e-4
        by_pose[:-1] += (by_start[:3] - by_start[3:]).T[1:] / 2e-4
        by_step = np.cumsum(by_pose[::-1], axis=0)[::-1]
        return float(times(poses[:-1], poses[1:]).sum()), (by_step - by_step.mean(axis=0)).ravel()

    start = np.zeros(3 * (len(knots) - 1))
    return float(
        minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).fun
    )
