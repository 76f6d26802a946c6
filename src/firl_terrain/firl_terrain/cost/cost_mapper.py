"""The cost stage: from a map and an envelope to the field that planner and guard read."""

import math

import numpy as np

from firl_core.limits import within_speed_limit
from firl_core.robot import SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.arrays import Array
from firl_geometry.cvar import gaussian_tail
from firl_geometry.envelope import GEOMETRIES, Envelope
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_field import CostField
from firl_terrain.cost.features import LONE_RISER, Features, find_features
from firl_terrain.cost.flights import Flights, find_flights
from firl_terrain.cost.forbidden_terrain import seen_inflated, support_inflated, without_forbidden
from firl_terrain.cost.hazard_model import HazardWeights, load_hazard_model
from firl_terrain.cost.layers import FAR, LAYERS, STAIRS_REACH, SUNKEN_REACH, WALL_REACH, Parameters
from firl_terrain.cost.metric import EDGE_COMFORT, LIMIT_RAMP
from firl_terrain.cost.occlusion_cost import hidden_climb
from firl_terrain.cost.stance import STAIRS_LEAD
from firl_terrain.grids import box_max, box_sum, cells, distance, interleave, nearest_source, spread

# Grades and steps below these are the sensors' noise: level ground is exactly level.
LEVEL_GRADE = 0.04
HARMLESS_GRADE = 0.12
HARMLESS_STEP = 0.06
# The share of gaps in the ground at which the narrow limits begin, and have full strength.
GAP_FRACTION = (0.03, 0.1)
# The strength of those limits at a lone step of no height, and at one of `step_height`.
KERB_STRENGTH = (0.35, 0.85)
SWING_REACH = 0.25  # m from its nominal place to where a foot lands
# Feet that stand on a plane steeper than this may be on two treads, rad.
STEPPED_TILT = 0.12
# Deep inside a void, support reads this, m.
NO_SUPPORT = -0.2
# Ground within twice this of an unseen drop counts as about this much nearer to it, m.
UNSEEN_BERTH = 0.05
_SQUEEZE = 0.15
# Past the rim of a flight, the distance to it reads this, m.
ON_FLIGHT = -0.2
# The planner is fully wary of edges at this `risk_alpha` and below, and not at all at 1.
WARY_ALPHA = 0.3
# A hidden climb must stay dearer than one in view. Above this price of failure it grows with it, s.
HIDDEN_CLIMB_PRICE = 150.0
_Layers = dict[str, Array]


