"""From observations to twists: the follower alone, or with a model's choices or corrections."""

from pathlib import Path

import numpy as np

from firl_core.onnx_model import Model
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_policy.control.choices import DECISION_PERIOD, OUTPUTS, Choices
from firl_policy.control.observation import COLUMN, OBSERVATIONS, PERIOD
from firl_policy.control.pilot import Pilot

POLICY_MODEL = Path(__file__).parents[1] / "models" / "policy.onnx"
HELD_FOR = round(DECISION_PERIOD / PERIOD)  # twists
_CORRECTION_LIMIT = 3.0


def load_policy(path: Path | None = None) -> Model:
    """The shipped policy, or one from `firl train policy`."""
    model = Model(path or POLICY_MODEL, "policy", OBSERVATIONS, picks=True)
    details = model.card.details
    if "action_scales" not in details and tuple(details.get("outputs", ())) != OUTPUTS:
        raise InputError(f"policy model {path}: its outputs are not {', '.join(OUTPUTS)}")
    return model


class Controller:
    """For `count` robots, every `PERIOD`. With no model it is the follower.

    A model whose card has `ranges` is not asked outside them: `outside` marks those robots, which
    the follower drives. One whose card has `action_scales` corrects the plain follower's twists.
    """

    def __init__(self, model: Model | None, count: int, firmness: float = 1.0) -> None:
        self._model = model
        details = model.card.details if model else {}
        self._correction_scales = details.get("action_scales")
        ranges = details.get("ranges", {})
        self._ranged = [COLUMN[name] for name in ranges]
        self._low, self._high = np.reshape(list(ranges.values()), (-1, 2)).T
        self._count = count
        self._firmness = firmness
        self.reset()

    def reset(self) -> None:
        """Begin every robot anew, from rest."""
        self._calls = 0
        self.pilot = Pilot(self._count, self._firmness)
        self.outside = np.zeros(self._count, bool)

    def __call__(self, rows: Array) -> Array:
        """Body twists (count, 3), for rows from `observe`."""
        self.pilot.complete(rows)
        if self._model and self._correction_scales:
            return self.pilot.record(rows, self._corrected(rows, self._model(rows)))
        if self._calls % HELD_FOR == 0:
            self.pilot.choose(self.decide(rows))
        self._calls += 1
        return self.pilot.steer(rows)

    def decide(self, rows: Array) -> Choices:
        """The choices for the next `DECISION_PERIOD`."""
        usual = Choices.usual(len(rows))
        if self._model is None:
            return usual
        outputs = self._model(rows)
        seen = rows[:, self._ranged]
        inside = ((seen >= self._low) & (seen <= self._high)).all(axis=1)
        self.outside = ~(inside & np.isfinite(outputs).all(axis=1))
        return Choices.from_outputs(np.where(self.outside[:, None], usual.outputs(), outputs))

    def _corrected(self, rows: Array, outputs: Array) -> Array:
        """The outputs slow the twist and add vx, vy and wz. They fade over the last second."""
        fade = np.minimum(rows[:, COLUMN["time_to_go"], None], 1.0)
        limited = np.clip(outputs, -_CORRECTION_LIMIT, _CORRECTION_LIMIT)
        changes = fade * self._correction_scales * limited
        return np.asarray(rows[:, :3] * np.minimum(1 + changes[:, :1], 1) + changes[:, 1:])
