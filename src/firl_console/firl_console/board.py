"""What the browsers are shown: named values, and the ground's tiles. Only the newest is kept."""

import json
import math
import struct
import time
import zlib
from typing import NamedTuple

import numpy as np

from firl_geometry.arrays import Array
from firl_pipeline.run.atlas import RESOLUTION, SIDE, Atlas, TileKey
from firl_terrain.cost.ground_rules import Rule

HEIGHT_UNIT = 0.02  # m
LEVEL_UNIT = 0.1
_WALL_SHOWN = 1.0  # m; a higher wall would hide the room behind it
_TILES_A_FRAME = 6  # that are encoded


class Frame(NamedTuple):
    """`values` are JSON texts. `tiles` are messages, the nearest to the robot first."""

    stamp: float  # of `time.monotonic`
    values: dict[str, str]
    tiles: dict[TileKey, bytes]


class Board:
    """One thread keeps the atlas, and any may post. A `frame` never changes."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._maps = 0
        self.begin_map()

    def begin_map(self) -> None:
        """Forget the ground, and have the browsers forget it."""
        self.atlas = Atlas()
        self._tiles: dict[TileKey, bytes] = {}
        self._versions: dict[TileKey, int] = {}
        self._maps += 1
        self.post("map", self._maps)

    def post(self, name: str, value: object) -> None:
        """Numbers must be finite; see `rounded`."""
        self._values[name] = json.dumps(value, separators=(",", ":"), allow_nan=False)

    def frame(self, position: Array) -> Frame:
        """All that has been posted, for a robot whose x and y begin `position`."""
        atlas = self.atlas
        if atlas.versions != self._versions:
            centre = (position[:2] / (SIDE * RESOLUTION) - 0.5).tolist()
            keys = sorted(atlas.versions, key=lambda key: math.dist(key, centre))
            due = [key for key in keys if atlas.versions[key] != self._versions.get(key)]
            for key in due[:_TILES_A_FRAME]:
                self._tiles[key] = encode_tile(key, atlas.tiles[key])
                self._versions[key] = atlas.versions[key]
            self._tiles = {key: self._tiles[key] for key in keys if key in self._tiles}
            self._versions = {key: self._versions[key] for key in self._tiles}
        return Frame(time.monotonic(), dict(self._values), dict(self._tiles))


def rounded(values: object, decimals: int = 2) -> object:
    """A number or an array for JSON, with null for what is not finite."""
    numbers = np.asarray(values, float).round(decimals)
    return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()


def encode_tile(key: TileKey, tile: Array) -> bytes:
    """Column, row and base height; then, deflated, four planes of int16 for each surface.

    The planes are the height and the level above that base, the rule and the risk.
    """
    seen = tile["rule"] != Rule.UNSEEN
    base = math.floor(tile["level"][seen].min()) if seen.any() else 0
    walls = tile["rule"] == Rule.WALL
    height = np.where(
        walls, np.minimum(tile["height"], tile["level"] + _WALL_SHOWN), tile["height"]
    )
    planes = (height - base) / HEIGHT_UNIT, (tile["level"] - base) / LEVEL_UNIT
    stacked = np.stack([*planes, tile["rule"], tile["risk"] // 5 * 5], axis=1) * seen[:, None]
    numbers = np.rint(stacked).clip(-32000, 32000).astype("<i2")
    return struct.pack("<3i", *key, base) + zlib.compress(numbers.tobytes(), 3)
