"""The envelope file: four axis intercepts and a shape, in YAML."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from pydantic import PositiveFloat

from firl_core.config import Config, validate
from firl_core.io.files import atomic_write, read_yaml, require_version
from firl_geometry.envelope import Envelope, Intercepts
from firl_geometry.errors import InputError

ENVELOPE_VERSION = 1
_SHAPE_KEYS = {"randers": (), "pnorm": ("p",), "facets": ("p", "rows", "drift")}
_Vector = tuple[float, float, float]


class _EnvelopeFile(Config):
    version: int = ENVELOPE_VERSION
    forward: PositiveFloat
    backward: PositiveFloat
    lateral: PositiveFloat
    yaw: PositiveFloat
    shape: Literal["randers", "pnorm", "facets"] = "randers"
    p: float | None = None
    rows: tuple[_Vector, ...] | None = None
    drift: _Vector | None = None
    lower_bounds: tuple[Literal["forward", "backward", "lateral", "yaw"], ...] = ()


def read_envelope(path: Path) -> Envelope:
    """Read an envelope file of any shape."""
    source = f"envelope {path}"
    values = read_yaml(path, "envelope")
    if isinstance(values, dict):
        require_version(values.get("version", 1), ENVELOPE_VERSION, source)
    stored = validate(_EnvelopeFile, values, source)
    try:
        return _build(stored)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def write_envelope(path: Path, envelope: Envelope, lower_bounds: Sequence[str] = ()) -> None:
    """Write the simplest shape that equals `envelope`.

    `lower_bounds` names the intercepts that the robot is known to reach, but may exceed.
    """
    speeds = {name: _rounded(speed) for name, speed in envelope.intercepts._asdict().items()}
    values = {"version": ENVELOPE_VERSION, **speeds, **_describe(envelope)}
    one_line_per_row = None if "rows" in values else False
    text = yaml.safe_dump(values, sort_keys=False, default_flow_style=one_line_per_row)
    if lower_bounds:
        text += f"lower_bounds: [{', '.join(lower_bounds)}]  # the robot may be faster\n"
    with atomic_write(path) as scratch:
        scratch.write_text(f"# Velocity envelope, in m/s and rad/s\n{text}", encoding="utf-8")


def _build(stored: _EnvelopeFile) -> Envelope:
    for key in _SHAPE_KEYS["facets"]:
        given = getattr(stored, key) is not None
        if given != (key in _SHAPE_KEYS[stored.shape]):
            raise InputError(f"shape {stored.shape} {'takes no' if given else 'needs'} '{key}'")
    speeds = Intercepts(stored.forward, stored.backward, stored.lateral, stored.yaw)
    if stored.p is None:
        return Envelope.randers(*speeds)
    if stored.rows is None:
        return Envelope.pnorm(*speeds, stored.p)
    envelope = Envelope(np.array(stored.rows), stored.p, np.array(stored.drift))
    for name, said, found in zip(speeds._fields, speeds, envelope.intercepts, strict=True):
        if not math.isclose(said, found, rel_tol=0.01):
            raise InputError(
                f"{name} is {said:g}, but the rows give {found:.4g}; to set speeds by hand, "
                "use shape pnorm and remove rows and drift"
            )
    return envelope


def _describe(envelope: Envelope) -> dict[str, Any]:
    speeds = envelope.intercepts
    power = _rounded(envelope.power)
    if _same(envelope, Envelope.randers(*speeds)):
        return {"shape": "randers"}
    if _same(envelope, Envelope.pnorm(*speeds, envelope.power)):
        return {"shape": "pnorm", "p": power}
    return {
        "shape": "facets",
        "p": power,
        "drift": [_rounded(value) for value in envelope.drift],
        "rows": [[_rounded(value) for value in row] for row in envelope.rows],
    }


def _same(a: Envelope, b: Envelope) -> bool:
    return a.packed.shape == b.packed.shape and np.allclose(a.packed, b.packed, 1e-9, 1e-12)


def _rounded(value: float) -> float:
    return float(f"{value:.6g}") + 0.0