class CostMapper:
    """Holds only settings, of which `shared` may be adjusted between one field and the next."""

    def __init__(self, config: CostConfig, shared: SharedConfig) -> None:
        self.shared = shared
        self._robot = shared.robot
        self._refuse = config.refuse
        self._config = config
        self._hazard = load_hazard_model(config.hazard_model).weights

    @property
    def parameters(self) -> Parameters:
        """Those of the next field."""
        return _parameters(self._config, self.shared, self._hazard)

    def build(self, terrain_map: TerrainMap, envelope: Envelope) -> CostField:
        """The field over the map. Its envelope is the one that the chosen geometry believes."""
        terrain = terrain_map.padded()
        features = find_features(terrain, self._robot)
        allowed = without_forbidden(features, terrain, self._refuse, self._robot.step_height)
        flights = find_flights(features, terrain.resolution)
        layers = {
            "height": allowed.ground,
            "bound": terrain.bound,
            **_distances(allowed, terrain.resolution),
            **self._walls(features, terrain.resolution),
            **self._stairs(features, flights, terrain.resolution),
            **self._footing(features, terrain),
            "blind": self._blind(features, terrain),
        }
        layers["kerb"] = self._kerbs(features, layers["stairs"], terrain.resolution)
        _slow_on_unseen_steps(layers, terrain)
        layers["hidden"] = hidden_climb(allowed, flights, terrain.resolution)
        if "narrow" in self._refuse:
            layers["support"] = support_inflated(
                features, layers, self._refuse, terrain, self._robot.step_height
            )
            if "stairs" in self._refuse:
                layers["seen"] = seen_inflated(features, layers, terrain)
        return CostField(
            terrain.stamp,
            terrain.resolution,
            terrain.origin,
            interleave([layers[name] for name in LAYERS]),
            within_speed_limit(envelope, self.shared.speed_limit).baseline(self.shared.geometry),
            np.array(self.parameters),
        )

    def _walls(self, features: Features, resolution: float) -> _Layers:
        """Each cell's nearest wall. The top of a platform has none in that platform's own side."""
        sources = np.flatnonzero(features.wall)
        tops = features.top.ravel()[sources]
        rise = self._robot.step_height / 2
        reach = cells(WALL_REACH, resolution)
        _, found = nearest_source(sources, tops, features.ground, rise, math.inf, reach)
        rows, columns = np.divmod(sources, features.wall.shape[1])
        return {
            "wall_x": spread(columns * resolution, found, 0.0),
            "wall_y": spread(rows * resolution, found, 0.0),
            "wall_top": spread(tops, found, math.nan),
        }

    def _stairs(self, features: Features, flights: Flights, resolution: float) -> _Layers:
        """Each cell's nearest flight on its own level: the floor beside a flight is not on it."""
        sources, up = flights
        levels = features.ground.ravel()[sources]
        band = 1.5 * self._robot.step_height
        reach = cells(STAIRS_REACH, resolution)
        squared, found = nearest_source(sources, levels, features.ground, -band, band, reach)
        apart = resolution * np.sqrt(squared, dtype=np.float32)
        apart[_interior(squared == 0)] = ON_FLIGHT
        return {
            "stairs": np.where(found < 0, np.float32(FAR), apart),
            "up_x": spread(up[:, 0], found, 0.0),
            "up_y": spread(up[:, 1], found, 0.0),
        }

    def _footing(self, features: Features, terrain: TerrainMap) -> _Layers:
        """Slope, risk and gaps, each as its mean over a square the length of a stance."""
        robot = self._robot
        walkable = features.walkable
        radius = cells(0.42 * robot.stance_length, terrain.resolution)
        east, north = (_grade(walkable, axis, radius) / terrain.resolution for axis in (1, 0))
        grade = np.sqrt(east * east + north * north)
        counted = np.isfinite(walkable).astype(np.float32)
        inverse_count = 1 / _floored_count(counted, radius)

        def mean(values: Array) -> Array:
            return np.asarray(box_sum(values * counted, radius) * inverse_count)

        # The limit on slope and its risk are for ramps: steps answer to those of their height.
        steps = mean((features.riser > 0).astype(np.float32))
        smooth = np.clip(1 - steps * (2 * radius + 1), 0, 1)
        ramp = grade * smooth
        tail = gaussian_tail(self.shared.risk_alpha)
        worst_grade = ramp + tail * smooth * mean(terrain.normal_sigma)
        worst_step = features.step + tail * math.sqrt(2) * terrain.height_sigma
        step_risk = mean(_hazard(worst_step, HARMLESS_STEP, robot.step_height))
        slope_risk = _hazard(worst_grade, HARMLESS_GRADE, math.tan(robot.max_slope))
        step = mean(_hazard(features.step, HARMLESS_STEP, robot.step_height))
        real = np.clip(grade / LEVEL_GRADE - 1, 0, 1)
        few, many = GAP_FRACTION
        return {
            "grade_x": east * real,
            "grade_y": north * real,
            "slope": np.arctan(ramp),
            "risk": np.maximum(slope_risk + step_risk - 0.01, 0),
            "step": np.maximum(step - 0.01, 0),
            "gap": np.clip((mean(features.gap) - few) / (many - few), 0, 1),
        }

    def _blind(self, features: Features, terrain: TerrainMap) -> Array:
        """What the robot cannot see round its start takes no foot, but is no known hazard."""
        assumed = terrain.assumed > 0
        if not (assumed & features.unsupported).any():
            return np.zeros(assumed.shape, np.float32)
        level = np.fmin.reduce(features.ground[assumed]) - self._robot.step_height / 2
        drops = features.unsupported & ~assumed & ~(features.ground > level)
        drops &= ~(np.isnan(features.ground) & (features.top > level + self._robot.height))
        reach = cells(self._robot.stance_length / 2 + EDGE_COMFORT, terrain.resolution)
        near = distance(assumed & features.unsupported, reach) < reach
        return np.asarray(near & (distance(drops, reach) >= reach), np.float32)

    def _kerbs(self, features: Features, to_flight: Array, resolution: float) -> Array:
        """The strength of the narrow limits on a body whose feet cross a lone step or a pipe."""
        lone = (features.riser == LONE_RISER) & (to_flight > STAIRS_LEAD)
        if not lone.any():
            return np.zeros(lone.shape, np.float32)
        least, most = KERB_STRENGTH
        heights = np.minimum(features.step / self._robot.step_height, 1)
        reach = cells(self._robot.stance_length / 2 + SWING_REACH, resolution)
        near = box_max(lone * (least + (most - least) * heights), reach)
        fade = cells(LIMIT_RAMP, resolution)
        return np.asarray(box_sum(near, fade) / (2 * fade + 1) ** 2)


