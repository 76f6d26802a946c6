"""Crossings as the learners read them: every decision, and the ground that each robot covered."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firl_core.io.files import atomic_write
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.envs.crossings import Crossing, Crossings
from firl_policy.control.choices import DECISION_PERIOD
from firl_policy.control.controller import HELD_FOR, Controller
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.hazard_model import HazardWeights

HORIZON = 2.0  # s after a decision, over which its failure and its progress are counted
TERMS = tuple(HazardWeights.model_fields)
_BLAMED = (-8, 3)  # legs of the path round a failure; a fall takes about a second


class Log(NamedTuple):
    """The first four have a row for each decision, and the others one for each crossing."""

    observations: Array
    choices: Array  # pace, pause and swing
    failed_soon: Array  # within `HORIZON`
    progress_rate: Array  # s of path in a second, over `HORIZON`; NaN if the crossing ended in it
    decisions: Array  # how many the crossing had
    failed: Array
    exposure: Array  # for each of `TERMS`, the metres at full strength that were covered
    blame: Array  # each term's strength where the crossing ended

    @classmethod
    def joined(cls, logs: Sequence["Log"]) -> "Log":
        """One after the other."""
        return cls(*map(np.concatenate, zip(*logs, strict=True)))

    @classmethod
    def load(cls, path: Path) -> "Log":
        """What `save` wrote."""
        try:
            with np.load(path) as arrays:
                return cls(**arrays)
        except Exception:  # damage surfaces as any error of numpy or zipfile
            raise InputError(f"{path} is not a log of crossings; delete it") from None

    def save(self, path: Path) -> None:
        """Whole or not at all."""
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **self._asdict())


def log_crossings(crossings: Crossings, controller: Controller) -> Log:
    """Let every robot finish its crossing."""
    rows = []
    steps = 0
    while crossings.running.any():
        twists = controller(crossings.rows)
        if steps % HELD_FOR == 0:
            progress = [each.progress for each in crossings.crossings.values()]
            choices = np.column_stack(controller.pilot.choices)
            rows.append((crossings.running.copy(), crossings.rows.copy(), choices, progress))
        crossings.step(twists, controller.pilot.choices.swing)
        steps += 1
    running, *columns = map(np.array, zip(*rows, strict=True))
    fields = [_with_only(term, crossings.course.field) for term in TERMS]
    return Log.joined(
        [
            _one_crossing(crossing, fields, *(each[running[:, index], index] for each in columns))
            for index, crossing in crossings.crossings.items()
        ]
    )


def _with_only(term: str, field: CostField) -> CostField:
    weights = HazardWeights.model_validate({term: 1.0}).as_parameters()
    return replace(field, parameters=np.array(field.packed.parameters._replace(**weights)))


def _one_crossing(
    crossing: Crossing, fields: list[CostField], rows: Array, choices: Array, progress: Array
) -> Log:
    failed = not crossing.arrived
    # A stall began when the robot last got anywhere.
    ended = crossing.time if crossing.fell or crossing.arrived else crossing.last_gain[1] + HORIZON
    left = ended - DECISION_PERIOD * np.arange(len(rows))
    span = round(HORIZON / DECISION_PERIOD)
    later = np.append(progress, np.full(span, np.nan))[span:]
    kept = left > 0
    legs = np.column_stack([field.hazards(crossing.path.poses) for field in fields])
    reached = int(np.searchsorted(crossing.path.times, crossing.progress))
    behind, ahead = _BLAMED
    return Log(
        rows[kept].astype(np.float32),
        choices[kept].astype(np.float32),
        failed & (left[kept] <= HORIZON),
        ((later - progress) / HORIZON)[kept],
        np.array([kept.sum()]),
        np.array([failed]),
        legs[: reached if failed else None].sum(axis=0)[None],
        legs[max(reached + behind, 0) : reached + ahead].mean(axis=0)[None],
    )
