"""The parts of `firl bench world-model` that train: which encoder, and which geometry."""

import argparse
import sys
from functools import partial

import numpy as np

from firl_core.config import parse_overrides, validate
from firl_geometry.arrays import Array
from firl_learn.world_model.comparison import OWN, Comparison, variants
from firl_learn.world_model.other_encoders import PRETRAINED
from firl_learn.world_model.train import WorldModelConfig
from firl_tools.options.seeds import mean_and_spread, seeds_of
from firl_tools.tables import markdown, row

HORIZONS = (3, 4, 5, 6, 7, 8)
_PLANS = 100  # for each seed and horizon
_FEW_WALKS = 100  # for the encoders, since the pretrained ones are slow
# The parts of a `Score`: each one's title, scale and digits.
_FIGURES = (
    ("Prediction error", 1, 3),
    ("Planning success, %", 100, 1),
    ("Median miss, cm", 100, 1),
)


def encoders(args: argparse.Namespace) -> None:
    """One predictor, trained alike on each, at a horizon of 6."""
    comparison, configs = _setting(args, {"walks": _FEW_WALKS})
    print(markdown(["Encoder", *(title for title, _, _ in _FIGURES)]))
    for name in (OWN, "pixels", *PRETRAINED):
        found = np.array([comparison.scores(name, "both", each, (6,))[0][0] for each in configs])
        print(row([name, *(_cell(found[:, k], k) for k in range(3))]), flush=True)


def geometries(args: argparse.Namespace) -> None:
    """A table for each figure, and the curvatures."""
    comparison, configs = _setting(args, {})
    found: dict[str, list[Array]] = {}
    curvatures: dict[str, list[float]] = {}
    for config in configs:
        for name, variant in variants(config).items():
            scores, curvature = comparison.scores(OWN, name, variant, HORIZONS)
            found.setdefault(name, []).append(np.array(scores))
            curvatures.setdefault(name, []).append(curvature)
    for k, (title, _, _) in enumerate(_FIGURES):
        rows = [
            [name, *(_cell(seeds, k) for seeds in np.array(scores)[..., k].T)]
            for name, scores in found.items()
        ]
        print(markdown([f"{title}, at horizon", *map(str, HORIZONS)], rows), end="\n\n")
    rows = [
        [name, mean_and_spread(values, 2)] for name, values in curvatures.items() if any(values)
    ]
    print(markdown(["Variant", "Curvature c"], rows))


def _setting(
    args: argparse.Namespace, defaults: dict[str, object]
) -> tuple[Comparison, list[WorldModelConfig]]:
    settings = defaults | parse_overrides(args.train)
    configs = [
        validate(WorldModelConfig, settings | {"seed": s}, "--train") for s in seeds_of(args)
    ]
    return Comparison(args.out, args.trials or _PLANS, partial(print, file=sys.stderr)), configs


def _cell(seeds: Array, figure: int) -> str:
    _, scale, digits = _FIGURES[figure]
    return mean_and_spread((scale * seeds).tolist(), digits)
