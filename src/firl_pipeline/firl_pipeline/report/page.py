"""The report's page. Every text goes through `escape`, so a name from a bag stays text."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Literal

import numpy as np

from firl_core.config import flatten
from firl_core.io.files import atomic_write
from firl_core.outcome import Outcome, explain
from firl_pipeline.config import FirlConfig, load_config
from firl_pipeline.report import causes, figures, ground_figures
from firl_pipeline.run.run_log import RunLog
from firl_pipeline.run.stop import LoggedGoal
from firl_pipeline.run.trace import Trace
from firl_planner.envelope.identify.fit import EnvelopeFit

MEASURES = {
    "duration_s": "duration (s)",
    "distance_m": "distance driven (m)",
    "cost_s": "Finsler cost of the way driven (s)",
    "mean_risk": "mean risk",
    "tail_risk": "tail risk (CVaR)",
    "command_difference_rms": "FiRL's commands less the recorded, RMS",
    "command_difference_max": "FiRL's commands less the recorded, largest",
}
_ARRIVED = 0.3  # m from a goal
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class OtherRun:
    """An earlier run or replay to compare with."""

    folder: Path
    config: FirlConfig
    trace: Trace

    @classmethod
    def load(cls, folder: Path) -> "OtherRun":
        """Raises InputError for a folder that holds none."""
        trace = Trace.load(folder)
        return cls(folder, load_config(folder / "config.yaml"), trace)


@dataclass(frozen=True)
class Story:
    """What the report says in words. `facts` stand beside the outcome, `inputs` at the end."""

    title: str
    outcome: str
    tone: Literal["good", "bad", "plain"]
    facts: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    fitted: EnvelopeFit | None = None


def write_report(
    folder: Path, story: Story, run_log: RunLog, config: FirlConfig, other: OtherRun | None = None
) -> None:
    """Write report.html, and the trace.csv that it is drawn from."""
    trace = run_log.rows.trace()
    beside = other.trace if other else None
    trace.save(folder)
    envelopes = {"limits": ("the operator's limits", config.guard.limits(config.robot))}
    if run_log.envelope is not None and story.fitted is None:
        envelopes["sent"] = "FiRL's estimate at the end", run_log.envelope
    if story.fitted is not None:
        bound = " (in part a lower bound)" * bool(story.fitted.lower_bounds)
        envelopes["own"] = f"fitted to the steady walking{bound}", story.fitted.envelope
    sections = {
        "Why it stopped": _stop(story, run_log, trace, config),
        "Mission": _mission(run_log),
        "Figures": _table(*comparison(trace, config, other)),
        "Left out": _table(["what", "why"], story.left_out.items()) * bool(story.left_out),
        "Terrain and paths": figures.ground_figure(run_log, trace, beside),
        "Rules": ground_figures.storeys_figure(run_log.atlas(), trace, config.robot),
        "Speed, cost, risk and posture": figures.time_figure(run_log, trace, beside),
        "Envelope": figures.envelope_figure(envelopes, trace),
        "Guard": _events(run_log) * ("guard" not in story.left_out),
        "Goals": _goals(run_log, trace),
        "Read from the bag": _table(["role", "picked"], story.inputs.items()) * bool(story.inputs),
        "Settings": _settings(config, other),
    }
    body = "".join(
        f"<section><h2>{k}</h2>{html}</section>\n" for k, html in sections.items() if html
    )
    with atomic_write(folder / "report.html") as scratch:
        scratch.write_text(_page(story, body), encoding="utf-8", errors="replace")


def comparison(
    trace: Trace, config: FirlConfig, other: OtherRun | None
) -> tuple[list[str], list[list[str]]]:
    """A table's head and rows: the measures that are known. Both tails have this run's mass."""
    runs = [each.measures(config.risk_alpha) for each in (trace, other and other.trace) if each]
    rows = [
        [label, *("" if run[name] is None else _number(run[name]) for run in runs)]
        for name, label in MEASURES.items()
        if any(run[name] is not None for run in runs)
    ]
    return ["", "this run", *([str(other.folder)] if other else [])], rows


def _page(story: Story, body: str) -> str:
    style, script = ((_HERE / name).read_text("utf-8") for name in ("style.css", "cursor.js"))
    style += ground_figures.RULE_STYLES
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    rules = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    rules += f"; script-src 'sha256-{digest}'"
    facts = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in story.facts.items())
    warnings = (f'<p class="warning">{escape(_sentence(text))}</p>' for text in story.warnings)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{rules}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(story.title)}</title><style>{style}</style></head><body>
<header class="{story.tone}"><h1>{escape(_sentence(story.outcome))}</h1>
<p>{escape(story.title)}</p><dl>{"".join(facts)}</dl></header>
{"".join(warnings)}
{body}<script>{script}</script></body></html>
"""


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _number(value: float | None) -> str:
    if value is None or not np.isfinite(value):
        return ""
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3g}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return f'<div class="rows"><table><thead>{row(head, "th")}</thead>{body}</table></div>'


