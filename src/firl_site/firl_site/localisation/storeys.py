"""A site's storeys, and where the ground of one differs from that of another."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from firl_geometry.arrays import Array
from firl_site.localisation.matching import BAND, UPRIGHT
from firl_site.survey import Survey
from firl_site.tiles import CELL, OPEN, cell_of, recall

OTHER_STOREY = 0.9  # m
ON_GROUND = 0.25  # m from a coarse cell's level
_OTHER_GROUND = 0.45  # m
_PROBES = (-0.8, 0.0, 0.8)  # m over a point, round which other ground is looked for
_NEIGHBOURS = 0.42  # m between the cells of one flight
_FEWEST_WALLS = 20  # points
_NEARBY = 0.2 * (np.array(list(np.ndindex(9, 9, 1))) - [4, 4, 0])


class Storeys:
    """`levels` are their heights, from the lowest up. Points are (n, 3), in the site's frame.

    A scanned ceiling or a bare roof is no storey: nothing stands on it, and no stairs lead there.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        places, surfaces = survey.ground
        levels = survey.storeys()
        self._inclines = KDTree(_joined(places[surfaces["inclined"]], levels))
        self.levels = levels[:1] + [level for level in levels[1:] if self._is_used(level)]

    def rises(self, ground: float) -> list[float]:
        """From the storey that is nearest to a height to each other one, the least first."""
        own = min(self.levels, key=lambda level: abs(level - ground), default=ground)
        rises = sorted((level - own for level in self.levels), key=abs)
        return [rise for rise in rises if abs(rise) > OTHER_STOREY]

    def is_open(self, points: Array) -> Array:
        """Whether each point lies on surveyed ground where the body fits."""
        return self._lies_on(points, self._surfaces(points), ON_GROUND)

    def is_by_stairs(self, points: Array) -> Array:
        """Whether each lies on such ground that is a flight or a ramp, or the end of one."""
        return np.asarray(self.is_open(points) & self._surfaces(points)["inclined"])

    def is_surveyed(self, point: Array) -> bool:
        """Whether there is such ground within about a metre of one point."""
        near = point + _NEARBY
        return bool(self._lies_on(near, self._surfaces(near), _OTHER_GROUND).any())

    def only_here(self, points: Array, rise: float) -> Array:
        """Whether each point is on ground of the site, and surely is not once it is raised.

        Only stairs and ramps count, which nobody moves. Ground that the site lacks proves nothing,
        since it may not have been surveyed, unless it lies past the end of all its stairs.
        """
        own = self._surfaces(points)
        raised = points + [0, 0, rise]
        lowest, highest = self._ends
        lacks = own["inclined"] & ((raised[:, 2] < lowest) | (raised[:, 2] > highest))
        has = np.zeros(len(points), bool)
        for probe in _PROBES:
            other = self._surfaces(raised + [0, 0, probe])
            has |= self._lies_on(raised, other, _OTHER_GROUND)
            lacks |= (other["kind"] == OPEN) & (own["inclined"] | other["inclined"])
        return np.asarray(self._lies_on(points, own, ON_GROUND) & lacks & ~has)

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """The heights past which there is no ground. Where a flight leads on, they are unknown."""
        lowest = self.levels[0] - _OTHER_GROUND
        highest = self.levels[-1] + _OTHER_GROUND
        heights = self._inclines.data[:, 2]
        return (
            -np.inf if (heights < lowest).any() else lowest,
            np.inf if (heights > highest).any() else highest,
        )

    def _is_used(self, level: float) -> bool:
        if (np.abs(self._inclines.data[:, 2] - level) < ON_GROUND).any():
            return True
        cloud = self.survey.cloud
        over = cloud.offsets[:, 2] - np.float32(level - cloud.origin[2])
        normals = cloud.normals[(over > BAND[0]) & (over < BAND[1]), 2] / 127
        return bool((np.abs(normals) < UPRIGHT).sum() >= _FEWEST_WALLS)

    def _surfaces(self, points: Array) -> Array:
        surfaces = recall(self.survey.tiles, cell_of(points), np.array(points[:, 2], float))
        inclined = np.flatnonzero(surfaces["inclined"])
        places = np.column_stack([points[inclined, :2], surfaces["level"][inclined]])
        surfaces["inclined"][inclined] = self._inclines.query(places)[0] < CELL
        return surfaces

    @staticmethod
    def _lies_on(points: Array, surfaces: Array, within: float) -> Array:
        near = np.abs(surfaces["level"] - points[:, 2]) < within
        return np.asarray((surfaces["kind"] == OPEN) & near)


def _joined(inclines: Array, levels: list[float]) -> Array:
    """The (n, 3) cells that lead to a storey. The tops of two crates can pass for a flight too."""
    if len(levels) < 2 or not len(inclines):
        return inclines
    pairs = KDTree(inclines).query_pairs(_NEIGHBOURS, output_type="ndarray")
    links = sparse.coo_matrix((np.ones(len(pairs)), pairs.T), (len(inclines),) * 2)
    groups = connected_components(links, directed=False)[1]
    on_storey = np.abs(inclines[:, 2:] - levels).min(axis=1) < ON_GROUND
    return np.asarray(inclines[np.isin(groups, groups[on_storey])])
