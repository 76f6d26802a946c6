import numpy as np
import pytest

from firl_bench.world_model.view_trials import ViewTrial, attempt
from firl_pipeline.config import FirlConfig
from firl_tools.cli import main

TINY = ["walks=0", "encoder_steps=2", "supervised_steps=2", "geometric_steps=2", "batch=4"]


def test_the_benchmarks_odometry_really_slips():
    trial = ViewTrial.draw(1, 0)
    config = FirlConfig()
    view = trial.view(config)
    assert attempt(lambda: trial.after_slipping(config, view)).outcome == "reached"
    by_odometry = attempt(lambda: trial.after_slipping(config, np.array(view.pose)))
    assert by_odometry.outcome == "missed"
    assert by_odometry.error_m == pytest.approx(0.5, abs=0.1)


def test_the_comparison_prints_every_variant_and_trains_none_twice(tmp_path, capsys):
    settings = [word for pair in (*TINY, "walks=1") for word in ("--train", pair)]
    command = ["bench", "world-model", "--part", "geometries", "--seeds", "1", "--trials", "1"]
    assert main([*command, "--out", str(tmp_path), *settings]) == 0
    first = capsys.readouterr()
    assert first.out.count("| Euclidean, ") == 9
    assert "| hyperbolic, both, c held at 1 | 1.00 ± 0.00 |" in first.out
    assert main([*command, "--out", str(tmp_path), *settings]) == 0
    assert capsys.readouterr() == (first.out, "")
