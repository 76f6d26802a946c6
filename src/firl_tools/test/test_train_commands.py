import csv
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from firl_learn.experiments.experiment import make_job, resolve, run_job
from firl_learn.experiments.registry import METHODS
from firl_learn.experiments.results import Result, read_record
from firl_tools.cli import main

FIRL = [sys.executable, "-m", "firl_tools"]
PAIRS = ["task.copies=8", "task.deadline=0.2", "trainer.horizon=8", "trainer.rounds=1"]
TINY = ["--steps", "128", *(word for pair in PAIRS for word in ("--set", pair))]
SWEEP = ["train", "sweep", "--tasks", "hopper", "--seeds", "1", "--episodes", "2", *TINY]


def test_the_cost_falls_and_a_killed_run_resumes_bit_for_bit(tmp_path, capsys):
    settings = ["--set", "task.copies=32", "--set", "trainer.rounds=4"]
    command = ["train", "task", "hopper", "--steps", "32768", *settings, "--out"]
    whole = tmp_path / "whole"
    parts = tmp_path / "parts"
    assert main([*command, str(whole)]) == 0
    rows = list(csv.DictReader((whole / "progress.csv").read_text().splitlines()))
    assert float(rows[-1]["cost"]) < 0.7 * float(rows[0]["cost"])

    with subprocess.Popen([*FIRL, *command, parts]) as process:
        while process.poll() is None and not (parts / "progress.csv").exists():
            time.sleep(0.01)
        process.kill()
    assert not (parts / "hopper.onnx").exists()
    assert main([*command, str(parts)]) == 0
    for name in ("hopper.onnx", "progress.csv"):
        assert (parts / name).read_bytes() == (whole / name).read_bytes()
    logged = EventAccumulator(str(whole / "tensorboard")).Reload().Scalars("trainer/cost")
    assert [event.step for event in logged] == list(range(1024, 32769, 1024))

    capsys.readouterr()
    for slope in (0, 0.5):
        options = ["--episodes", "5", "--set", f"task.slope={slope}"]
        assert main(["train", "evaluate", str(whole), *options]) == 0
    level, steep = (row for row in capsys.readouterr().out.splitlines() if "| hopper | 5 |" in row)
    assert level != steep


def test_every_method_is_another_one():
    settings = {resolve(make_job("walker", method, None, 0, [])) for method in METHODS}
    assert len(settings) == len(METHODS)


def test_a_gymnasium_environment_trains_and_is_scored(tmp_path, capsys):
    options = ["--method", "cvar-ppo", *TINY, "--out", str(tmp_path)]
    assert main(["train", "task", "gym:Pendulum-v1", *options]) == 0
    assert main(["train", "evaluate", str(tmp_path), "--episodes", "2"]) == 0
    assert "| Pendulum-v1 | 2 | 100.0 | 0.0 | none |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("task hoper", "choose from: hopper"),
        ("task hopper --method follower", "no method 'follower' for this task"),
        ("task spot --method follower", "is not trained"),
        ("task hopper --steps 0", "steps: Input should be greater"),
        ("task hopper --set task.slop=1", "did you mean 'slope'"),
        ("task hopper --set trainer.epochs=0", "trainer.epochs"),
        ("task hopper --device abacus", "device 'abacus' cannot be used"),
        ("task gym:Nothing-v0", "environment 'Nothing-v0'"),
        ("task gym:no_such_module:Thing-v0", "no_such_module"),
        ("task gym:CartPole-v1", "must be a bounded Box"),
        ("sweep --tasks hopper --methods ppo firl:task.risk_alpha=2", "task.risk_alpha"),
        ("sweep --episodes 0", "--episodes"),
        ("sweep --workers 0", "--workers"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, capsys, words, message):
    assert main(["train", *words.split(), "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_a_sweep_keeps_a_divergence_and_runs_only_what_is_left(tmp_path, capsys):
    command = [*SWEEP, "--workers", "1", "--out", str(tmp_path)]
    results = tmp_path / "results"
    assert main([*command, "--methods", "ppo", "firl:trainer.learning_rate=1.0e+30"]) == 1
    assert "diverged" in capsys.readouterr().out
    kept = json.loads((results / "hopper-ppo-1000.json").read_text())
    assert (kept["version"], kept["diverged"], len(kept["scores"])) == (2, None, 9)
    assert main([*command, "--methods", "ppo"]) == 0
    assert "0 of 1 runs are left" in capsys.readouterr().out
    assert main([*command, "--methods", "ppo", "--episodes", "3"]) == 2
    assert main([*command, "--methods", "riemannian", "--steps", "64"]) == 2
    assert main(["bench", "methods", str(results)]) == 0
    report = capsys.readouterr().out
    assert report.startswith("2 of 2 runs have finished")
    assert "scored at its last good checkpoint" in report


def test_a_sweep_on_ray_gives_the_local_result(tmp_path):
    pytest.importorskip("ray", reason="the `ray` extra is not installed")
    # The cluster has a network of its own, with loopback alone, and ends with its shell.
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    if not shutil.which("ip") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("a network namespace cannot be set up here")
    script = (
        'ip link set lo up && "$RAY" start --head --node-ip-address 127.0.0.1 --port 6390 '
        "--include-dashboard false --disable-usage-stats --num-cpus 1 "
        '--object-store-memory 100000000 --temp-dir "$SCRATCH" && "$@" --ray 127.0.0.1:6390'
    )
    command = [*FIRL, *SWEEP, "--methods", "firl", "--out", tmp_path]
    with tempfile.TemporaryDirectory() as scratch:  # short enough for a socket's name
        names = {"RAY": str(Path(sys.executable).with_name("ray")), "SCRATCH": scratch}
        names |= {"RAY_USAGE_STATS_ENABLED": "0", "HOME": scratch}
        names |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        shell = [*apart, "sh", "-c", script, "sh", *command]
        subprocess.run(shell, env=os.environ | names, check=True, timeout=600)
    local = run_job(make_job("hopper", "firl", 128, 1000, PAIRS), tmp_path / "local", "cpu", 2)
    assert read_record(Result, tmp_path / "results" / "hopper-firl-1000.json") == local
