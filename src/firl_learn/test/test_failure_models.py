"""The ensemble's chooser and the planner's hazard, on made-up logs whose truth is known."""

import numpy as np
import pytest

pytest.importorskip("torch")

from firl_core.swing import Swing
from firl_learn.failure.hazard_fit import fit_hazard
from firl_learn.failure.logs import TERMS, Log
from firl_learn.failure.training import export_chooser
from firl_policy.control.controller import Controller, load_policy
from firl_policy.control.observation import COLUMN, OBSERVATIONS

NONE = np.zeros(0)


def test_the_hazard_is_recovered_from_where_crossings_ended():
    random = np.random.default_rng(0)
    terms = np.eye(len(TERMS))[random.integers(2, size=6000)]
    metres = random.exponential(1 / (terms[:, :2] @ [0.02, 0.2]))
    log = Log(*[NONE] * 5, metres < 3, terms * np.minimum(metres, 3)[:, None], terms)
    weights = fit_hazard(log, log)
    per_metre = log.failed @ terms[:, :2] / log.exposure[:, :2].sum(axis=0)
    assert (weights.level, weights.edge) == pytest.approx(per_metre, rel=0.02)


def test_the_exported_chooser_slows_down_only_when_that_is_worth_its_price(tmp_path):
    random = np.random.default_rng(0)
    count = 20_000
    rows = np.zeros((count, len(OBSERVATIONS)), np.float32)
    narrow = rows[:, COLUMN["here_narrow"]] = random.integers(2, size=count)
    pace = random.uniform(0.25, 1, count)
    choices = np.column_stack([pace, random.random(count) < 0.2, random.choice(list(Swing), count)])
    failed = random.random(count) < 0.15 * narrow * pace**3
    progress = pace * (1 - 0.3 * choices[:, 1])
    log = Log(rows, choices, failed, progress, np.ones(count, int), failed, NONE, NONE)
    export_chooser(log, 0, "test", tmp_path / "policy.onnx")
    asked = np.zeros((3, len(OBSERVATIONS)))
    columns = [COLUMN[name] for name in ("here_narrow", "failure_price", "risk_alpha")]
    asked[:, columns] = [(1, 2, 1), (1, 300, 0.05), (0, 50, 0.3)]
    controller = Controller(load_policy(tmp_path / "policy.onnx"), 3)
    bold, cautious, on_open_ground = controller.decide(asked).pace
    assert bold > 0.99 and on_open_ground > 0.99 and cautious < 0.7
