"""Exporting a world model as the two files that a return to a view reads."""

from pathlib import Path

import torch
from torch import Tensor

from firl_core.onnx_model import ModelCard
from firl_learn.runners.export import export
from firl_learn.world_model.dataset import Walks
from firl_learn.world_model.encoder import Encoder
from firl_learn.world_model.predictor import Predictor
from firl_learn.world_model.train import digest
from firl_nav.views.cem import STRIDE
from firl_nav.views.model import ENCODER, PIXELS, PREDICTOR, predictor_inputs


class _Step(torch.nn.Module):
    """The predictor with its space's distance, so that no caller needs to know the geometry."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, rows: Tensor) -> Tensor:
        features, goal, twist = rows.split([self.predictor.size, self.predictor.size, 3], 1)
        following = self.predictor(features, twist)
        return torch.cat([following, self.predictor.energy(following, goal)[:, None]], 1)


def save(
    encoder: Encoder, predictor: Predictor, walks: Walks, seed: int, command: str, folder: Path
) -> None:
    """Both cards name the encoder by a digest of its weights."""
    details = {"encoder": digest([weight.numpy() for weight in encoder.parameters()])}
    card = ModelCard(kind=ENCODER, observations=PIXELS, command=command, seed=seed, details=details)
    pixels = torch.from_numpy(walks.images[:2]).float().flatten(1)
    export(encoder, pixels, card, folder / f"{ENCODER}.onnx")
    features = encoder(pixels)
    rows = torch.cat([features, features.flip(0), predictor.stride.expand(2, 3) / 2], 1)
    changes = {
        "kind": PREDICTOR,
        "observations": predictor_inputs(predictor.size),
        "details": details
        | {"curvature": float(predictor.space.curvature), "stride": STRIDE.tolist()},
    }
    export(_Step(predictor), rows, card.model_copy(update=changes), folder / f"{PREDICTOR}.onnx")
