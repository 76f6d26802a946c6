import json
import sys

import pytest

from firl_tools.cli import main


def test_a_run_writes_its_folder_and_is_not_overwritten(tmp_path, capsys):
    command = ["sim", "--world", "flat", "--goal", "1", "-1e-3", "0", "--out", str(tmp_path)]
    assert main(command) == 0
    summary = (tmp_path / "summary.json").read_text()
    assert json.loads(summary)["reached"]
    assert main(command) == 2
    assert "holds a run" in capsys.readouterr().err
    assert (tmp_path / "summary.json").read_text() == summary


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--world", "nowhere"], "no such file"),
        (["--goal", "nan", "0", "0"], "finite"),
        (["--config", "missing.yaml"], "no such file"),
        (["--set", "risk_alhpa=1"], "did you mean 'risk_alpha'"),
        (["--set", f"policy.model={__file__}"], "not a valid ONNX file"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, capsys, arguments, cause):
    assert main(["sim", *arguments, "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "run").exists()


def test_a_missing_extra_is_named(monkeypatch, capsys):
    for name in [
        name for name in sys.modules if name.startswith(("firl_learn", "firl_tools.comm"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["train", "gait", "--help"]) == 2
    assert "[train]" in capsys.readouterr().err
