"""`firl bench methods`: the tables and plots of a sweep, however far it has come."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from firl_bench.learning.method_plots import plot_curves, plot_scores
from firl_learn.experiments.method_scores import (
    CURVES,
    ENERGY,
    FALLS,
    MEASURES,
    SUCCESS,
    TAIL,
    BySeed,
    Estimate,
    GroundScores,
    Measure,
    grounds_of,
    mean_of,
    ratio_of,
)
from firl_learn.experiments.results import Plan, Result, read_sweep
from firl_tools.tables import markdown

_BASELINE = "ppo"
_COST = Measure("cost", "Mean cost")
_RATIOS = {
    measure: Measure(measure.name, f"{title} / PPO's", digits=2)
    for measure, title in ((FALLS, "Falls"), (ENERGY, "Energy"), (TAIL, "CVaR"))
}


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("results", type=Path, metavar="DIR", help="of `firl train sweep`")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="for scores.png and curves.png")


def run(args: argparse.Namespace) -> int:
    """Print Markdown."""
    plan, results = read_sweep(args.results)
    grounds = grounds_of(results)
    methods = list(dict.fromkeys(job.method for job in plan.jobs))
    status = f"{len(results)} of {len(plan.jobs)} runs have finished"
    status = status if len(results) == len(plan.jobs) else f"Partial sweep: {status}"
    parts = [f"{status}. ± is a 95% interval over training seeds.", *_notes(plan, results)]
    parts += _planar_mean(grounds, methods)
    parts += _tails(grounds, methods)
    for ground in grounds:
        parts += [f"## {ground.title}", _scores(plan, ground), *_curves(ground, methods)]
    print(*parts, sep="\n\n")
    if args.plots and results:
        plot_scores(args.plots / "scores.png", grounds, methods, status)
        plot_curves(args.plots / "curves.png", grounds, methods, status)
    return 0


def _notes(plan: Plan, results: Sequence[Result]) -> Iterator[str]:
    begun = {result.job.task for result in results}
    if missing := dict.fromkeys(job.task for job in plan.jobs if job.task not in begun):
        yield f"No result yet for: {', '.join(missing)}."
    if not all(result.counts_every_fall for result in results):
        yield "Spot's falls are left out where a result of version 1 did not count strays."
    for result in (each for each in results if each.diverged):
        yield f"{result.job.name} is scored at its last good checkpoint: {result.diverged}."


def _scores(plan: Plan, ground: GroundScores) -> str:
    planned = [job.method for job in plan.jobs if job.task == ground.task]
    rows = []
    for method in dict.fromkeys(planned):
        seeds = f"{len(ground.values(method, SUCCESS))} of {planned.count(method)}"
        means = [_text(measure, mean_of(ground.values(method, measure))) for measure in MEASURES]
        ratios = [
            _text(shown, ratio_of(*(ground.values(name, measure) for name in (method, _BASELINE))))
            for measure, shown in _RATIOS.items()
        ]
        rows.append([method, seeds, *means, *ratios])
    titles = [measure.title for measure in (*MEASURES, *_RATIOS.values())]
    return markdown(["Method", "Seeds", *titles], rows)


def _curves(ground: GroundScores, methods: Sequence[str]) -> Iterator[str]:
    for curve in CURVES:
        lines = {
            (method, measure): points
            for measure in curve.measures
            for method in methods
            if (points := ground.along(method, measure, curve.name))
        }
        values = sorted(
            {value for points in lines.values() for value in points if value is not None}
        )
        rows = [
            [f"{m.title}: {method}", *(_text(m, mean_of(points.get(at, {}))) for at in values)]
            for (method, m), points in lines.items()
        ]
        if rows:
            header = [
                f"{round(curve.scale * value, 2 if curve.scale == 1 else 0):g}" for value in values
            ]
            yield markdown([curve.title, *header], rows)


def _planar_mean(grounds: Sequence[GroundScores], methods: Sequence[str]) -> Iterator[str]:
    """The paper's table. Each task counts alike, and only seeds that every task has finished."""
    planar = [ground for ground in grounds if "task.body" in ground.results[0].settings]

    def pooled(method: str, measure: Measure, relative: bool) -> BySeed:
        tasks = [ground.values(method, measure) for ground in planar]
        units = [mean_of(g.values(_BASELINE, measure)).mean if relative else 1 for g in planar]
        seeds = set.intersection(*map(set, tasks))
        return {s: sum(t[s] / unit for t, unit in zip(tasks, units)) / len(tasks) for s in seeds}

    rows = [
        [
            method,
            str(len(pooled(method, SUCCESS, False))),
            *(_text(m, mean_of(pooled(method, m, False))) for m in (SUCCESS, FALLS)),
            *(
                _text(_RATIOS[m], ratio_of(pooled(method, m, True), pooled(_BASELINE, m, True)))
                for m in (ENERGY, TAIL)
            ),
        ]
        for method in methods
        if len(planar) > 1 and pooled(method, SUCCESS, False)
    ]
    if rows:
        titles = [m.title for m in (SUCCESS, FALLS, _RATIOS[ENERGY], _RATIOS[TAIL])]
        yield f"## Mean over {', '.join(ground.task for ground in planar)}"
        yield markdown(["Method", "Seeds", *titles], rows)


def _tails(grounds: Sequence[GroundScores], methods: Sequence[str]) -> Iterator[str]:
    """A task's undisturbed cost is the least mean that any method has with no shove or gust."""
    rows = []
    for ground in grounds:
        calm = [ground.along(method, _COST, "shove").get(0) for method in methods]
        tails = {method: seeds for method in methods if (seeds := ground.values(method, TAIL))}
        if not any(calm) or _BASELINE not in tails:
            continue
        floor = min(mean_of(costs).mean for costs in calm if costs)
        above = {m: {seed: tail - floor for seed, tail in tails[m].items()} for m in tails}
        penalised = [method for method in tails if method.partition(":")[0] == _BASELINE]
        best = min(penalised, key=lambda method: mean_of(tails[method]).mean)
        for method in tails:
            ratios = (
                ratio_of(above[method], above[_BASELINE]),
                ratio_of(tails[method], tails[_BASELINE]),
                ratio_of(above[method], above[best]),
            )
            cells = [_text(_RATIOS[TAIL], ratio) for ratio in ratios]
            rows.append([ground.title, f"{floor:.1f}", method, *cells, best])
    if rows:
        titles = ["Task", "Undisturbed", "Method", "Tail above that / PPO's", "Raw tail / PPO's"]
        yield "## The tail above the undisturbed cost"
        yield markdown([*titles, "Above / best PPO's", "Best PPO"], rows)


def _text(measure: Measure, estimate: Estimate) -> str:
    return measure.text(estimate.mean, estimate.margin)