def _slow_on_unseen_steps(layers: _Layers, terrain: TerrainMap) -> None:
    """A tilted stance whose ground was never seen may be on a flight, so it has the stairs' limits.

    Its slope is that of the feet and not of a ramp, and the robot is standing on it.
    """
    tilted = (terrain.assumed > 0) & (terrain.normal[..., 2] < math.cos(STEPPED_TILT))
    layers["stairs"][tilted] = 0.0
    layers["slope"][tilted] = 0.0


def _distances(features: Features, resolution: float) -> _Layers:
    def metres(marked: Array, reach: float) -> Array:
        """To the near side of the closest marked cell."""
        apart = distance(marked, math.ceil(reach / resolution + 0.501))
        return np.asarray(np.minimum((apart - 0.5) * resolution, reach + 1e-6))

    bad = features.unsupported
    support = metres(bad, FAR)
    # The guard keeps further from a drop that is unseen, so paths must too where there is room.
    if (unseen_drop := bad & np.isnan(features.ground)).any():
        apart = metres(unseen_drop, FAR + UNSEEN_BERTH)
        squeezed = np.minimum(apart, UNSEEN_BERTH + _SQUEEZE * (apart - UNSEEN_BERTH))
        support = np.minimum(support, np.maximum(apart - UNSEEN_BERTH, squeezed))
    support[_interior(bad)] = NO_SUPPORT
    return {
        "support": support,
        "seen": np.maximum(metres(np.isnan(features.ground), FAR), 0),
        "sunken": metres(features.sunken, SUNKEN_REACH),
    }


def _interior(marked: Array) -> Array:
    inside = np.zeros_like(marked)
    inside[1:-1, 1:-1] = marked[:-2, 1:-1] & marked[2:, 1:-1] & marked[1:-1, :-2] & marked[1:-1, 2:]
    return inside


def _floored_count(counted: Array, radius: int) -> Array:
    """Means over a few scattered cells shrink towards zero."""
    return np.maximum(box_sum(counted, radius), 0.3 * (2 * radius + 1) ** 2)


def _grade(walkable: Array, axis: int, radius: int) -> Array:
    """The mean rise per cell along an axis, leaving out every rise across an edge."""
    rise = np.roll(walkable, -1, axis) - walkable  # the outermost cells are unknown
    counted = np.isfinite(rise).astype(np.float32)
    return np.asarray(box_sum(rise, radius) / _floored_count(counted, radius))


def _hazard(value: Array, harmless: float, limit: float) -> Array:
    """0 up to `harmless` or half the robot's limit, 1 at that limit, and at most 4."""
    harmless = min(harmless, limit / 2)
    return np.asarray(np.clip((value - harmless) / (limit - harmless), 0, 2) ** 2)


def _parameters(config: CostConfig, shared: SharedConfig, hazard: HazardWeights) -> Parameters:
    robot = shared.robot
    price = config.failure_cost / shared.risk_alpha
    wariness = min(math.log(shared.risk_alpha) / math.log(WARY_ALPHA), 1.0)
    return Parameters(
        half_length=robot.length / 2,
        half_width=robot.width / 2,
        foot_x=robot.stance_length / 2,
        foot_y=robot.stance_width / 2,
        step_height=robot.step_height,
        max_slope=robot.max_slope,
        geometry=GEOMETRIES.index(shared.geometry),
        **{f"stairs_{name}": limit for name, limit in config.stairs},
        **{f"narrow_{name}": limit for name, limit in config.narrow},
        **config.slope.model_dump(),
        **hazard.as_parameters(),
        **config.model_dump(include=set(Parameters._fields) - {"risk_weight"}),
        risk_weight=config.risk_weight * max(price / HIDDEN_CLIMB_PRICE, 1.0),
        wariness=wariness,
        failure_price=price,
    )
