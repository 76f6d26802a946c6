"""Makes views, keeps them, and prepares the returns to them."""

import math
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from firl_core.robot import SharedConfig
from firl_core.state import BodyState
from firl_geometry.errors import InputError
from firl_nav.behavior import Inputs
from firl_nav.behaviors.return_to_view import ReturnBySight, ReturnOnSite, ReturnToView
from firl_nav.failures import AmbiguousError, OtherEncoderError
from firl_nav.views.cem_planner import Steering, timed_path
from firl_nav.views.config import ViewsConfig
from firl_nav.views.image import height_image
from firl_nav.views.matching import EVERYWHERE, LEAST_LEAD, NEARBY, Outline, match
from firl_nav.views.model import WorldModel
from firl_nav.views.odometer import Odometer
from firl_nav.views.store import SitePose, View, ViewStore
from firl_planner.config import PlannerConfig
from firl_planner.timing import arrival_time
from firl_site.active_site import ActiveSite
from firl_terrain.cost.cost_field import CostField


class ViewManager:
    """It reads no model until one is needed."""

    def __init__(
        self,
        config: ViewsConfig,
        planner: PlannerConfig,
        shared: SharedConfig,
        site: ActiveSite | None = None,
    ) -> None:
        self._site = site
        self._config = config
        self._planner_config = planner
        self._shared = shared
        self.store = ViewStore(config.folder)
        self.odometer = Odometer()

    @cached_property
    def model(self) -> WorldModel:
        """The shipped one, or the user's."""
        if not self._config.enabled:
            raise InputError("views are off; start with the setting views.enabled=true")
        return WorldModel(Path(self._config.model)) if self._config.model else WorldModel()

    def look(self, inputs: Inputs) -> View:
        """The view from here. One that could not be found again is refused."""
        model = self.model
        state, field = inputs.require_fresh(self._planner_config)
        image = height_image(field, state.pose).astype(float).round(3)
        outline = Outline(image)
        outline.require_features("in sight")
        on_site = self._site_pose(inputs, state)
        if match(outline, outline, None, NEARBY if on_site else EVERYWHERE).lead < LEAST_LEAD:
            raise AmbiguousError("it looks the same from other poses, as in a row of like bays")
        features = model.encode(image).astype(float).round(6)
        return View(
            encoder=model.encoder_id,
            pose=state.pose.tolist(),
            odometry_run=self.odometer.run_id,
            odometer_m=self.odometer.distance,
            site=on_site,
            features=features.tolist(),
            image=image.tolist(),
        )

    def load(self, name: str) -> View:
        """A stored view. That views are off is said first."""
        _ = self.model
        return self.store.load(name)

    def return_to(self, view: View, name: str = "the view") -> ReturnToView:
        """The behaviour that returns to a view. One that this model cannot use is refused."""
        model = self.model
        if view.encoder != model.encoder_id or len(view.features) != model.size:
            raise OtherEncoderError(
                f"the view was saved with another encoder ({view.encoder:.16}, not "
                f"{model.encoder_id}); remember it again, or set views.model to that one"
            )
        settings = self._config, self._planner_config, self._shared
        behavior: ReturnToView
        if self._site and view.site and view.site.name == self._site.name:
            behavior = ReturnOnSite(view, view.site, *settings)
        else:
            behavior = ReturnBySight(view, self._max_drift(view), model, *settings)
        behavior.target = name
        return behavior

    def _site_pose(self, inputs: Inputs, state: BodyState) -> SitePose | None:
        if self._site is None:
            return None
        if inputs.doubt:
            self._site.ask_operator()
        inputs.require_sure()
        return SitePose(name=self._site.name, **self._site.here(state).model_dump())

    def _max_drift(self, view: View) -> float:
        """Metres from its saved pose at which a view may be found; infinite in another frame."""
        config = self._config
        if view.odometry_run == self.odometer.run_id:
            return config.max_drift + config.drift_rate * (self.odometer.distance - view.odometer_m)
        if config.odometry_error is None:
            return math.inf
        return config.max_drift + config.drift_rate * self.odometer.distance + config.odometry_error

    def warm_up(self, state: BodyState, field: CostField) -> None:
        """Read the model, and compile the kernels that a return needs."""
        image = height_image(field, state.pose)
        features = self.model.encode(image)
        fraction_left = partial(self.model.fraction_left, features, features)
        Steering(self._config, self._shared).plan(state.pose, field, fraction_left)
        path = timed_path(0.0, np.array([state.pose, state.pose + 0.1]), field)
        arrival_time(path.poses, path.times, self._shared.robot)
        match(Outline(image), Outline(image))
        field.why(state.pose)
