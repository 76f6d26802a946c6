import math

import pytest

from firl_learn.experiments.method_scores import mean_of, ratio_of
from firl_learn.experiments.results import (
    PLAN_FILE,
    Job,
    Plan,
    Result,
    Score,
    result_path,
    write_record,
)
from firl_tools.cli import main


def test_intervals_by_hand():
    estimate = mean_of({0: 1.0, 1: 2.0, 2: 3.0})
    assert (estimate.mean, estimate.margin) == pytest.approx((2, 4.303 / math.sqrt(3)), rel=1e-3)
    assert math.isnan(mean_of({0: 1.0}).margin)
    ratio = ratio_of({0: 1.0, 1: 3.0, 7: 99.0}, {0: 4.0, 1: 4.0})
    assert (ratio.mean, ratio.margin) == pytest.approx((0.5, 12.706 / 4), rel=1e-3)
    assert math.isnan(ratio_of({0: 1.0}, {0: 0.0}).mean)


def write_result(folder, job, version=2):
    energy = {"hopper": 100, "walker": 400, "spot": 300}[job.task] * (
        1 if job.method == "ppo" else 0.5
    )
    measures = {"ground": job.task, "episodes": 100, "falls": 0.1, "energy": energy, "time": None}
    measures |= {"cost": 9, "tail": 20, "tail_without_falls": 10}
    scores = (
        Score(varied="nominal", value=None, success=0.8 + job.seed / 100, **measures),
        Score(varied="slope", value=math.radians(4), success=0.9, **measures),
    )
    settings = {"task.body": job.task, "task.slope": math.radians(12)}
    result = Result(version=version, job=job, settings=settings, scores=scores)
    write_record(result_path(folder, job), result)


def test_a_partial_sweep_is_shown_as_such(tmp_path, capsys):
    jobs = [
        Job(task=task, method=method, steps=1, seed=seed)
        for seed in (0, 1)
        for task in ("hopper", "walker", "spot")
        for method in ("ppo", "firl")
    ]
    write_record(tmp_path / PLAN_FILE, Plan(jobs=jobs))
    for job in jobs[:4] + jobs[6:9]:
        write_result(tmp_path, job)
    assert main(["bench", "methods", str(tmp_path), "--plots", str(tmp_path)]) == 0
    report = capsys.readouterr().out
    assert report.startswith("Partial sweep: 7 of 12 runs")
    for line in (
        "No result yet for: spot.",
        "| firl | 1 | 80.0 | 10.0 | 0.50 | 1.00 |",
        "| ppo | 2 of 2 | 80.5 ± 6.4 | 10.0 ± 0.0 | 100 ± 0 | none |",
        "| firl | 1 of 2 | 80.0 | 10.0 | 200 | none | 20.0 | 10.0 | 1.00 | 0.50 | 1.00 |",
        "| Slope, ° | 4 | 12 |",
        "| Success, %: firl | 90.0 | 80.0 |",
    ):
        assert line in report
    assert all((tmp_path / name).stat().st_size for name in ("scores.png", "curves.png"))


@pytest.mark.parametrize(
    ("task", "version", "shown"), [("spot", 1, False), ("spot", 2, True), ("hopper", 1, True)]
)
def test_falls_that_left_out_strays_are_not_shown(tmp_path, capsys, task, version, shown):
    job = Job(task=task, method="ppo", steps=1, seed=0)
    write_record(tmp_path / PLAN_FILE, Plan(jobs=[job]))
    write_result(tmp_path, job, version)
    assert main(["bench", "methods", str(tmp_path)]) == 0
    report = capsys.readouterr().out
    assert f"| ppo | 1 of 1 | 80.0 | {'10.0' if shown else 'none'} |" in report
    assert ("did not count strays" in report) != shown


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "no such file"), ("[1", "not a JSON object"), ('{"version": 2}', "format version 2")],
)
def test_a_folder_that_is_no_sweep_gets_one_line(tmp_path, capsys, text, message):
    if text:
        (tmp_path / PLAN_FILE).write_text(text)
    assert main(["bench", "methods", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


def test_tails_are_compared_above_the_undisturbed_cost_and_with_the_best_penalty(tmp_path, capsys):
    tails = {"ppo": 30, "ppo:task.penalty_scale=3": 20, "firl": 15}
    jobs = [Job(task="hopper", method=method, steps=1, seed=0) for method in tails]
    write_record(tmp_path / PLAN_FILE, Plan(jobs=jobs))
    for job, calm in zip(jobs, (12, 10, 11)):
        same = dict.fromkeys(("success", "falls", "energy", "time", "tail_without_falls"), 1)
        same |= {"ground": "hopper", "episodes": 100, "tail": tails[job.method]}
        scores = [
            Score(varied="nominal", value=None, cost=14, **same),
            Score(varied="shove", value=0, cost=calm, **same),
        ]
        result = Result(job=job, settings={"task.shove": 0.5}, scores=scores)
        write_record(result_path(tmp_path, job), result)
    assert main(["bench", "methods", str(tmp_path)]) == 0
    assert "| hopper | 10.0 | firl | 0.25 | 0.50 | 0.50 | ppo:task" in capsys.readouterr().out
