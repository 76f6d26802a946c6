"""What users stored with a released version still opens, whole.

Each folder of released/ was written by the commit that names it, and is never edited. The bags and
checkpoints are too large for the repository, and come from the shared data.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from firl_core.config import flatten
from firl_core.terrain_map import TerrainMap
from firl_pipeline.config import load_config
from firl_pipeline.run.summary import Summary
from firl_tools.cli import main

RELEASES = sorted(Path(__file__).with_name("released").iterdir())
SHORT_WALK = ("--world", "flat", "--goal", 0.7, 0, 0)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """A copy, so that a migration cannot change the original."""
    return shutil.copytree(request.param, tmp_path / request.param.name)


@pytest.fixture
def whole_release(release, shared, tmp_path):
    return shutil.copytree(
        shared / "released" / release.name, tmp_path / "whole", copy_function=shutil.copyfile
    )


@pytest.fixture
def firl(capsys):
    def run(*words):
        code = main(list(map(str, words)))
        output = capsys.readouterr()
        assert code == 0, output.out + output.err
        return output.out

    return run


def test_the_copies_are_what_was_released(release, whole_release):
    for path in release.rglob("*.*"):
        assert path.read_bytes() == (whole_release / path.relative_to(release)).read_bytes()


def test_an_envelope_plans_at_its_own_speed(release, firl):
    query = ("--start", 0, 0, 0, "--goal", 3, 0, 0, "--objective", "time", "--json")
    plan = json.loads(firl("plan", "--envelope", release / "envelope.yaml", *query))
    forward = yaml.safe_load((release / "envelope.yaml").read_text())["forward"]
    assert plan["time_s"] == pytest.approx(3 / forward, rel=0.05)


def test_a_map_keeps_its_heights_and_is_planned_on(release, firl):
    with np.load(release / "map.npz") as stored:
        heights = stored["height"]
    assert np.array_equal(TerrainMap.load(release / "map.npz").height, heights, equal_nan=True)
    query = ("--start", 2.1, 0.75, 0, "--goal", 4.3, 0.8, 0, "--json")
    plan = json.loads(firl("plan", "--map", release / "map.npz", *query))
    assert plan["path"][-1] == pytest.approx([4.3, 0.8, 0])


def test_a_map_is_a_world_to_walk_in(release, firl, tmp_path):
    query = ("--start", 2.1, 0.75, 0, "--goal", 4.3, 0.8, 0)
    firl("sim", "--world", release / "map.npz", *query, "--out", tmp_path / "walk")


def test_the_robot_returns_to_a_view_in_its_world(release, firl, tmp_path):
    view = ("--view", "dock", "--set", f"views.folder={release / 'views'}")
    world = ("--world", release / "world.yaml", "--start", 2, 0.5, 0.3)
    firl("sim", *world, *view, "--out", tmp_path / "walk")


def test_every_setting_keeps_its_value(release):
    written = flatten(yaml.safe_load((release / "run/config.yaml").read_text()))
    read = flatten(load_config(release / "run/config.yaml").model_dump(mode="json"))
    assert {name: read.get(name, "lost") for name in written} == written


def test_the_settings_walk_with_the_models_and_the_envelope(release, firl, tmp_path):
    files = {
        "policy.model": "policy.onnx",
        "sim.gait": "gait.onnx",
        "envelope.file": "envelope.yaml",
    }
    changes = [f"--set={key}={release / name}" for key, name in files.items()]
    config = ("--config", release / "run/config.yaml")
    firl("sim", *SHORT_WALK, *config, *changes, "--out", tmp_path / "walk")
    assert Summary.load(tmp_path / "walk").controller == "cvar"


def test_a_summary_keeps_its_figures(release):
    written = json.loads((release / "run/summary.json").read_text())
    read = Summary.load(release / "run").model_dump(mode="json")
    assert [name for name in written if read[name] != written[name]] in ([], ["version"])


def test_a_new_run_is_compared_with_an_old_one(release, firl, tmp_path):
    firl("sim", *SHORT_WALK, "--out", tmp_path / "walk")
    firl("replay", tmp_path / "walk", "--compare", release / "run", "--out", tmp_path / "again")


def test_a_run_is_replayed(whole_release, firl, tmp_path):
    run = whole_release / "run"
    firl("replay", run, "--compare", run, "--out", tmp_path / "again")
    summary = json.loads((tmp_path / "again/summary.json").read_text())
    assert summary["goals_planned"] == 1
    assert not summary["truncated"]


def test_a_trained_policy_is_scored(release, firl):
    pytest.importorskip("torch")
    assert "| hopper | 2 |" in firl("train", "evaluate", release / "hopper_run", "--episodes", 2)


def test_a_training_run_resumes_at_its_checkpoint(whole_release):
    pytest.importorskip("torch")
    from firl_learn.experiments.experiment import JOB_FILE, open_run
    from firl_learn.experiments.results import Job, read_record

    folder = whole_release / "hopper_run"
    job = read_record(Job, folder / JOB_FILE)
    assert open_run(job, folder, "cpu").log[-1]["steps"] >= job.steps
