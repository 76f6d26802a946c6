"""Ground that the operator has not allowed, expressed as ground that carries no foot."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from firl_core.terrain_map import SUNKEN, TerrainMap
from firl_geometry.arrays import Array
from firl_terrain.config import Ground
from firl_terrain.cost.features import FLIGHT_RISER, Features
from firl_terrain.cost.layers import FAR
from firl_terrain.grids import cells, distance, nearest_source
from firl_terrain.mapping.surface import MIN_RISER

# Without narrow supports the nominal feet keep this much further from a drop, m. It leaves 0.2 m
# beside a foot at the end of its stride.
EDGE_INFLATION = 0.35
_REACH = 0.8  # m from a drop, beyond which no rule asks
_BOTTOMLESS = -1e6
_WALL_BASE = 2.5  # cells from the near side of a wall's base to the middle of the wall
_FRAYED = 0.2  # m from a riser
_BROAD = 0.25  # m: the radius of the least patch of unknown ground that may hide a fall
_SQUEEZE = 0.25  # so that the guard's 0.1 m from unknown ground is 0.4 m from such a patch


def without_forbidden(
    features: Features, terrain: TerrainMap, refuse: Collection[Ground], step_height: float
) -> Features:
    """The risers of flights, and gaps, join the ground that carries no foot."""
    unsupported = features.unsupported
    if "stairs" in refuse:
        unsupported = unsupported | (features.riser == FLIGHT_RISER)
    if "gaps" in refuse:
        unsupported = unsupported | (features.gap & ~_notches(features, terrain, step_height))
    return features._replace(unsupported=unsupported)


def _notches(features: Features, terrain: TerrainMap, step_height: float) -> Array:
    """Noise frays a tread's edge, where the tread below then shows as if through a gap."""
    reach = cells(_FRAYED, terrain.resolution)
    on_flight = distance(features.riser == FLIGHT_RISER, reach + 1) <= reach
    return np.asarray(on_flight & (features.ground - terrain.height <= step_height))


def support_inflated(
    features: Features,
    layers: Mapping[str, Array],
    refuse: Collection[Ground],
    terrain: TerrainMap,
    step_height: float,
) -> Array:
    """The support layer, with drops inflated. Walls are not, so doorways stay open.

    Nor is the blind ground round the start, which takes no foot but must be walked past.
    """
    resolution = terrain.resolution
    no_ramp = features.sunken & (terrain.void == SUNKEN)
    drops = features.unsupported | (no_ramp & ("stairs" in refuse))
    drops &= terrain.assumed == 0
    sources = np.flatnonzero(drops)
    ground = features.ground
    levels = np.nan_to_num(ground.ravel()[sources], nan=_BOTTOMLESS)
    reach = cells(_REACH, resolution)
    squared, found = nearest_source(sources, levels, ground, -math.inf, -step_height / 2, reach)
    to_drop = resolution * (np.sqrt(squared, dtype=np.float32) - 0.5)
    rows, columns = np.indices(ground.shape, np.float32) * resolution
    to_wall = np.hypot(layers["wall_x"] - columns, layers["wall_y"] - rows)
    # Errors in height can put the base of a wall half of a low step under the floor before it.
    shallow = ground - np.append(levels, _BOTTOMLESS)[found] < MIN_RISER
    slack = resolution * np.where(shallow, np.float32(_WALL_BASE), np.float32(1))
    behind_wall = np.isfinite(layers["wall_top"]) & (to_wall < to_drop + slack)
    inflation = np.where(
        (found < 0) | behind_wall | np.isnan(ground), FAR, to_drop - EDGE_INFLATION
    )
    # Deep in the inflation the margin falls slowly, so a robot that starts there is led out.
    inflation = np.maximum(inflation, _SQUEEZE * inflation)
    return np.asarray(np.minimum(layers["support"], inflation))


def seen_inflated(features: Features, layers: Mapping[str, Array], terrain: TerrainMap) -> Array:
    """The seen layer, squeezed along broad unknown ground: a deep drop looks no different.

    What lies beside a wall is that wall's shadow. Stairs down are in shadow too, and must be
    crept up to, so this is for when they are refused.
    """
    resolution = terrain.resolution
    radius = cells(_BROAD, resolution)
    reach = cells(FAR + EDGE_INFLATION + _BROAD, resolution)
    inside = distance(np.isfinite(features.ground) | (terrain.assumed > 0), radius) >= radius
    apart = distance(inside & np.isnan(layers["wall_top"]), reach)
    to_patch = np.maximum((apart - radius + 0.5) * resolution, 0)
    squeezed = np.maximum(_SQUEEZE * to_patch, to_patch - EDGE_INFLATION)
    return np.asarray(np.minimum(layers["seen"], squeezed))
