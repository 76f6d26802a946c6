"""`firl bench policy`: failures against time, as `risk_alpha` chooses route and pace."""

import argparse
import hashlib
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from firl_bench.learning.policy_scores import Scores, Thresholds, fifths, interval
from firl_bench.learning.policy_trials import Contender, Trials
from firl_bench.trial_log import TrialLog, log_arguments
from firl_core.config import parse_overrides, validate
from firl_core.io.files import atomic_write
from firl_core.robot import SharedConfig
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.envs.crossings import Disturbances
from firl_policy.control.controller import load_policy
from firl_terrain.config import CostConfig
from firl_terrain.cost.hazard_model import load_hazard_model
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.tables import markdown

_PLAIN = Contender("pure pursuit, no price of failure", "unpriced", steers=False)
_STRAIGHT = Contender("follower, always straight on", "straight")
_DETOUR = Contender("follower, always the detour", "detour")
_FOLLOWER = Contender("follower, default `risk_alpha`", "priced")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    add("--model", type=Path, help="default: the shipped policy")
    add("--hazard", default="", metavar="YAML", help="default: the shipped hazard model")
    add("--alphas", type=float, nargs="+", default=[1.0, 0.3, 0.1, 0.05])
    add("--rivals", type=Path, nargs="+", default=[], metavar="ONNX", help="other policies")
    add("--robots", type=int, default=20, help="in each world; default: %(default)s")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="such as veer=0")
    add("--plot", type=Path, metavar="PNG", help="failures against time")
    seed_arguments(parser, 100)
    log_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print Markdown tables. Each seed is a world."""
    if not 1 <= args.robots <= 1000:
        raise InputError("--robots must be from 1 to 1000")
    seeds = seeds_of(args)
    model = load_policy(args.model)
    alphas = [validate(SharedConfig, {"risk_alpha": a}, "--alphas").risk_alpha for a in args.alphas]
    dial = [Contender(f"policy, `risk_alpha` {a:g}", "priced", a, model) for a in alphas]
    rivals = [Contender(str(path), "priced", model=load_policy(path)) for path in args.rivals]
    disturbances = validate(Disturbances, parse_overrides(args.set), "--set")
    trials = Trials(disturbances, CostConfig(hazard_model=args.hazard), args.robots)
    log = TrialLog(args.log)
    scores: dict[str, Scores] = {}
    for each in (_PLAIN, _STRAIGHT, _DETOUR, *dial, _FOLLOWER, *rivals):
        hazard = load_hazard_model(args.hazard) if each.route == "priced" else None
        setup = repr((args.robots, disturbances, hazard, each.model and each.model.card))
        name = f"{each.name} [{hashlib.sha256(setup.encode()).hexdigest()[:8]}]"
        results = log.run(name, seeds, partial(trials.run, each))
        scores[each.name] = {key: np.array([r[key] for r in results]) for key in results[0]}
    thresholds = Thresholds.of(scores[_STRAIGHT.name], scores[_DETOUR.name], seeds)
    dialled = [scores[each.name] for each in dial]
    print(f"{args.robots * len(seeds)} crossings each, in {len(seeds)} worlds")
    print(_comparison(scores, thresholds), _calibration(dialled), sep="\n\n")
    if args.plot:
        _plot(args.plot, scores, dial, thresholds)
    return 0


def _comparison(scores: dict[str, Scores], thresholds: Thresholds) -> str:
    plain = scores[_PLAIN.name]
    follower = scores[_FOLLOWER.name]

    def cells(own: Scores) -> list[str]:
        failed = own["failed"]
        time = own["time"]
        shown = partial(interval, worlds=len(failed), digits=2)
        return [
            interval(lambda w: 100 * failed @ w, len(failed), 1),
            f"{time.mean():.1f}",
            f"{100 * own['detour'].mean():.0f}",
            shown(lambda w: failed @ w / (plain["failed"] @ w)),
            f"{time.mean() / plain['time'].mean():.2f}",
            shown(lambda w: failed @ w / thresholds.least_failed(w, float(time @ w))),
            shown(lambda w: failed @ w / (follower["failed"] @ w)),
            f"{100 * own['fell_back'].mean():.2f}",
        ]

    titles = ["Controller", "Failed, %", "Time, s", "Detours, %", "Failures / pure pursuit's"]
    titles += ["Time / pure pursuit's", "Failures / thresholds' at equal time"]
    titles += ["Failures / follower's at the default", "Fell back, % of the time"]
    return markdown(titles, [[name, *cells(own)] for name, own in scores.items()])


def _calibration(dialled: list[Scores]) -> str:
    predicted, failed = (np.array([s[key] for s in dialled]) for key in ("predicted", "failed"))

    def cells(fifth: Array) -> list[str]:
        observed, expected = ((values * fifth).sum(axis=0) for values in (failed, predicted))
        ratio = interval(lambda w: observed @ w / (expected @ w), len(observed), 2)
        return [*(f"{100 * values[fifth].mean():.1f}" for values in (predicted, failed)), ratio]

    rows = [[str(number), *cells(fifth)] for number, fifth in enumerate(fifths(predicted), 1)]
    return markdown(["Fifth of the plans", "Predicted, %", "Failed, %", "Ratio"], rows)


def _plot(
    path: Path, scores: dict[str, Scores], dial: list[Contender], thresholds: Thresholds
) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    points = {name: (s["time"].mean(), 100 * s["failed"].mean()) for name, s in scores.items()}
    times = np.sort(thresholds.time.mean(axis=1))
    even = np.full(thresholds.time.shape[1], 1 / thresholds.time.shape[1])
    best = [100 * thresholds.least_failed(even, time) for time in times]
    axes.step(times, best, where="post", color="grey", label="follower, best thresholds")
    curve = np.array([points.pop(each.name) for each in dial])
    axes.plot(*curve.T, "o-", color="black", label="policy and planner, by α")
    for each, (time, failed) in zip(dial, curve, strict=True):
        axes.annotate(f"{each.alpha:g}", (time, failed), (-14, -12), textcoords="offset points")
    for name, point in points.items():
        axes.plot(*point, "s", label=name.replace("`", ""))
    axes.set(xlabel="Time of a crossing, s", ylabel="Failed, %", ylim=(0, None))
    axes.legend(fontsize="small")
    with atomic_write(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)
