"""What a replay has found, what it had to leave out, and its folder."""

from pathlib import Path

import numpy as np

from firl_core.config import Config
from firl_core.io.envelope_file import write_envelope
from firl_core.io.files import atomic_write
from firl_core.terrain_map import RESOLUTION_RANGE
from firl_geometry.errors import InputError
from firl_pipeline.replay.replay import Replay
from firl_pipeline.report.page import OtherRun, Story, write_report
from firl_planner.envelope.identify.fit import EnvelopeFit, fit_envelope
from firl_terrain.mapping.surface import build_terrain_map

REPLAY_VERSION = 1
SAME_COMMANDS = 1e-5  # m/s and rad/s
_TWISTS = {
    "body": "in the body's frame",
    "world": "in the world's frame",
    "pose": "from successive poses",
}


class ReplaySummary(Config):
    """summary.json of a replay. A figure that the bag does not allow is None."""

    version: int = REPLAY_VERSION
    bag: str
    outcome: str
    truncated: bool
    picked: dict[str, str]
    left_out: dict[str, str]
    warnings: list[str]
    duration_s: float
    distance_m: float
    cost_s: float | None
    mean_risk: float | None
    tail_risk: float | None
    command_difference_rms: float | None
    command_difference_max: float | None
    guard_stops: int | None  # of the recorded commands
    goals: int
    goals_planned: int
    clouds: int
    envelope: dict[str, float] | None
    real_time_factor: float


def conclude(replay: Replay, seconds: float) -> tuple[ReplaySummary, EnvelopeFit | None]:
    """Sum up a replay that has run, and took this long."""
    run_log = replay.run_log
    source = replay.source
    trace = run_log.rows.trace()
    left_out = _left_out(replay)
    measures = trace.measures(source.config.risk_alpha)
    fit = None
    try:
        fit = fit_envelope(trace.log())
    except InputError as error:
        left_out["envelope"] = str(error)
    stops = None if "guard" in left_out else run_log.event_counts["recorded", "stopped"]
    summary = {
        "bag": str(source.bag.path),
        "outcome": _outcome(measures, stops),
        "truncated": source.bag.truncated,
        "picked": picked(replay) | {"twist": _TWISTS[replay.feed.twist]},
        "left_out": left_out,
        "warnings": _warnings(replay, measures["duration_s"] or 0.0),
        "guard_stops": stops,
        "goals": len(run_log.goals),
        "goals_planned": sum(goal.plan is not None for goal in run_log.goals),
        "clouds": replay.counts["fused"],
        "envelope": fit.envelope.intercepts._asdict() if fit else None,
        "real_time_factor": (measures["duration_s"] or 0.0) / seconds,
    }
    return ReplaySummary.model_validate(summary | measures), fit


def picked(replay: Replay) -> dict[str, str]:
    """Topics, frames, and where goals and settings come from."""
    source = replay.source
    found = source.selection.describe()
    if replay.infers_goals:
        found["goals"] = "poses that the robot reached later"
    if replay.goal is not None:
        found["goals"] = "--goal"
    return found | ({"settings": "as recorded in the bag"} if source.recorded else {})


def save_findings(
    folder: Path,
    replay: Replay,
    summary: ReplaySummary,
    fit: EnvelopeFit | None,
    other: OtherRun | None,
) -> None:
    """Write summary.json, report.html and trace.csv; and map.npz and envelope.yaml if known."""
    config = replay.source.config
    stitched_map = replay.run_log.stitched_map()
    with atomic_write(folder / "summary.json") as scratch:
        scratch.write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
    write_report(folder, _story(summary, fit), replay.run_log, config, other)
    if fit is not None:
        write_envelope(folder / "envelope.yaml", fit.envelope, fit.lower_bounds)
    if np.isfinite(stitched_map.height).any() and stitched_map.resolution <= RESOLUTION_RANGE[1]:
        terrain = build_terrain_map(
            0.0, stitched_map.resolution, stitched_map.origin, config.robot, stitched_map.height
        )
        terrain.save(folder / "map.npz")


def _left_out(replay: Replay) -> dict[str, str]:
    selection = replay.source.selection
    reasons = {}
    if not replay.counts["fused"]:
        reasons["map"] = "no clouds or depth images were " + (
            "usable" if selection.sensors else "picked"
        )
        reasons |= dict.fromkeys(("cost and risk", "plan", "commands", "guard"), "there is no map")
    elif not replay.run_log.goals:
        why = "the robot hardly moves" if replay.infers_goals else "no goal could be used"
        reasons |= dict.fromkeys(("plan", "commands"), f"{why}; give --goal X Y YAW")
    if not selection.commands:
        reasons["commands"] = "the bag has no Twist or TwistStamped to compare with"
    return reasons


def _warnings(replay: Replay, played: float) -> list[str]:
    counts = replay.counts
    problems = dict(replay.problems)
    if counts["dropped"]:
        total = counts["dropped"] + counts["fused"]
        problems["cloud"] = (
            f"{counts['dropped']} of {total} clouds were not used; last, " + (problems["cloud"])
        )
    if counts["jumps"]:
        problems["time"] = f"jumps in time: {counts['jumps']}; the map starts anew at each"
    if (recorded := replay.source.bag.duration_ns / 1e9) > 100 * played + 1:
        problems["stamps"] = f"the poses' stamps hardly advance in {recorded:.0f} s of recording"
    if counts["invalid"]:
        problems["odometry"] = f"{counts['invalid']} odometry messages are not finite or valid"
    return [*replay.source.bag.damage, *problems.values()]


def _outcome(measures: dict[str, float | None], stops: int | None) -> str:
    parts = [f"replayed {measures['duration_s']:.1f} s and {measures['distance_m']:.1f} m"]
    if stops is not None:
        times = "once" if stops == 1 else f"{stops} times"
        parts.append(
            f"the guard would have stopped the robot {times}" if stops else "no guard stop"
        )
    if (largest := measures["command_difference_max"]) is not None:
        apart = f"differ from the recorded ones by {measures['command_difference_rms']:.2g} RMS"
        parts.append(f"FiRL's commands {apart if largest > SAME_COMMANDS else 'are the same'}")
    return "; ".join(parts)


def _story(summary: ReplaySummary, fit: EnvelopeFit | None) -> Story:
    facts = {"clouds": f"{summary.clouds:,}"}
    if summary.goals:
        facts["goals with a plan"] = f"{summary.goals_planned} of {summary.goals}"
    if fit is not None:
        for name, speed in fit.envelope.intercepts._asdict().items():
            unit = "rad/s" if name == "yaw" else "m/s"
            facts[name] = f"{'≥ ' * (name in fit.lower_bounds)}{speed:.2f} {unit}"
    return Story(
        f"FiRL replay of {summary.bag}",
        summary.outcome,
        "bad" if summary.guard_stops else "plain",
        facts,
        summary.warnings,
        summary.left_out,
        summary.picked,
        fit,
    )
