"""The H1-2's four goals of Finsler Flow Matching, under each geometry."""

import json
import math
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import yaml

from firl_bench.robots.walks import config_for, walk
from firl_bench.trial_log import Result, TrialLog
from firl_geometry.envelope import GEOMETRIES
from firl_pipeline.config import FirlConfig
from firl_pipeline.robots.description import read_description
from firl_sim.survey.settings import survey, write_description
from firl_sim.worlds.world import World
from firl_tools.options.seeds import mean_and_spread
from firl_tools.tables import markdown

# Each with the paper's Finsler and symmetric times, s.
GOALS = {
    "2.5 m behind": ((-2.5, 0, 0), 5.24, 5.28),
    "2.5 m behind, reversed": ((-2.5, 0, math.pi), 4.76, 6.70),
    "2 m to the left": ((0, 2, 0), 3.98, 5.20),
    "2.5 m ahead": ((2.5, 0, 0), 2.98, 3.84),
}
# The sweep lowers these as far as it must to keep the robot up.
UNCLIPPED = {"forward": 1.8, "backward": 1.8, "lateral": 1.0, "yaw": 1.5}
_DIRECTIONS = 60
_GOOD_PREDICTION = 0.1


def clipped(log: TrialLog, seeds: Sequence[int], settings: list[str]) -> str:
    """The built-in robot, whose commands are clipped as the paper's are."""
    return _table(log, seeds, settings, "h1_2")


def unclipped(log: TrialLog, seeds: Sequence[int], settings: list[str]) -> str:
    """The same robot, measured anew with wide commands."""
    description = read_description("h1_2")
    description.simulated["gait"]["commands"] = UNCLIPPED
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "unclipped.yaml")
        path.write_text(yaml.safe_dump(description.simulated), encoding="utf-8")
        sim = config_for("h1_2", settings).sim.model_copy(update={"robot": str(path)})
        measured = survey(sim, _DIRECTIONS, 0, box=True)
        write_description(path, description, measured)
        speeds = json.dumps(measured.settings["envelope.speeds"])
        return f"It makes {speeds}.\n\n{_table(log, seeds, settings, str(path))}"


def config_under(robot: str, geometry: str, settings: list[str]) -> FirlConfig:
    """As in the paper, only time counts."""
    return config_for(robot, [f"geometry={geometry}", "planner.objective=time", *settings])


def _table(log: TrialLog, seeds: Sequence[int], settings: list[str], robot: str) -> str:
    rows = []
    for name, (goal, *paper) in GOALS.items():
        cells = []
        for geometry in GEOMETRIES:
            case = " ".join([Path(robot).stem, name, geometry, *settings])
            cells.append(
                _cell(
                    log.run(
                        case,
                        seeds,
                        partial(walk, config_under(robot, geometry, settings), World(goal=goal)),
                    )
                )
            )
        rows.append([name, *cells, "{:.2f}, {:.2f}".format(*paper)])
    legend = (
        "Seconds to stand at the goal "
        "(to first come within 0.15 m and 10°; predictions within 10%; the worst)"
    )
    return f"{legend}\n\n" + markdown(["Goal", *GEOMETRIES, "The paper's first two"], rows)


def _cell(results: list[Result]) -> str:
    arrived = [result for result in results if result["outcome"] == "reached"]
    failed = f", {len(results) - len(arrived)} failed" if len(arrived) < len(results) else ""
    if not arrived:
        return failed.removeprefix(", ")
    errors = [result["predicted_time_s"] / result["time_s"] - 1 for result in arrived]
    good = sum(abs(error) <= _GOOD_PREDICTION for error in errors)
    entered = sum(result["entered_s"] or result["time_s"] for result in arrived) / len(arrived)
    times = mean_and_spread([result["time_s"] for result in arrived], 2)
    return f"{times} ({entered:.2f}; {good}; {max(errors, key=abs):+.0%}){failed}"
