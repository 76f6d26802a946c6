"""A sweep's scores by ground, method and seed, and 95% intervals over the seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from firl_learn.experiments.results import NOMINAL, Result

BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Estimate:
    """A mean and the half width of its interval. Either is NaN where the seeds are too few."""

    mean: float
    margin: float


@dataclass(frozen=True)
class Measure:
    """A field of `Score`, and how it is shown."""

    name: str
    title: str
    scale: float = 1.0
    digits: int = 1

    def text(self, value: float | None, margin: float = math.nan) -> str:
        """The value, with its interval if it has one."""
        if value is None or math.isnan(value):
            return "none"
        shown = [part for part in (value, margin) if not math.isnan(part)]
        return " ± ".join(f"{self.scale * part:.{self.digits}f}" for part in shown)


SUCCESS = Measure("success", "Success, %", 100)
FALLS = Measure("falls", "Falls, %", 100)
ENERGY = Measure("energy", "Energy, J/m", digits=0)
TIME = Measure("time", "Time, s")
TAIL = Measure("tail", "CVaR 0.1")
WITHOUT_FALLS = Measure("tail_without_falls", "Without falls")
MEASURES = (SUCCESS, FALLS, ENERGY, TIME, TAIL, WITHOUT_FALLS)


@dataclass(frozen=True)
class Curve:
    """A setting that evaluation varies, and the two measures that are shown against it."""

    name: str
    title: str
    scale: float
    measures: tuple[Measure, Measure] = (SUCCESS, TAIL)


CURVES = (
    Curve("slope", "Slope, °", math.degrees(1)),
    Curve("normal_noise", "Noise on the normal, °", math.degrees(1)),
    Curve("risk_alpha", "α", 1.0, (TIME, TAIL)),
)


@dataclass(frozen=True)
class GroundScores:
    """The results of one task, read on one of its grounds."""

    task: str
    name: str
    results: Sequence[Result]

    @property
    def title(self) -> str:
        """For a heading."""
        return self.task if self.task.endswith(self.name) else f"{self.task}, {self.name}"

    def values(self, method: str, measure: Measure) -> BySeed:
        """Under the task's own settings."""
        return self.along(method, measure, None).get(None, {})

    def along(
        self, method: str, measure: Measure, varied: str | None
    ) -> dict[float | None, BySeed]:
        """At each value of the setting `varied`, the task's own included; empty if it never was."""
        points: dict[float | None, dict[int, float]] = {}
        for result in (each for each in self.results if each.job.method == method):
            if measure in (FALLS, WITHOUT_FALLS) and not result.counts_every_fall:
                continue
            scores = [each for each in result.scores if each.ground == self.name]
            own = result.settings.get(f"task.{varied}")
            if not any(each.varied == (varied or NOMINAL) for each in scores):
                continue
            for each in (each for each in scores if each.varied in (NOMINAL, varied)):
                point = points.setdefault(own if each.varied == NOMINAL else each.value, {})
                if (value := getattr(each, measure.name)) is not None:
                    point[result.job.seed] = value
        return dict(sorted(points.items(), key=lambda point: point[0] or 0))


def grounds_of(results: Sequence[Result]) -> list[GroundScores]:
    """In the order in which they first appear."""
    names = dict.fromkeys((each.job.task, s.ground) for each in results for s in each.scores)
    return [
        GroundScores(task, name, [r for r in results if r.job.task == task]) for task, name in names
    ]


def mean_of(values: BySeed) -> Estimate:
    """With Student's interval."""
    rows = list(values.values())
    if len(rows) < 2:
        return Estimate(rows[0] if rows else math.nan, math.nan)
    return Estimate(
        float(np.mean(rows)), float(stats.t.ppf(0.975, len(rows) - 1) * stats.sem(rows))
    )


def ratio_of(values: BySeed, baseline: BySeed) -> Estimate:
    """The ratio of the means over the seeds that both have, with the delta method's interval."""
    seeds = values.keys() & baseline.keys()
    total = sum(baseline[seed] for seed in seeds)
    if total <= 0:
        return Estimate(math.nan, math.nan)
    ratio = sum(values[seed] for seed in seeds) / total
    misses = {seed: len(seeds) * (values[seed] - ratio * baseline[seed]) / total for seed in seeds}
    return Estimate(ratio, mean_of(misses).margin)
