import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
# What the numbers that each prints must show.
CLAIMS = {
    "arm": lambda actual, predicted, _, most: abs(actual / predicted - 1) < 0.03 and most < 0.525,
    "boat": lambda down, up: down < 8 < up,
    "mobile_manipulator": lambda together, in_turn: together < in_turn,
    "own_envelope": lambda *numbers: numbers[-1] <= numbers[-2] < 1.1 * numbers[-1],
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs_and_draws(script, tmp_path, monkeypatch, capsys):
    if "firl_learn" in script.read_text("utf-8"):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    runpy.run_path(str(script))
    plt.close("all")
    assert CLAIMS[script.stem](*map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out)))
    assert plt.imread(f"{script.stem}.png").std() > 0.05
