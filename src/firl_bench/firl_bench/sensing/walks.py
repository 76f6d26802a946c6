"""One walk of the whole stack as a line of a log, and many as cells of a table."""

from collections import Counter

import numpy as np

from firl_bench.trial_log import Result
from firl_sim.sim_run import SimRun
from firl_tools.options.seeds import mean_and_spread

TIME_LIMIT = 120.0  # s for each way


def walk(run: SimRun, and_back: bool = False) -> Result:
    """To the goal, and if asked back to where it began, both in the odometry frame."""
    simulator = run.simulator
    start = np.array(simulator.world.start)
    summary = run.run(time_limit=TIME_LIMIT)
    seconds = summary.time_s
    if and_back and summary.reached:
        run.aim(start)
        summary = run.run(time_limit=TIME_LIMIT)
        seconds += summary.time_s
    ending = summary.model_dump(include={"outcome", "message", "reached", "fell", "collided"})
    return ending | {"time_s": seconds}


def outcome_cells(results: list[Result]) -> list[str]:
    """Reached, with the other outcomes; falls; contacts; and the time of those that arrived."""
    times = [result["time_s"] for result in results if result["reached"]]
    others = Counter(result["outcome"] for result in results if not result["reached"])
    counts = f"{len(times)} of {len(results)}" + "".join(f", {n} {o}" for o, n in others.items())
    harms = (str(sum(result[harm] for result in results)) for harm in ("fell", "collided"))
    return [counts, *harms, mean_and_spread(times, 1)]
