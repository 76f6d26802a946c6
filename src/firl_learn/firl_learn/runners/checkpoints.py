"""The file from which a stopped training run resumes."""

import json
from pathlib import Path
from typing import Any

import torch

from firl_core.io.files import atomic_write, require_version
from firl_geometry.errors import InputError

CHECKPOINT_VERSION = 2


def save_checkpoint(path: Path, identity: dict[str, Any], state: dict[str, Any]) -> None:
    """`identity` holds whatever a run must share with this one to resume from it."""
    with atomic_write(path) as scratch:
        torch.save({"version": CHECKPOINT_VERSION, **identity, **state}, scratch)


def load_checkpoint(path: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """The saved state, or None if there is no file. Another run's is refused."""
    if not path.exists():
        return None
    try:
        state = dict(torch.load(path, "cpu", weights_only=True))
    except Exception:  # damage surfaces as any error of torch, pickle or zipfile
        raise InputError(f"checkpoint {path}: cannot be read") from None
    require_version(state.get("version"), CHECKPOINT_VERSION, f"checkpoint {path}")
    if state["version"] == 1:
        state |= _migrated(state, identity)
    if any(state.get(key) != value for key, value in identity.items()):
        made_by = f", from `{state['command']}`" if "command" in state else ""
        raise InputError(
            f"checkpoint {path}: it has other settings or data{made_by}; give another --out"
        )
    return state


def _migrated(state: dict[str, Any], identity: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had `trainer.refund`, and its card lacked the settings that have come since."""
    changes = {}
    if isinstance(state.get("trainer"), dict):
        changes["trainer"] = {k: v for k, v in state["trainer"].items() if k != "refund"}
    if "card" in state and "card" in identity:
        card = json.loads(state["card"])
        if settings := card["details"].get("settings"):
            settings.pop("trainer.refund", None)
            settings |= {"task.penalty_scale": 1.0} if "task.slope" in settings else {}
            if "task.body" in settings:
                settings |= {"task.timed": False, "task.metric_after": 0.0}
        if card == json.loads(identity["card"]):
            changes["card"] = identity["card"]
    return changes
