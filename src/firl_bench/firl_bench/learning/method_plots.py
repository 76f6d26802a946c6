"""A sweep's scores, with a row of panels for each ground. Bars are 95% intervals over seeds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from firl_core.io.files import atomic_write
from firl_learn.experiments.method_scores import CURVES, MEASURES, SUCCESS, GroundScores, mean_of


def plot_scores(
    path: Path, grounds: Sequence[GroundScores], methods: Sequence[str], title: str
) -> None:
    """Each measure of each method. A faint dot is one seed."""
    figure = Figure(figsize=(15, 0.5 + 2.3 * len(grounds)), layout="constrained")
    rows = figure.subplots(len(grounds), len(MEASURES), sharey="row", squeeze=False)
    for ground, panels in zip(grounds, rows, strict=True):
        scored = [method for method in methods if ground.values(method, SUCCESS)]
        for panel, measure in zip(panels, MEASURES, strict=True):
            for place, method in enumerate(scored):
                values = {s: measure.scale * v for s, v in ground.values(method, measure).items()}
                estimate = mean_of(values)
                colour = f"C{methods.index(method)}"
                panel.errorbar(estimate.mean, place, xerr=estimate.margin, fmt="o", color=colour)
                panel.plot(list(values.values()), [place] * len(values), ".", c=colour, alpha=0.4)
            panel.set(xlabel=measure.title, yticks=range(len(scored)), yticklabels=scored)
            panel.grid(alpha=0.25)
            panel.set_visible(any(ground.values(method, measure) for method in scored))
        panels[0].set(ylabel=ground.title, ylim=(len(scored) - 0.5, -0.5))
    _save(figure, path, title)


def plot_curves(
    path: Path, grounds: Sequence[GroundScores], methods: Sequence[str], title: str
) -> None:
    """The measures against each setting that evaluation varied; no file if it varied none."""
    columns = [
        (curve, measure)
        for curve in CURVES
        for measure in curve.measures
        if any(ground.along(name, measure, curve.name) for ground in grounds for name in methods)
    ]
    if not columns:
        return
    figure = Figure(figsize=(3 * len(columns), 1.2 + 2.5 * len(grounds)), layout="constrained")
    rows = figure.subplots(len(grounds), len(columns), squeeze=False)
    legend = {}
    for ground, panels in zip(grounds, rows, strict=True):
        for panel, (curve, measure) in zip(panels, columns, strict=True):
            for number, method in enumerate(methods):
                if points := ground.along(method, measure, curve.name):
                    estimates = [(e.mean, e.margin) for e in map(mean_of, points.values())]
                    means, margins = measure.scale * np.array(estimates).T
                    at = curve.scale * np.array(list(points))
                    legend[method] = panel.errorbar(at, means, margins, fmt=f".-C{number}")
            panel.set(xlabel=curve.title, ylabel=measure.title, visible=panel.has_data())
            panel.set_title(ground.title, fontsize="medium")
            panel.grid(alpha=0.25)
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=5)
    _save(figure, path, title)


def _save(figure: Figure, path: Path, title: str) -> None:
    figure.suptitle(title)
    with atomic_write(path) as scratch:
        figure.savefig(scratch, dpi=100)
