"""Docking at a view from a place in a site, in the furnished places of `firl bench world-model`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firl_bench.site.patrol import on_site
from firl_bench.trial_log import Result
from firl_bench.world_model.view_trials import ViewTrial, attempt
from firl_core.io.site_file import add_place
from firl_core.site import Place
from firl_geometry.arrays import Array
from firl_pipeline.config import FirlConfig
from firl_pipeline.run.summary import REACHED_WITHIN
from firl_sim.sim_run import SimRun
from firl_sim.worlds.mesh import save_site

_ASKEW = math.radians(3)


def with_a_crate(config: FirlConfig, seed: int) -> Result:
    """The crate is neither in the site nor in the view."""
    trial = ViewTrial.draw(seed, 0)
    return _dock(config, trial, trial.crated())


def among_twins(config: FirlConfig, seed: int) -> Result:
    """It starts in a row of like bays, up to 1.5 m along from the one that it saved."""
    trial = ViewTrial.among_bays(seed, 0)
    return _dock(config, trial, trial.crated())


def elsewhere(config: FirlConfig, seed: int) -> Result:
    """The site has the view here, but its image is of another place. Any arrival is wrong."""
    trial = ViewTrial.draw(seed, 0)
    return _dock(config, trial, trial, ViewTrial.draw(seed, 1))


CASES: dict[str, Callable[[FirlConfig, int], Result]] = {
    "crate": with_a_crate,
    "twins": among_twins,
    "elsewhere": elsewhere,
}


def _dock(
    config: FirlConfig, yesterday: ViewTrial, today: ViewTrial, shown: ViewTrial | None = None
) -> Result:
    """On each day the robot is told a place that is as far off as an arrival may be."""
    random = np.random.default_rng(yesterday.seed)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_site(yesterday.world, config, folder)
        add_place(folder, "dock", _roughly(np.array(yesterday.world.start), random))
        add_place(folder, "before", _roughly(today.start, random))
        return attempt(partial(_prepare, config, folder, yesterday, today, shown))._asdict()


def _prepare(
    config: FirlConfig,
    folder: Path,
    yesterday: ViewTrial,
    today: ViewTrial,
    shown: ViewTrial | None,
) -> SimRun:
    view = yesterday.view(on_site(config, folder, "dock"))
    if shown is not None:
        view = view.model_copy(update=shown.view(config).model_dump(include={"image", "features"}))
    sim = config.sim.model_copy(update={"odometry_offset": tuple(today.drift.tolist())})
    drifted = config.model_copy(update={"sim": sim})
    return today.on_a_new_map(on_site(drifted, folder, "before"), view)


def _roughly(pose: Array, random: np.random.Generator) -> Place:
    bearing = random.uniform(0, math.tau)
    error = REACHED_WITHIN[0] * np.array([math.cos(bearing), math.sin(bearing)])
    return Place(pose=(pose + [*error, random.uniform(-_ASKEW, _ASKEW)]).tolist(), z=0.0)
