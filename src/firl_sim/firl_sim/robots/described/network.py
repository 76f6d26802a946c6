"""Someone else's velocity policy, with any recurrent state."""

import hashlib
import os
import subprocess
import sys
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from firl_core.io.files import require_file
from firl_core.onnx_model import MAX_MODEL_BYTES, open_session
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_sim.robots.described.schema import Robot

if TYPE_CHECKING:
    import onnxruntime

TORCHSCRIPT_SUFFIXES = (".pt", ".pth", ".jit")
_CONVERTER = "firl_learn.torchscript"  # a process of its own, so that this one needs no torch


class Network:
    """From one observation to one action. `widths` names each term of the observation."""

    def __init__(self, robot: Robot, widths: list[tuple[str, int]]) -> None:
        path = robot.weights
        width = sum(count for _, count in widths)
        require_file(path, "gait", MAX_MODEL_BYTES)
        if path.suffix.lower() in TORCHSCRIPT_SUFFIXES:
            path = _converted(path, width, robot.source)
        self._session = session = _session(path, path.stat().st_mtime_ns)
        source = f"{robot.source}: {robot.weights.name}"
        inputs = {node.name: _shape(node) for node in session.get_inputs()}
        outputs = [node.name for node in session.get_outputs()]
        pairs = robot.gait.state or tuple(zip(list(inputs)[1:], outputs[1:]))
        for names, known, kind in zip(zip(*pairs), (inputs, outputs), ("input", "output")):
            for name in set(names) - set(known):
                raise InputError(f"{source} has no {kind} '{name}', only: {', '.join(known)}")
        self._state = {name: np.zeros(inputs.pop(name), np.float32) for name, _ in pairs}
        fed_back = [name for _, name in pairs]
        actions = [name for name in outputs if name not in fed_back]
        if len(inputs) != 1 or not actions:
            raise InputError(
                f"{source} must have one input and an output beside gait.state, but has the "
                f"inputs [{', '.join(inputs)}] and the outputs [{', '.join(actions)}]"
            )
        self._outputs = [actions[0], *fed_back]
        [(self._input, self._shape)] = inputs.items()
        if np.prod(self._shape) != width:
            terms = ", ".join(f"{name} {count}" for name, count in widths)
            raise InputError(
                f"{source} takes {np.prod(self._shape)} values, but gait.observations gives "
                f"{width}: {terms}"
            )
        self._rehearse(source, width, len(robot.gait.joints))

    def __call__(self, observation: Array) -> Array:
        """The action. It advances the state."""
        feed = {self._input: observation.astype(np.float32).reshape(self._shape), **self._state}
        action, *state = self._session.run(self._outputs, feed)
        self._state = dict(zip(self._state, state, strict=True))
        return np.asarray(action, float).ravel()

    def _rehearse(self, source: str, width: int, joints: int) -> None:
        """Twice, so that the state is fed back once."""
        start = self._state
        try:
            actions = [len(self(np.zeros(width))) for _ in range(2)][-1]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{source} does not run: {' '.join(str(error).split())}") from None
        if actions != joints:
            raise InputError(f"{source} gives {actions} actions, but gait.joints has {joints}")
        self._state = start


def _shape(node: "onnxruntime.NodeArg") -> list[int]:
    """An axis of any length is the batch."""
    return [size if isinstance(size, int) else 1 for size in node.shape]


@lru_cache(maxsize=4)
def _session(path: Path, _modified: int) -> "onnxruntime.InferenceSession":
    return open_session(path, f"gait {path}")


def _converted(path: Path, width: int, source: str) -> Path:
    """The ONNX form of a TorchScript file. It is made and checked once, and kept by content."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "firl", "gaits")
    converted = cache / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:32]}.onnx"
    if converted.is_file():
        return converted
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError(f"{path} is TorchScript: to convert it, run `pip install '.[train]'`")
    print(f"firl: converting {path} to {converted}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", _CONVERTER, str(path), str(converted), str(width)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"{source}: {path.name} {reason}")
    return converted