def _stop(story: Story, run_log: RunLog, trace: Trace, config: FirlConfig) -> str:
    stop = run_log.stop
    if stop is None or (stop.outcome == Outcome.CANCELLED and story.tone != "bad"):
        return ""
    answers = causes.account(stop, run_log, trace, config.robot).items()
    rows = "".join(f"<tr><th>{escape(k)}</th><td>{escape(v)}</td></tr>" for k, v in answers)
    figure = ground_figures.stop_figure(stop, run_log.true_ground, trace, config.robot)
    return f'<table class="account">{rows}</table>{figure}'


def _events(run_log: RunLog) -> str:
    if not run_log.events:
        return "<p>The guard neither slowed nor stopped a command.</p>"
    rows = [
        [
            *(str(number), f"{event.start:.1f}", f"{event.end - event.start:.1f}"),
            *(_place(event.place), event.subject, event.mode, event.reason),
        ]
        for number, event in enumerate(run_log.events, 1)
    ]
    head = ["#", "at (s)", "for (s)", "x, y (m)", "commands", "guard", "reason"]
    more = run_log.event_counts.total() - len(rows)
    return _table(head, rows) + f"<p>And {more} more.</p>" * (more > 0)


def _mission(run_log: RunLog) -> str:
    rows = [
        [
            *(str(step.loop), str(step.step or "home"), step.label, str(step.attempt)),
            *(f"{max(step.ended - step.duration, 0):.1f}", f"{step.duration:.1f}"),
            (step.message or "done")
            if step.outcome is Outcome.REACHED
            else explain(step.outcome, step.message),
        ]
        for step in run_log.steps
    ]
    return _table(["loop", "step", "", "try", "at (s)", "for (s)", "outcome"], rows) * bool(rows)


def _goals(run_log: RunLog, trace: Trace) -> str:
    rows = [
        [
            *(str(number), f"{goal.start:.1f}", _place(goal.pose)),
            _number(goal.plan.times[-1]) if goal.plan else "no plan",
            *map(_number, (goal.plan_cost, *_driven_to(goal, trace))),
            explain(goal.outcome or "still running", goal.message),
        ]
        for number, goal in enumerate(run_log.goals, 1)
    ]
    head = ["#", "at (s)", "x, y, yaw", "plan: time", "plan: cost", "driven: time", "driven: cost"]
    return _table([*head, "outcome"], rows) * bool(rows)


def _driven_to(goal: LoggedGoal, trace: Trace) -> tuple[float | None, float | None]:
    """The time and the cost until the robot passed closest to the goal, if it came near."""
    first = int(np.searchsorted(trace["t"], goal.start))
    apart = np.hypot(*(trace["x", "y"][first:] - goal.pose[:2]).T)
    near = np.flatnonzero(apart < _ARRIVED)
    if not len(near):
        return None, None
    visit = near[near - near[0] == np.arange(len(near))]
    last = first + visit[np.argmax(apart[visit] < apart[visit].min() + 0.03)]
    cost = trace.accumulated("cost_rate")
    return trace["t"][last] - goal.start, cost[last] - cost[first]


def _place(values: np.ndarray) -> str:
    return ", ".join(f"{value:.2f}" for value in values if np.isfinite(value))


def _settings(config: FirlConfig, other: OtherRun | None) -> str:
    ours, theirs = (
        flatten(each.model_dump(mode="json"))
        for each in (config, other.config if other else FirlConfig())
    )
    changed = [key for key in ours if ours[key] != theirs[key]]
    rows = [[key, json.dumps(ours[key]), json.dumps(theirs[key])] for key in changed]
    name = str(other.folder) if other else "default"
    same = "the other run's" if other else "the defaults"
    return _table(["", "this run", name], rows) if rows else f"<p>The same as {same}.</p>"
