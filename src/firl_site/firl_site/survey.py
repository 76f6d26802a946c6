"""The measured part of a site, and its file, SITE/survey.npz."""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from firl_core.io.files import atomic_write, require_file, require_version
from firl_core.robot import RobotConfig, SharedConfig
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_site.coarse import tiles_of
from firl_site.columns import BLOCK, Columns, Key, merged, spans_of
from firl_site.localisation.site_cloud import SiteCloud
from firl_site.tiles import CELL, OPEN, SURFACE, Tiles
from firl_terrain.config import CostConfig
from firl_terrain.cost.hazard_model import load_hazard_model

SURVEY_FILE = "survey.npz"
SURVEY_VERSION = 1
MAX_SURVEY_BYTES = 4_000_000_000
_LEAST_STOREY = 3.0  # m² of level ground, or a third of all if that is less
_STOREYS_APART = 1.0  # m
_BIN = 0.1  # m


@dataclass(frozen=True, eq=False)
class Survey:
    """Fine ground to plan on, tiles to route over, and a cloud to localise in.

    `body` has the settings that the tiles were made for.
    """

    columns: Columns
    tiles: Tiles
    cloud: SiteCloud
    body: dict[str, Any]

    @classmethod
    def of(
        cls,
        columns: Columns,
        cloud: SiteCloud,
        cost: CostConfig,
        shared: SharedConfig,
        watch: Callable[[float], None] = lambda _: None,
    ) -> "Survey":
        """Make the tiles. Raises InputError if there is nowhere to stand."""
        survey = cls(columns, tiles_of(columns, cost, shared, watch), cloud, _body(cost, shared))
        if not len(survey.ground[0]):
            raise InputError("it has no ground on which the robot could stand")
        return survey

    def suited_to(self, cost: CostConfig, shared: SharedConfig) -> "Survey":
        """The same survey, with tiles for this robot and for the ground that it is allowed."""
        if _body(cost, shared) == self.body:
            return self
        columns = self.columns
        if shared.robot.height > self.body["height"]:
            columns = Columns(columns.keys, partial(_taller, columns, shared.robot.height))
        tiles = tiles_of(columns, cost, shared)
        return replace(self, columns=columns, tiles=tiles, body=_body(cost, shared))

    @property
    def points(self) -> Array:
        """(n, 3) on the site's surfaces."""
        return np.asarray(self.cloud.offsets + self.cloud.origin)

    @cached_property
    def ground(self) -> tuple[Array, Array]:
        """The (n, 3) x, y and height of each coarse cell where the body fits, and its SURFACE."""
        return self.tiles.listed(OPEN)

    def storeys(self) -> list[float]:
        """The heights of its larger level floors, from the lowest up."""
        places, surfaces = self.ground
        levels = (
            places[~surfaces["inclined"], 2] if not surfaces["inclined"].all() else places[:, 2]
        )
        if not len(levels):
            return []
        bins = np.rint((levels - levels.min()) / _BIN).astype(int)
        areas = ndimage.convolve1d(np.bincount(bins), np.ones(3), mode="constant") * CELL**2
        found: list[float] = []
        for index in np.argsort(-areas, kind="stable"):
            if areas[index] < min(_LEAST_STOREY, areas.max() / 3):
                break
            level = float(np.median(levels[np.abs(bins - index) <= 1]))
            if all(abs(level - other) >= _STOREYS_APART for other in found):
                found.append(level)
        return sorted(round(level, 2) + 0.0 for level in found)

    def save(self, folder: Path) -> None:
        """Write the file whole or not at all. One that was there is kept beside it."""
        used = self.tiles.seen > 0
        arrays = {
            "version": np.array(SURVEY_VERSION),
            "body": np.array(json.dumps(self.body)),
            "tile_places": self.tiles.places[used],
            "tile_surfaces": self.tiles.surfaces[used],
            **self.cloud._asdict(),
        }
        path = folder / SURVEY_FILE
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for key in sorted(self.columns.keys):
                    _write(archive, _block_name(key), self.columns.block(key))
                for name, array in arrays.items():
                    _write(archive, name, array)
            file.flush()
            os.fsync(file.fileno())
            if path.exists():
                names = (folder / f"survey.{number}.npz" for number in range(1, 1 << 20))
                shutil.copy2(path, next(name for name in names if not name.exists()))

    @classmethod
    def load(cls, folder: Path) -> "Survey":
        """The fine ground is read as it is needed, from the file as it is now."""
        path = folder / SURVEY_FILE
        if not path.exists():
            raise InputError(f"site {folder}: it has no {SURVEY_FILE}; run `firl site build`")
        require_file(path, "survey", MAX_SURVEY_BYTES)
        with _reading(path):
            arrays = np.lib.npyio.NpzFile(path.open("rb"), own_fid=True)
            require_version(arrays["version"].tolist(), SURVEY_VERSION, f"survey {path}")
            keys = [_block_key(name) for name in arrays.files if name.startswith("block ")]
            surfaces = arrays["tile_surfaces"]
            cloud = SiteCloud(*(arrays[name] for name in SiteCloud._fields))
            body = json.loads(arrays["body"].item())
            columns = Columns(keys, partial(_read_block, arrays, path))
            if surfaces.dtype == SURFACE:
                return cls(columns, Tiles.holding(arrays["tile_places"], surfaces), cloud, body)
            # The tiles only save time, so their layout may change within a version of the file.
            cost = CostConfig(refuse=body.pop("refuse"))
            return cls.of(columns, cloud, cost, SharedConfig(robot=RobotConfig(**body)))


def _body(cost: CostConfig, shared: SharedConfig) -> dict[str, Any]:
    sizes = {"width", "height", "step_height", "max_gap", "max_slope"}
    hazard = load_hazard_model(cost.hazard_model).weights.model_dump()
    return shared.robot.model_dump(include=sizes) | {
        "refuse": sorted(cost.refuse),
        "hazard": hazard,
    }


def _taller(columns: Columns, headroom: float, key: Key) -> Array:
    return merged(*spans_of(columns.block(key)), BLOCK, headroom)


def _block_name(key: Key) -> str:
    return f"block {key[0]} {key[1]}"


def _block_key(name: str) -> Key:
    _, column, row = name.split()
    return int(column), int(row)


def _write(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, array, allow_pickle=False)


def _read_block(arrays: Any, path: Path, key: Key) -> Array:
    with _reading(path):
        block = arrays[_block_name(key)]
        return np.ascontiguousarray(block.reshape(BLOCK, BLOCK, -1, 2), np.float32)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, LookupError, EOFError):
        raise InputError(f"survey {path}: the file is damaged; build the site again") from None
