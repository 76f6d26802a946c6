"""All the ground that has been seen, on every storey, as the report and the console draw it."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_terrain.cost.ground_rules import CELL, Rule, RuleMap

RESOLUTION = 0.1  # m. Cell (i, j) covers x from i·RESOLUTION and y from j·RESOLUTION
SIDE = 64  # cells of a tile
MAX_TILES = 2000  # 80,000 m²; past this, the tile that changed longest ago is dropped
MAX_SURFACES = 6  # in one cell
_SAME_SURFACE = 1.5  # m between levels
_SAME_HEIGHT = 0.025  # m; a smaller change is not worth sending to a browser
_SAME_RISK = 10
_FORGETS_WITHIN = 3.0  # m from the robot, where an obstacle that is now unseen has gone
_BIN = 0.25  # m of height
_LEAST_STOREY = 300  # cells of level ground
_STOREY_HEIGHT = 1.9  # m, at least
_MAX_SIDE = 1500  # cells of a plan
_IN_PLACE = np.zeros(3)

TileKey = tuple[int, int]


class Atlas:
    """`tiles` holds (surfaces, SIDE, SIDE) of `CELL` for each column and row of tiles.

    `versions` gives each tile a number, which grows whenever the tile changes.
    """

    def __init__(self) -> None:
        self.tiles: dict[TileKey, Array] = {}
        self.versions: dict[TileKey, int] = {}
        self._levels: dict[TileKey, Counter[int]] = {}
        self._numbers = itertools.count(1)

    def paste(
        self,
        rule_map: RuleMap,
        feet: Array | None = None,
        pose: Array = _IN_PLACE,
        rise: float = 0.0,
    ) -> None:
        """Cover what was known of the same surfaces.

        The map's frame lies at `pose` (x, y, yaw) and height `rise` in the atlas's. `feet` begins
        with the robot's x and y in the map's frame.
        """
        pool = max(round(RESOLUTION / rule_map.resolution), 1)
        cells = _pooled(rule_map.cells, pool)
        first = rule_map.origin + rule_map.resolution * (pool / 2 - 1.0001)
        size = np.array(cells.shape[::-1])
        ends = first + rule_map.resolution * np.array([0 * size, size])
        corners = [(x, y, 0.0) for x, y in itertools.product(*ends.T)]
        placed = se2.compose(pose, np.array(corners))[:, :2]
        cos = math.cos(pose[2])
        sin = math.sin(pose[2])
        for key in _keys_over(placed.min(axis=0), placed.max(axis=0)):
            east, north = (_centres(index) - shift for index, shift in zip(key, pose))
            x = cos * east + sin * north[:, None]
            y = cos * north[:, None] - sin * east
            columns = np.floor((x - first[0]) / rule_map.resolution).astype(int)
            rows = np.floor((y - first[1]) / rule_map.resolution).astype(int)
            inside = (columns >= 0) & (columns < size[0]) & (rows >= 0) & (rows < size[1])
            patch = cells.ravel().take(rows * size[0] + columns, mode="clip")
            patch["height"] += rise
            patch["level"] += rise
            told = patch["rule"] != Rule.UNSEEN
            close = feet is not None and np.hypot(x - feet[0], y - feet[1]) < _FORGETS_WITHIN
            self._merge(key, patch, inside & told, inside & ~told & close)

    def storeys(self) -> list[float]:
        """The levels that have most walkable ground, from the lowest up."""
        counts: Counter[int] = Counter()
        for key, tile in self.tiles.items():
            if key not in self._levels:
                bins = np.rint(tile["level"][tile["rule"] == Rule.WALKABLE] / _BIN).astype(int)
                found, numbers = np.unique(bins, return_counts=True)
                self._levels[key] = Counter(dict(zip(found.tolist(), numbers.tolist())))
            counts.update(self._levels[key])
        levels: list[float] = []
        for index, count in counts.most_common():
            apart = all(abs(index * _BIN - level) >= _STOREY_HEIGHT for level in levels)
            if apart and (count >= _LEAST_STOREY or not levels):
                levels.append(index * _BIN)
        return sorted(levels)

    def plan(self, low: float, high: float) -> RuleMap:
        """From above: in each cell the highest surface whose level is in this range."""
        keys = np.array(list(self.tiles) or [(0, 0)])
        first = keys.min(axis=0)
        count = keys.max(axis=0) - first + 1
        stride = 2 ** max(math.ceil(math.log2(count.max() * SIDE / _MAX_SIDE)), 0)
        side = max(SIDE // stride, 1)
        cells = np.zeros(-(-count[::-1] * SIDE // stride), CELL)
        for key, tile in self.tiles.items():
            part = tile[:, ::stride, ::stride].copy()
            part["rule"][~((part["level"] >= low) & (part["level"] < high))] = Rule.UNSEEN
            highest = np.where(part["rule"] != Rule.UNSEEN, part["level"], -np.inf).argmax(axis=0)
            column, row = (key - first) * SIDE // stride
            cells[row : row + side, column : column + side] = _at(part, highest)
        return RuleMap(RESOLUTION * stride, (first * SIDE + 0.5) * RESOLUTION, cells)

    def _merge(self, key: TileKey, patch: Array, seen: Array, gone: Array) -> None:
        if not (seen.any() or key in self.tiles):
            return
        tile = self.tiles.get(key, np.zeros((1, SIDE, SIDE), CELL))
        used = tile["rule"] != Rule.UNSEEN
        apart = np.where(used, np.abs(tile["level"] - patch["level"]), _SAME_SURFACE)
        slots = apart.argmin(axis=0)
        matched = apart.min(axis=0) < _SAME_SURFACE
        crowded = seen & ~matched & used.all(axis=0)
        if crowded.any() and len(tile) < MAX_SURFACES:
            slots[crowded] = len(tile)
            tile = np.concatenate([tile, np.zeros((1, SIDE, SIDE), CELL)])
        old = _at(tile, slots)
        differs = (old["rule"] != patch["rule"]) | (
            np.abs(old["height"] - patch["height"]) > _SAME_HEIGHT
        )
        differs |= np.abs(old["risk"].astype(int) - patch["risk"]) > _SAME_RISK
        rows, columns = np.nonzero((seen & differs) | (gone & matched & (old["rule"] >= Rule.DROP)))
        if not len(rows):
            return
        tile[slots[rows, columns], rows, columns] = patch[rows, columns]
        self._drop(key)
        self.tiles[key] = tile
        self.versions[key] = next(self._numbers)
        if len(self.tiles) > MAX_TILES:
            self._drop(next(iter(self.tiles)))

    def _drop(self, key: TileKey) -> None:
        self.tiles.pop(key, None)
        self.versions.pop(key, None)
        self._levels.pop(key, None)


def storey_ranges(levels: list[float]) -> list[tuple[float, float]]:
    """The levels that belong to each storey: those nearer to it than to any other."""
    between = [(lower + upper) / 2 for lower, upper in itertools.pairwise(levels)]
    return list(itertools.pairwise([-math.inf, *between, math.inf]))[: len(levels)]


def _pooled(cells: Array, side: int) -> Array:
    """Each cell stands for the square that it is the first of, so that thin things stay."""
    index = np.arange(cells.size, dtype=np.int32).reshape(cells.shape)
    tall = np.clip(np.nan_to_num(cells["height"] - cells["level"]), 0, 0.9)
    rank = cells["rule"] + tall * (cells["rule"] == Rule.WALL)
    for _ in range(side - 1):
        for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
            index[here] = np.where(rank[there] > rank[here], index[there], index[here])
            rank[here] = np.maximum(rank[here], rank[there])
    return np.asarray(cells.ravel().take(index))


def _keys_over(low: Array, high: Array) -> Iterator[TileKey]:
    first, last = np.floor(np.array([low, high]) / (SIDE * RESOLUTION)).astype(int).tolist()
    return itertools.product(range(first[0], last[0] + 1), range(first[1], last[1] + 1))


def _centres(tile_index: int) -> Array:
    return (tile_index * SIDE + np.arange(SIDE) + 0.5) * RESOLUTION


def _at(tile: Array, slots: Array) -> Array:
    return np.asarray(np.take_along_axis(tile, slots[None], axis=0)[0])
