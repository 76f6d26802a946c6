"""A long run of `firl bench faults` is taken up where it ended."""

import os
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from firl_bench.spot import faults
from firl_bench.spot.fault_log import FaultCase, FaultLog, FaultTrial
from firl_geometry.errors import InputError
from firl_tools.cli import main


def test_logged_trials_are_not_run_again_and_their_failures_count(tmp_path, capsys):
    pytest.importorskip("rclpy")
    pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
    log = FaultLog(tmp_path / "log.jsonl")
    for repeat, trial in enumerate([FaultTrial((), 0.7, 0.1), FaultTrial(("late",), 0.5, 0.9, 1)]):
        log.add(FaultCase("sdk", "guard killed", repeat, 0, ()), trial)
    log.add(FaultCase("sdk", "guard killed", 2, 0, ()), FaultTrial(("never set off",)))
    command = ["bench", "faults", "--drivers", "sdk", "--only", "guard killed"]
    assert main([*command, "--repeats", "3", "--log", str(tmp_path / "log.jsonl")]) == 1
    row = "| sdk | guard killed | 1 of 3, 1 late, 1 never set off | 0.50 | 0.90 | 1 |"
    assert capsys.readouterr().out.splitlines()[-1] == row


def test_another_file_is_refused_and_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine\n")
    with pytest.raises(InputError, match="not a log of this benchmark"):
        FaultLog(path)
    assert path.read_text() == "mine\n"


def test_a_kind_that_cannot_run_here_is_reported_as_skipped(monkeypatch, capsys):
    pytest.importorskip("rclpy")
    pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
    monkeypatch.setenv("PATH", "")
    assert main(["bench", "faults", "--drivers", "sdk", "--only", "ros2 launch killed"]) == 0
    assert "| ros2 launch killed | skipped: ros2 is not on PATH |" in capsys.readouterr().out


def test_each_driver_is_tried_in_its_own_ros_domain(monkeypatch):
    pytest.importorskip("rclpy")
    pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
    from firl_bench.spot import fault_trial
    from firl_bench.spot.mock_harness import BENCH_DOMAINS

    domains = {}

    def start_rig(stack, case, fault):
        stack.enter_context(patch.dict(os.environ))  # a rig puts the environment back as it ends
        return SimpleNamespace(driver=case.driver, own_clock=False, launcher=fault.launcher)

    def run_trial(rig, *_):
        domains[rig.driver] = os.environ["ROS_DOMAIN_ID"]
        return FaultTrial(())

    monkeypatch.setenv("ROS_DOMAIN_ID", "0")
    monkeypatch.setattr(faults, "_start_rig", start_rig)
    monkeypatch.setattr(fault_trial, "run_trial", run_trial)
    assert main(["bench", "faults", "--only", "guard killed", "--repeats", "1"]) == 0
    assert domains == BENCH_DOMAINS
