"""Running an ONNX model, after checking that it is the one that the caller expects."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from firl_core.config import Config, validate
from firl_core.io.files import require_file, require_version
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

# As it is imported, ONNX Runtime would start to report to its maker, under a lasting device id.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

METADATA_KEY = "firl"
MODEL_VERSION = 1
MAX_MODEL_BYTES = 200_000_000


class ModelCard(Config):
    """What a model file says about itself. `details` holds its rate, scales and ranges."""

    version: int = MODEL_VERSION
    kind: str
    observations: tuple[str, ...]
    command: str
    seed: int
    details: dict[str, Any] = {}
    sample_inputs: tuple[tuple[float, ...], ...] = ()
    sample_outputs: tuple[tuple[float, ...], ...] = ()


class Model:
    """A network from rows of observations to rows of outputs, on one thread.

    With `picks`, the file may name any of `observations` in any order, and is given just those.
    """

    def __init__(
        self, path: Path, kind: str, observations: Sequence[str], picks: bool = False
    ) -> None:
        # A shell leaves the ~ in `--set key=~/file`. Path.expanduser would raise on `~file`.
        path = Path(os.path.expanduser(path))  # noqa: PTH111
        require_file(path, f"{kind} model", MAX_MODEL_BYTES)
        source = f"{kind} model {path}"
        self._session = open_session(path, source)
        self.card = _read_card(self._session, source)
        if self.card.kind != kind:
            raise InputError(f"{source}: this is a {self.card.kind} model")
        named = self.card.observations
        if not (set(named) <= set(observations) if picks else named == tuple(observations)):
            raise InputError(f"{source}: it was trained on other observations, or another order")
        self._columns = [observations.index(name) for name in named] if picks else slice(None)
        if not self._reproduces_samples():
            raise InputError(f"{source}: it does not reproduce its stored sample outputs")

    def __call__(self, observations: Array) -> Array:
        """Map (n, inputs) to (n, outputs)."""
        return self._run(np.asarray(observations)[:, self._columns])

    def _run(self, inputs: Array) -> Array:
        feed = {"observation": np.asarray(inputs, dtype=np.float32)}
        return np.asarray(self._session.run(None, feed)[0])

    def _reproduces_samples(self) -> bool:
        inputs = np.array(self.card.sample_inputs)
        outputs = np.array(self.card.sample_outputs)
        if inputs.shape[1:] != (len(self.card.observations),):
            return False
        found = self._run(inputs)
        return found.shape == outputs.shape and np.allclose(found, outputs, rtol=1e-3, atol=1e-3)


def open_session(path: Path, source: str) -> onnxruntime.InferenceSession:
    """Any ONNX file, on one thread. `source` names it in an error."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception:  # onnxruntime's errors share no narrower base
        raise InputError(f"{source}: not a valid ONNX file") from None


def _read_card(session: onnxruntime.InferenceSession, source: str) -> ModelCard:
    try:
        values = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        version = values.get("version", 1)
    except (KeyError, ValueError, AttributeError):
        raise InputError(
            f"{source}: it has no FiRL metadata; export it with `firl train`"
        ) from None
    require_version(version, MODEL_VERSION, source)
    return validate(ModelCard, values, source)
