"""Walks from a bag: its range data is mapped as in a replay, and looked at once in each stride."""

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_learn.world_model.dataset import WINDOW, Walks
from firl_nav.views.cem import STRIDE, stride_fraction
from firl_nav.views.image import height_image
from firl_pipeline.replay.replay import Replay
from firl_pipeline.replay.source import Source
from firl_planner.config import PlannerConfig
from firl_planner.failures import StaleDataError

MAX_IMAGES = 500_000  # about 100 km
_FRACTIONS = (0.15, 0.9)  # of a stride, between which the way to the next image is drawn
_JUMP = 1.3  # strides; further than this in one tick is no walking, and begins a new walk


class _Looking(Replay):
    """A replay that only maps."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, plans=False)
        self.images: list[Array] = []
        self.poses: list[Array] = []
        self.walk: list[int] = []
        self._random = np.random.default_rng(0)
        self._due = 0.0
        self._broken = True
        self._freshness = PlannerConfig()

    def tick(self, now: float) -> None:
        self.stack.tick(now)
        try:
            state, field = self.stack.executive.inputs(now).require_fresh(self._freshness)
        except StaleDataError:
            self._broken = True
            return
        moved = (
            np.inf
            if self._broken
            else stride_fraction(se2.log(se2.between(self.poses[-1], state.pose)))
        )
        if moved < self._due:
            return
        if len(self.images) == MAX_IMAGES:
            raise InputError(f"bag {self.source.bag.path}: over the limit of {MAX_IMAGES} images")
        self.images.append(height_image(field, state.pose).astype(np.float16))
        self.poses.append(state.pose)
        self.walk.append((self.walk or [0])[-1] + int(moved > _JUMP))
        self._due = self._random.uniform(*_FRACTIONS)
        self._broken = False


def bag_walks(source: Source) -> Walks:
    """Stale data, a jump in the odometry or one in the clock ends a walk, and another begins."""
    looking = _Looking(source)
    looking.run()
    walks = Walks(np.array(looking.images), np.array(looking.poses), np.array(looking.walk))
    if not len(walks.windows(WINDOW)):
        cause = "it is too short" if looking.images else "it needs range data and odometry"
        cause = "; ".join(looking.problems.values()) or cause
        raise InputError(
            f"bag {source.bag.path}: it has no mapped walk of about {WINDOW * STRIDE[0] / 2:g} m "
            f"({cause})"
        )
    return walks
