"""A patrol of three storeys, on the site from yesterday's walk, with furniture moved since."""

import math
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firl_bench.site.first_walk import FirstWalk
from firl_bench.trial_log import Result
from firl_core.outcome import Outcome
from firl_core.site import SiteConfig, to_site
from firl_geometry import polyline, se2
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import REACHED_WITHIN, STOREY_WITHIN
from firl_sim.sim_run import SimRun
from firl_sim.worlds.buildings.patrol import patrol_building

COLUMNS = (
    "Walked, m",
    "Places within 0.15 m",
    "Wrong storey",
    "Falls",
    "Contacts",
    "Worst arrival, m",
    "Within 0.10 m and 2°, % of the time",
)
_ORDER = (1, 3, 2, 5, 4, 0)
_LEG_LIMIT = 200.0  # s
_SAMPLE_STEPS = 10
_LOCALISED = (0.1, math.radians(2))
_MOST_FAILURES = 3  # in a row


def on_site(config: FirlConfig, folder: Path, start: str = "") -> FirlConfig:
    """The settings, with a site."""
    return config.model_copy(update={"site": SiteConfig(folder=str(folder), start=start)})


def patrol(config: FirlConfig, metres: float, seed: int) -> Result:
    """Localisation is judged against the first walk's nearest pose, since a site bends with it."""
    building = patrol_building(seed)
    with TemporaryDirectory() as scratch:
        walk = FirstWalk(config, building.yesterday, seed + 500_000)
        stood = walk.build(building.places, Path(scratch))
        run = SimRun(on_site(config, Path(scratch), "p0"), building.today, seed)
        simulator = run.simulator
        site = run.stack.site
        assert site
        errors = []
        track = [simulator.state.position]

        def watch(_: SimRun) -> None:
            if simulator.steps % _SAMPLE_STEPS == 0:
                offset = site.fix.offset
                believed = to_site(offset, simulator.odometry.pose) + [0, 0, offset[3]]
                error = se2.between(walk.in_site(simulator.state), believed)
                errors.append([math.hypot(*error[:2]), abs(error[2])])
                track.append(simulator.state.position)

        legs: list[Result] = []
        walked = 0.0
        for number in cycle(_ORDER):
            place = site.annotations.place(f"p{number}")
            run.aim(np.array(place.pose), place.z)
            summary = run.run(watch, _LEG_LIMIT)
            late = summary.outcome == Outcome.TIMEOUT
            walked = polyline.length(np.array(track))
            legs.append(
                {
                    "outcome": str(Outcome.TIMEOUT if late else run.stack.status.outcome),
                    "message": summary.message if late else run.stack.status.message,
                    "error_m": math.dist(simulator.state.pose[:2], stood[number][:2]),
                    "height_error_m": abs(simulator.ground_height - stood[number][3]),
                }
            )
            failing = [leg["outcome"] != Outcome.REACHED for leg in legs[-_MOST_FAILURES:]]
            if walked >= metres or simulator.fell or sum(failing) == _MOST_FAILURES:
                break
    return {
        "legs": legs,
        "walked_m": walked,
        "fell": simulator.fell,
        "collided": simulator.collided,
        "samples": len(errors),
        "localised": int((np.reshape(errors, (-1, 2)) <= _LOCALISED).all(axis=1).sum()),
    }


def cells(results: list[Result]) -> list[str]:
    """The `COLUMNS`."""
    legs = [leg for result in results for leg in result["legs"]]
    claimed = [leg for leg in legs if leg["outcome"] == Outcome.REACHED]
    on_storey = [leg for leg in claimed if leg["height_error_m"] <= STOREY_WITHIN]
    localised, samples = (
        sum(result[key] for result in results) for key in ("localised", "samples")
    )
    return [
        f"{sum(result['walked_m'] for result in results):.0f}",
        f"{sum(leg['error_m'] <= REACHED_WITHIN[0] for leg in on_storey)} of {len(legs)}",
        str(len(claimed) - len(on_storey)),
        *(str(sum(result[harm] for result in results)) for harm in ("fell", "collided")),
        f"{max((leg['error_m'] for leg in claimed), default=math.nan):.2f}",
        f"{100 * localised / max(samples, 1):.1f}",
    ]
