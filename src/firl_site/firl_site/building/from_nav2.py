"""Nav2's maps and filter masks: a YAML file, and the picture that it names."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import ConfigDict, Field
from scipy import ndimage

from firl_core.config import Config, validate
from firl_core.io.files import read_yaml, require_file
from firl_core.io.site_file import MAX_ZONES
from firl_core.site import Zone, to_odom, to_site
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_site import columns
from firl_site.building.from_walk import points_on
from firl_site.columns import BLOCK, RESOLUTION, Columns, Key
from firl_site.localisation.site_cloud import SiteCloud

MAX_PIXELS = 80_000_000
UNKNOWN = -1
OCCUPIED = 100
_SAVED_UNKNOWN = 205  # map_saver's grey, which its own `free_thresh` of 0.25 would call free
_WALL = 1.5  # m


class _Description(Config):
    model_config = ConfigDict(extra="ignore")

    image: str
    resolution: float = Field(ge=0.005, le=2)
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.196, ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"


class Grid(NamedTuple):
    """`values` (ny, nx) are 0 to 100 or UNKNOWN. `offset` places the corner of cell [0, 0]."""

    values: Array
    resolution: float
    offset: Array  # x, y, 0 and yaw


def read_grid(path: Path) -> Grid:
    """As Nav2's map server reads it."""
    given = validate(_Description, read_yaml(path, "map"), f"map {path}: not a Nav2 map")
    picture = path.parent / given.image.replace("\\", "/")
    require_file(picture, f"map {path}: its image", 4 * MAX_PIXELS)
    try:
        with Image.open(picture) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            deep = image.mode.startswith("I")
            narrow = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if deep else image
            pixels = np.asarray(narrow.convert("RGBA"))[::-1]
    except Image.DecompressionBombError:
        raise InputError(f"map {path}: more than the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(f"map {path}: its image {picture} cannot be read") from None
    shade = pixels[..., :3].mean(axis=2, dtype=np.float32)
    dark = shade / 255 if given.negate else 1 - shade / 255
    between = (dark - given.free_thresh) / max(given.occupied_thresh - given.free_thresh, 1e-6)
    values = np.rint(OCCUPIED * between.clip(0, 1)).astype(np.int8)
    if given.mode == "raw":
        values = np.where(shade <= OCCUPIED, np.rint(shade), UNKNOWN).astype(np.int8)
    elif given.mode == "trinary":
        grey = (shade == _SAVED_UNKNOWN) & (not given.negate)
        values[((between > 0) & (between < 1)) | grey] = UNKNOWN
    values[pixels[..., 3] < 255] = UNKNOWN
    x, y, yaw = given.origin
    return Grid(values, given.resolution, np.array([x, y, 0.0, yaw]))


def survey_grid(grid: Grid) -> tuple[Columns, SiteCloud]:
    """Free cells are a level floor at height 0, and the occupied ones beside them are walls."""
    free = (grid.values >= 0) & (grid.values < OCCUPIED / 2)
    if not free.any():
        raise InputError("it has no free cell")
    rows, across = (np.flatnonzero(free.any(axis=axis)) for axis in (1, 0))
    box = [(x, y) for x in (across[0] - 2, across[-1] + 3) for y in (rows[0] - 2, rows[-1] + 3)]
    corners = to_site(grid.offset, np.array(box) * grid.resolution)
    columns.require_size(corners.min(axis=0), corners.max(axis=0))
    low, high = columns.cell_at(np.array([corners.min(axis=0), corners.max(axis=0)])) // BLOCK
    kinds = np.where(free, 1, np.where(grid.values > 0, 2, 0)).astype(np.uint8)
    # A wall one pixel thick must not fall between two cells.
    kinds = ndimage.maximum_filter(kinds, math.ceil(RESOLUTION / grid.resolution - 1e-3))
    cells = np.indices((BLOCK + 2, BLOCK + 2))[::-1].transpose(1, 2, 0) - 1
    blocks: dict[Key, Array] = {}
    for key in np.array(list(np.ndindex(*(high - low + 1)))) + low:
        at = to_odom(grid.offset, (cells + key * BLOCK) * RESOLUTION) / grid.resolution
        found = ndimage.map_coordinates(kinds, np.floor(at + 1e-6).T[::-1], order=0).T
        shown = ndimage.maximum_filter(found == 1, 3) & (found > 0)
        spans = np.stack([np.zeros(found.shape), _WALL * (found == 2)], axis=-1).astype(np.float32)
        spans[~shown] = np.nan
        if shown[1:-1, 1:-1].any():
            blocks[int(key[0]), int(key[1])] = spans[1:-1, 1:-1, None].copy()
            columns.require_block_count(len(blocks))
    ground = Columns.of(blocks)
    return ground, SiteCloud.of(points_on(ground, with_walls=True))


def mask_zones(grid: Grid, name: str, z: float | None, limits: Array | None = None) -> list[Zone]:
    """Rectangles over a mask's marked cells: keep-outs, or speed zones with these `limits`.

    `limits` has the m/s for each value from 0 to 100, and is 0 where there is no limit.
    """
    values = grid.values * (grid.values > 0 if limits is not None else grid.values == OCCUPIED)
    zones = []
    for west, south, east, north, value in _rectangles(values):
        corners = np.array([(west, south), (east, south), (east, north), (west, north)])
        polygon = to_site(grid.offset, corners * grid.resolution).round(3).tolist()
        rule = {"type": "keep_out"} if limits is None else {"type": "speed", "limit": limits[value]}
        if limits is None or limits[value] > 0:
            zones.append(validate(Zone, {"name": name, "polygon": polygon, "z": z} | rule, name))
    return zones


def _rectangles(values: Array) -> list[tuple[int, int, int, int, int]]:
    """Runs of one value other than 0 along the rows, joined with those just like them above."""
    found = []
    growing: dict[tuple[int, int, int], int] = {}
    for row, line in enumerate(np.pad(values, ((0, 1), (1, 1)))):
        edges = np.flatnonzero(np.diff(line)).tolist()
        runs = {(a, b, int(line[b])) for a, b in pairwise(edges) if line[b]}
        for run in sorted(growing.keys() - runs):
            found.append((run[0], growing.pop(run), run[1], row, run[2]))
        growing |= dict.fromkeys(runs - growing.keys(), row)
        if len(found) > MAX_ZONES:
            raise InputError(f"the mask needs more than the limit of {MAX_ZONES:,} rectangles")
    return found
