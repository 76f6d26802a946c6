"""The trained world model: a frozen encoder and a predictor, each an ONNX file."""

from pathlib import Path

import numpy as np

from firl_core.onnx_model import Model
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_nav.views.image import SIDE

SHIPPED = Path(__file__).parent.parent / "models"
# their kinds, and the stems of their files
ENCODER = "view_encoder"
PREDICTOR = "view_predictor"
PIXELS = tuple(f"h{index}" for index in range(SIDE * SIDE))


def predictor_inputs(size: int) -> tuple[str, ...]:
    """Features, the goal's features and a twist. Out come the next features and their distance."""
    return (*(f"{part}{index}" for part in "sg" for index in range(size)), "vx", "vy", "wz")


class WorldModel:
    """`encoder_id` is a digest of the encoder's weights. Features of another mean nothing here."""

    def __init__(self, folder: Path = SHIPPED) -> None:
        self._encoder = Model(folder / f"{ENCODER}.onnx", ENCODER, PIXELS)
        self.size = len(self._encoder.card.sample_outputs[0])
        self._predictor = Model(
            folder / f"{PREDICTOR}.onnx", PREDICTOR, predictor_inputs(self.size)
        )
        self.encoder_id = str(self._encoder.card.details.get("encoder"))
        if self._predictor.card.details.get("encoder") != self.encoder_id:
            raise InputError(f"world model {folder}: its predictor was trained on another encoder")

    def encode(self, images: Array) -> Array:
        """(..., SIDE, SIDE) height images to (..., size) features."""
        return self._encoder(images.reshape(-1, SIDE * SIDE)).reshape(*images.shape[:-2], -1)

    def rollout(self, features: Array, goal: Array, twists: Array) -> tuple[Array, Array]:
        """The features after each of (n, steps, 3) sequences, and their distances from `goal`.

        `features` and `goal` are (size,): the encodings of the present image and of the view.
        `twists` are steps in the body's frame.
        """
        size = self.size
        rows = np.empty((len(twists), 2 * size + 3), np.float32)
        rows[:, :size] = features
        rows[:, size:-3] = goal
        for step in range(twists.shape[1]):
            rows[:, -3:] = twists[:, step]
            found = self._predictor(rows)
            rows[:, :size] = found[:, :size]
        return found[:, :size], found[:, size]

    def fraction_left(self, features: Array, goal: Array, twists: Array) -> Array:
        """How much of the present distance from `goal` is left after each sequence.

        The arguments are those of `rollout`.
        """
        present = self.rollout(features, goal, np.zeros((1, 1, 3)))[1]
        return np.asarray(self.rollout(features, goal, twists)[1] / np.maximum(present, 1e-3))
