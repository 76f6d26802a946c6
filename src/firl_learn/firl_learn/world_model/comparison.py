"""Training and scoring the variants that are compared. What has finished is never done again."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from firl_learn.runners.checkpoints import load_checkpoint, save_checkpoint
from firl_learn.world_model.dataset import simulated_walks
from firl_learn.world_model.other_encoders import reduced
from firl_learn.world_model.scoring import PredictorScore, score
from firl_learn.world_model.train import (
    Encode,
    Report,
    Windows,
    WorldModelConfig,
    train_encoder,
    train_predictor,
)

OWN = "FiRL's"
_TEST_WALKS = 100


def variants(base: WorldModelConfig) -> dict[str, WorldModelConfig]:
    """Each by its name. All take the same number of steps."""
    steps = base.supervised_steps + base.geometric_steps
    stages: dict[str, dict[str, Any]] = {
        "supervised": {"supervised_steps": steps, "geometric_steps": 0},
        "Geometric RL": {"supervised_steps": 0, "geometric_steps": steps},
        "both": {},
    }
    changes = {
        f"{space}, {name}": {"space": space.lower(), **stage}
        for space in ("Euclidean", "hyperbolic")
        for name, stage in stages.items()
    }
    changes["hyperbolic, both, excess hinge"] = {"triangle": "excess"}
    changes["hyperbolic, both, c held at 1"] = {"learn_curvature": False}
    return {name: base.model_copy(update=change) for name, change in changes.items()}


@dataclass
class Comparison:
    """Every seed trains on the walks of seed 0, and is scored on walks of its own."""

    folder: Path
    plans: int
    report: Report
    _encoded: dict[tuple[str, int, int], tuple[Windows, Encode]] = field(default_factory=dict)

    def scores(
        self, encoder: str, name: str, config: WorldModelConfig, horizons: tuple[int, ...]
    ) -> tuple[list[PredictorScore], float]:
        """A score for each horizon, and the curvature that was learned."""
        place = self.folder / f"{config.walks}-{_stem(encoder)}-seed{config.seed}"
        run = {"run": config.model_dump() | {"plans": self.plans, "horizons": horizons}}
        path = place / _stem(name) / "scores.pt"
        if (saved := load_checkpoint(path, run)) is None:
            tests = simulated_walks(
                config.seed + 1, min(config.walks, _TEST_WALKS), self.folder, self.report
            )
            windows, encode = self._encoding(encoder, config, place)
            features = torch.cat(
                [encode(part.float()) for part in torch.tensor(tests.images).split(256)]
            )
            predictor = train_predictor(windows, config, path.parent, self.report)
            found = [tuple(score(predictor, features, tests, h, self.plans)) for h in horizons]
            saved = {"scores": found, "curvature": float(predictor.space.curvature)}
            save_checkpoint(path, run, saved)
        return [PredictorScore(*row) for row in saved["scores"]], saved["curvature"]

    def _encoding(
        self, encoder: str, config: WorldModelConfig, place: Path
    ) -> tuple[Windows, Encode]:
        """Only the latest is kept. Nothing but FiRL's own encoder depends on the seed."""
        key = encoder, config.walks, config.seed * (encoder == OWN)
        if key not in self._encoded:
            walks = simulated_walks(0, config.walks, self.folder, self.report)
            encode: Encode = (
                train_encoder(walks, config, place, self.report)
                if encoder == OWN
                else reduced(encoder, torch.from_numpy(walks.images))
            )
            self._encoded = {key: (Windows(walks, encode), encode)}
        return self._encoded[key]


def _stem(name: str) -> str:
    return "-".join("".join(c if c.isalnum() else " " for c in name.lower()).split())
