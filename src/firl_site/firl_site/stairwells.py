"""A site's flights and landings, where a glimpse must not outweigh the survey."""

import numpy as np
from scipy.spatial import KDTree

from firl_site.tiles import OPEN, Tiles, cell_of, store

_FLIGHT_PACE = 20  # of an inclined surface, from which it is a flight and no ramp
_LANDING = 1.4  # m from a flight


def stairwells(surveyed: Tiles) -> Tiles:
    """Only the open surfaces on a flight, or beside one."""
    places, surfaces = surveyed.listed(OPEN)
    flights = KDTree(places[surfaces["inclined"] & (surfaces["pace"] >= _FLIGHT_PACE)])
    near = np.isfinite(flights.query(places, distance_upper_bound=_LANDING)[0])
    found = Tiles.empty(len(surveyed.seen), surveyed.surfaces.shape[2])
    store(found, cell_of(places[near]), surfaces[near])
    return found
