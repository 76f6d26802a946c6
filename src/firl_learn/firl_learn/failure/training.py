"""What `firl train policy` does: log crossings, fit the chooser, and fit the planner's hazard."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import yaml

from firl_core.io.files import atomic_write
from firl_core.onnx_model import ModelCard
from firl_learn.envs.base import Show
from firl_learn.envs.path_following import CARD_DETAILS
from firl_learn.failure.collection import explore, practise
from firl_learn.failure.ensemble import INPUTS, Chooser, fit_ensemble, ranges_of, states_of
from firl_learn.failure.hazard_fit import fit_hazard
from firl_learn.failure.logs import Log
from firl_learn.runners.export import export
from firl_policy.control.controller import load_policy
from firl_sim.robots.spot.gait import load_gait
from firl_terrain.cost.hazard_model import HazardModel

_PRACTICE = 0.2  # worlds that the policy crosses, for each one of random choices


def practice_worlds(worlds: int) -> int:
    """How many more are crossed once the policy is fitted."""
    return max(round(_PRACTICE * worlds), 1)


def train_policy(worlds: int, seed: int, folder: Path, show: Show) -> tuple[Path, Path]:
    """Write policy.onnx and hazard.yaml. Each world's log is kept in `folder`, so a run resumes."""
    torch.set_num_threads(1)
    command = f"firl train policy --worlds {worlds} --seed {seed}"
    gait = load_gait()
    explored = _logs(folder / f"explored-{seed}", worlds, partial(explore, seed, gait), show)
    policy_file = folder / "policy.onnx"
    export_chooser(explored, seed, command, policy_file)
    practised = _logs(
        folder / f"practised-{seed}-{worlds}",
        practice_worlds(worlds),
        partial(practise, seed, gait, load_policy(policy_file)),
        lambda done, note: show(worlds + done, note),
    )
    hazard = HazardModel(command=command, weights=fit_hazard(explored, practised))
    hazard_file = folder / "hazard.yaml"
    with atomic_write(hazard_file) as scratch:
        scratch.write_text(yaml.safe_dump(hazard.model_dump(), sort_keys=False))
    return policy_file, hazard_file


def export_chooser(log: Log, seed: int, command: str, path: Path) -> None:
    """Fit the ensemble, and write its chooser as a policy file."""
    details = CARD_DETAILS | {"ranges": ranges_of(log)}
    card = ModelCard(
        kind="policy", observations=INPUTS, command=command, seed=seed, details=details
    )
    samples = torch.tensor(states_of(log, INPUTS)[::37][:4])
    export(Chooser(fit_ensemble(log, seed)), samples, card, path)


def _logs(folder: Path, worlds: int, cross: Callable[[int], Log], show: Show) -> Log:
    logs = []
    for world in range(worlds):
        path = folder / f"{world}.npz"
        if not path.exists():
            cross(world).save(path)
        logs.append(Log.load(path))
        show(world + 1, f"{sum(int(log.failed.sum()) for log in logs)} failures")
    return Log.joined(logs)
