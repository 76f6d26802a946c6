"""Ground that the operator has not allowed, expressed as ground that carries no foot."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from firl_core.terrain_map import SUNKEN, TerrainMap
from firl_geometry.arrays import Array
from firl_terrain.config import Ground
from firl_terrain.cost.features import FLIGHT_RISER, Features
from firl_terrain.cost.layers import FAR
from firl_terrain.grids import box_max, cells, distance, nearest_source

# Without narrow supports the nominal feet keep this much further from a drop, m. It leaves 0.2 m
# beside a foot at the end of its stride.
EDGE_INFLATION = 0.35
_REACH = 0.8  # m from a drop, beyond which no rule asks
_BOTTOMLESS = -1e6
_BRINK = 0.2  # m from a drop, within which a blurred edge has given way to walkable ground
_FRAYED = 0.2  # m from a riser
_BROAD = 0.25  # m: the radius of the least patch of unknown ground that may hide a fall
_SQUEEZE = 0.25  # so that the guard's 0.1 m from unknown ground is 0.4 m from such a patch


def without_forbidden(
    features: Features, terrain: TerrainMap, refuse: Collection[Ground], step_height: float
) -> Features:
    """The risers of flights, and gaps, join the ground that carries no foot.

    A gap that is one only for want of a sighting loses its bridge, and so is worth a look.
    """
    unsupported = features.unsupported
    ground = features.ground
    if "stairs" in refuse:
        unsupported = unsupported | (features.riser == FLIGHT_RISER)
    if "gaps" in refuse:
        gaps = features.gap & ~_notches(features, terrain, step_height)
        unsupported = unsupported | gaps
        unseen = gaps & np.isnan(terrain.height) & np.isnan(terrain.bound)
        ground = np.where(unseen, np.float32(np.nan), ground)
    return features._replace(ground=ground, unsupported=unsupported)


def _notches(features: Features, terrain: TerrainMap, step_height: float) -> Array:
    """Noise frays a tread's edge, where the tread below, or a ray to it, then looks like a gap."""
    reach = cells(_FRAYED, terrain.resolution)
    on_flight = distance(features.riser == FLIGHT_RISER, reach + 1) <= reach
    depth = features.ground - np.where(np.isnan(terrain.height), terrain.bound, terrain.height)
    return np.asarray(on_flight & (depth <= step_height))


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
    ground = features.ground
    above = _least_height_above(features, resolution, step_height)
    sources = np.flatnonzero(drops & np.isfinite(above))
    reach = cells(_REACH, resolution)
    squared, found = nearest_source(sources, above.flat[sources], ground, -math.inf, 0.0, reach)
    to_drop = resolution * (np.sqrt(squared, dtype=np.float32) - 0.5)
    rows, columns = np.indices(ground.shape, np.float32) * resolution
    to_wall = np.hypot(layers["wall_x"] - columns, layers["wall_y"] - rows)
    behind_wall = (layers["wall_top"] > ground + step_height) & (to_wall < to_drop + resolution)
    inflation = np.where(
        (found < 0) | behind_wall | np.isnan(ground), FAR, to_drop - EDGE_INFLATION
    )
    # Deep in the inflation the margin falls slowly, so a robot that starts there is led out.
    inflation = np.maximum(inflation, _SQUEEZE * inflation)
    return np.asarray(np.minimum(layers["support"], inflation))


def _least_height_above(features: Features, resolution: float, step_height: float) -> Array:
    """From what height each cell could be fallen into. NaN if it has no brink, or a wall there.

    The ground on either side of a rail lies far below the treads further up, and yet is no drop.
    """
    foot = np.nan_to_num(features.ground, nan=_BOTTOMLESS)
    brink = box_max(features.walkable, cells(_BRINK, resolution))
    height = np.maximum(foot + step_height / 2, brink - 1.5 * step_height)
    height[(brink <= foot + step_height) | (features.top > brink + step_height)] = np.nan
    return np.where(np.isfinite(features.top), height, foot)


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
