"""What the report says about a live run."""

from pathlib import Path

from firl_core.outcome import explain
from firl_pipeline.report.page import Story
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.run.summary import Summary


def walk_story(summary: Summary, recording_problem: str) -> Story:
    """A simulated walk, judged on the robot's true pose."""
    predicted = summary.predicted_time_s
    facts = {
        "time": f"{summary.time_s:.1f} s",
        "predicted": "no plan" if predicted is None else f"{predicted:.1f} s",
        "from the goal": f"{summary.final_error_m:.2f} m",
        "energy": f"{summary.energy_j:,.0f} J",
        "controller": summary.controller,
    }
    if summary.failure_chance is not None:
        facts["predicted chance of failure"] = f"{summary.failure_chance:.1%}"
    if summary.drift_m:
        facts["odometry's drift"] = f"{summary.drift_m:.2f} m"
    if summary.least_gap_m is not None:
        facts["least gap to a mover"] = f"{summary.least_gap_m:.2f} m"
    only_struck = summary.struck and not (summary.fell or summary.collided or summary.reached)
    warnings = [recording_problem, "a mover walked into the robot" * only_struck]
    return Story(
        f"FiRL in the world {Path(summary.world).name}, seed {summary.seed}",
        summary.sentence(),
        "good" if summary.reached else "bad",
        facts,
        [text for text in warnings if text],
    )


def session_story(run_log: RunLog, title: str, recording_problem: str) -> Story:
    """Any number of goals, with the outcomes that the executive reported."""
    goals = run_log.goals
    warnings = [recording_problem] * bool(recording_problem)
    if not goals:
        return Story(title, "no goal was given", "plain", warnings=warnings)
    reached = sum(goal.outcome == "reached" for goal in goals)
    last = goals[-1]
    outcome = f"reached {reached} of {len(goals)} goal{'s' * (len(goals) > 1)}"
    if last.outcome != "reached":
        ending = explain(last.outcome or "still running", last.message)
        outcome += f" (the last: {ending})"
    return Story(title, outcome, "good" if last.outcome == "reached" else "bad", warnings=warnings)
