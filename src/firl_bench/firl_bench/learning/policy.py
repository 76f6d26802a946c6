"""`firl bench policy`: failures against time, as `risk_alpha` chooses route and pace."""

import argparse
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from firl_bench.learning.policy_scores import Scores, Thresholds, fifths, interval
from firl_bench.learning.policy_trials import Contender, GazeboTrials, Trials
from firl_bench.trial_log import TrialLog, log_arguments
from firl_core.config import parse_overrides, validate
from firl_core.io.files import atomic_write
from firl_core.onnx_model import Model
from firl_core.robot import SharedConfig
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.envs.crossings import Disturbances
from firl_policy.control.controller import load_policy
from firl_terrain.config import CostConfig
from firl_tools.options.seeds import seed_arguments, seeds_of
from firl_tools.tables import markdown

_PLAIN = Contender("pure pursuit, no price of failure", "unpriced", steers=False)
_STRAIGHT = Contender("follower, always straight on", "straight")
_DETOUR = Contender("follower, always the detour", "detour")
_FOLLOWER = Contender("follower, default `risk_alpha`", "priced")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    add = parser.add_argument
    about = "one of each training seed; default: the shipped one"
    add("--model", type=Path, nargs="+", default=[None], metavar="ONNX", help=about)
    add("--hazard", nargs="+", default=[""], metavar="YAML", help=about)
    add("--alphas", type=float, nargs="+", default=[1.0, 0.3, 0.1, 0.05])
    about = "another policy, of the same training seeds; may be repeated"
    add("--rival", type=Path, nargs="+", action="append", default=[], metavar="ONNX", help=about)
    add("--robots", type=int, default=20, help="for each world and model; default: %(default)s")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="such as veer=0")
    add("--gazebo", action="store_true", help="only the dial, in Gazebo and with no slippery patch")
    add("--plot", type=Path, metavar="PNG", help="failures against time")
    seed_arguments(parser, 100)
    log_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print Markdown tables. Each seed is a world."""
    if not 1 <= args.robots <= 1000:
        raise InputError("--robots must be from 1 to 1000")
    if any(len(files) not in (1, len(args.model)) for files in (args.hazard, *args.rival)):
        raise InputError("--hazard and each --rival take one file, or one for each --model")
    if args.gazebo and (args.plot or args.rival):
        raise InputError("--gazebo takes neither --plot nor --rival")
    seeds = seeds_of(args)
    alphas = [validate(SharedConfig, {"risk_alpha": a}, "--alphas").risk_alpha for a in args.alphas]
    disturbances = validate(Disturbances, parse_overrides(args.set), "--set")
    lineups = [_lineup(args, alphas, herd) for herd in range(len(args.model))]
    log = TrialLog(args.log)
    herds = []
    for herd, lineup in enumerate(lineups):
        cost = CostConfig(hazard_model=args.hazard[herd % len(args.hazard)])
        trials = (GazeboTrials if args.gazebo else Trials)(disturbances, cost, args.robots, herd)
        herds.append({each.name: _scores(trials, each, seeds, log) for each in lineup})
    scores = {
        name: {key: np.mean([herd[name][key] for herd in herds], axis=0) for key in own}
        for name, own in herds[0].items()
    }
    print(f"{len(herds) * args.robots * len(seeds)} crossings each, in {len(seeds)} worlds")
    if args.gazebo:
        print(_ordering(scores))
        return 0
    thresholds = Thresholds.of(scores[_STRAIGHT.name], scores[_DETOUR.name], seeds)
    dial = [_dialled(alpha) for alpha in alphas]
    dialled = [herd[each.name] for herd in herds for each in dial]
    print(_comparison(scores, thresholds, herds), _calibration(dialled), sep="\n\n")
    if args.plot:
        _plot(args.plot, scores, dial, thresholds)
    return 0


def _dialled(alpha: float, model: Model | None = None) -> Contender:
    return Contender(f"policy, `risk_alpha` {alpha:g}", "priced", alpha, model)


def _lineup(args: argparse.Namespace, alphas: list[float], herd: int) -> list[Contender]:
    """The contenders, with the models of one training seed."""
    model = load_policy(args.model[herd])
    dial = [_dialled(alpha, model) for alpha in alphas]
    rivals = [
        Contender(str(files[0]), "priced", model=load_policy(files[herd % len(files)]))
        for files in args.rival
    ]
    return dial if args.gazebo else [_PLAIN, _STRAIGHT, _DETOUR, *dial, _FOLLOWER, *rivals]


def _scores(trials: Trials, contender: Contender, seeds: Sequence[int], log: TrialLog) -> Scores:
    setup = hashlib.sha256(trials.setup(contender).encode()).hexdigest()
    results = log.run(f"{contender.name} [{setup[:8]}]", seeds, partial(trials.run, contender))
    return {key: np.array([each[key] for each in results]) for key in results[0]}


def _comparison(
    scores: dict[str, Scores], thresholds: Thresholds, herds: list[dict[str, Scores]]
) -> str:
    plain = scores[_PLAIN.name]
    follower = scores[_FOLLOWER.name]

    def cells(name: str) -> list[str]:
        own = scores[name]
        failed = own["failed"]
        time = own["time"]
        shown = partial(interval, worlds=len(failed), digits=2)
        return [
            interval(lambda w: 100 * failed @ w, len(failed), 1),
            ", ".join(f"{100 * herd[name]['failed'].mean():.1f}" for herd in herds),
            f"{time.mean():.1f}",
            f"{100 * own['detour'].mean():.0f}",
            shown(lambda w: failed @ w / (plain["failed"] @ w)),
            f"{time.mean() / plain['time'].mean():.2f}",
            shown(lambda w: failed @ w / thresholds.least_failed(w, float(time @ w))),
            shown(lambda w: failed @ w / (follower["failed"] @ w)),
            f"{100 * own['fell_back'].mean():.2f}",
        ]

    titles = ["Controller", "Failed, %", "By training seed", "Time, s", "Detours, %"]
    titles += ["Failures / pure pursuit's", "Time / pure pursuit's"]
    titles += ["Failures / thresholds' at equal time"]
    titles += ["Failures / follower's at the default", "Fell back, % of the time"]
    return markdown(titles, [[name, *cells(name)] for name in scores])


def _ordering(scores: dict[str, Scores]) -> str:
    first = next(iter(scores.values()))["failed"]

    def cells(own: Scores) -> list[str]:
        return [
            interval(lambda w: 100 * own["failed"] @ w, len(first), 1),
            f"{own['time'].mean():.1f}",
            interval(lambda w: own["failed"] @ w / (first @ w), len(first), 2),
        ]

    titles = ["Controller", "Failed, %", "Time, s", "Failures / the first row's"]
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
