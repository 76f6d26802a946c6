import json
import signal
import sys
import time

import numba
import pytest

from firl_bringup.profiles.spot import spot_config
from firl_pipeline.config import save_config
from firl_pipeline.run.summary import Summary
from firl_pipeline.stack import Stack
from firl_sim.simulator import Simulator
from firl_tools.cli import main


def test_a_run_writes_its_folder_and_is_not_overwritten(tmp_path, capsys):
    command = ["sim", "--world", "flat", "--goal", "1", "-1e-3", "0", "--out", str(tmp_path)]
    assert main(command) == 0
    summary = (tmp_path / "summary.json").read_text()
    assert json.loads(summary)["reached"]
    assert main(command) == 2
    assert "holds a run" in capsys.readouterr().err
    assert (tmp_path / "summary.json").read_text() == summary


def walk(folder, *options):
    status = main(["sim", "--world", "flat", "--out", str(folder), *options])
    assert (folder / "trace.csv").is_file()
    summary = Summary.load(folder)
    assert summary.outcome in (folder / "report.html").read_text()
    return status, summary


def after(monkeypatch, kind, method, action):
    original = getattr(kind, method)

    def patched(self, *arguments):
        original(self, *arguments)
        action(self)

    monkeypatch.setattr(kind, method, patched)


def test_an_arrival_after_a_collision_is_a_failure(tmp_path, monkeypatch, capsys):
    after(monkeypatch, Simulator, "step", lambda simulator: setattr(simulator, "collided", True))
    status, summary = walk(tmp_path, "--goal", "0.5", "0", "0")
    assert (status, summary.reached, summary.outcome) == (1, False, "collided")
    assert summary.final_pose == pytest.approx((0.5, 0, 0, 0), abs=0.15)
    assert "touched an obstacle" in capsys.readouterr().out
    report = (tmp_path / "report.html").read_text()
    assert "What happened</th><td>the robot touched" in report and "The true world" in report


def test_a_real_spots_saved_settings_walk_in_simulation(tmp_path):
    save_config(spot_config("sdk", {"hostname": "127.0.0.1"}, None, []), tmp_path / "spot.yaml")
    options = ["--config", str(tmp_path / "spot.yaml"), "--goal", "0.8", "0", "0"]
    assert walk(tmp_path / "run", *options)[0] == 0


def test_the_time_limit_ends_the_walk(tmp_path):
    status, summary = walk(tmp_path, "--time-limit", "0.5")
    assert (status, summary.outcome, summary.time_s) == (1, "timeout", 0.5)
    assert "cancelled" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("kind", "method", "compiling"),
    [(Stack, "__init__", True), (Simulator, "step", True), (Simulator, "step", False)],
)
def test_ctrl_c_leaves_the_summary_the_trace_and_the_report(
    tmp_path, monkeypatch, capsys, kind, method, compiling
):
    def press(_):
        signal.raise_signal(signal.SIGINT)
        if compiling:
            numba.njit(lambda: 0)()
            pytest.fail("the compiler was not interrupted")

    after(monkeypatch, kind, method, press)
    status, summary = walk(tmp_path)
    assert (status, summary.outcome) == (130, "interrupted")
    assert capsys.readouterr().err == "firl: interrupted\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--world", "nowhere"], "no such file"),
        (["--goal", "nan", "0", "0"], "finite"),
        (["--time-limit", "0"], "positive number"),
        (["--time-limit", "nan"], "positive number"),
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


def test_an_interrupt_that_strikes_a_destructor_still_ends_the_command(monkeypatch, capsys):
    class Struck:
        def __del__(self):
            raise KeyboardInterrupt

    def run(_):
        Struck()
        time.sleep(60)

    monkeypatch.setattr("firl_tools.commands.plan.run", run)
    assert main(["plan", "--start", "0", "0", "0", "--goal", "1", "0", "0"]) == 130
    assert capsys.readouterr().err == "firl: interrupted\n"


def test_a_missing_extra_is_named(monkeypatch, capsys):
    for name in [
        name for name in sys.modules if name.startswith(("firl_learn", "firl_tools.comm"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["train", "gait", "--help"]) == 2
    assert "[train]" in capsys.readouterr().err
