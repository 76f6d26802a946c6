"""A mesh's solid spans, and points on its faces."""

import math
from collections.abc import Callable

import numpy as np

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_geometry.jit import kernel
from firl_site import columns
from firl_site.columns import BLOCK, RESOLUTION, Columns, Key, merged
from firl_site.localisation.matching import UPRIGHT
from firl_site.localisation.site_cloud import SiteCloud
from firl_terrain.scans.frame import Patches
from firl_terrain.scans.mesh_map import CONTACT, WALL_NORMAL, WALL_STEP, crossings
from firl_terrain.scans.scan import MAX_SCAN_POINTS, Crop

_WALL_DENSITY = 140.0  # points a m²
_GROUND_DENSITY = 25.0
_EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])  # of the R2 sequence
_POINTS_AT_ONCE = 500_000


def survey_mesh(
    triangles: Array, crop: Crop, headroom: float, watch: Callable[[float], None]
) -> tuple[Columns, SiteCloud]:
    """From (m, 3, 3) triangles in metres with z up, inside `crop`."""
    least, most = np.reshape(crop, (3, 2)).T
    triangles = triangles[((triangles.max(1) > least) & (triangles.min(1) < most)).all(axis=1)]
    if not len(triangles):
        raise InputError("it has no face inside the crop")
    lows = triangles.min(axis=1)
    highs = triangles.max(axis=1)
    low = columns.cell_at(np.maximum(lows.min(axis=0), least))
    high = columns.cell_at(np.minimum(highs.max(axis=0), most))
    columns.require_size(low * RESOLUTION, high * RESOLUTION)
    first = (columns.cell_at(lows) - 1) // BLOCK
    last = (columns.cell_at(highs) + 1) // BLOCK
    keys = np.array(list(np.ndindex(*(high // BLOCK - low // BLOCK + 1)))) + low // BLOCK
    keys = keys[[((first <= key) & (key <= last)).all(axis=1).any() for key in keys]]
    columns.require_block_count(len(keys))
    cloud = _sampled(triangles, least, most)
    blocks: dict[Key, Array] = {}
    for done, key in enumerate(keys):
        watch(done / len(keys))
        inside = triangles[((first <= key) & (key <= last)).all(axis=1)]
        block = _block(inside, key, (least[2], most[2]), headroom)
        x, y = (np.arange(BLOCK)[:, None] + key * BLOCK).T
        block[(y < low[1]) | (y > high[1])] = np.nan
        block[:, (x < low[0]) | (x > high[0])] = np.nan
        blocks[int(key[0]), int(key[1])] = block
    return Columns.of(blocks), cloud


def _block(triangles: Array, key: Array, heights: tuple[float, float], headroom: float) -> Array:
    side = BLOCK + 2  # `crossings` leaves out a border
    local = triangles / RESOLUTION - [*(key * BLOCK - 1), 0.0]
    cell, z, upward = crossings(local, (side, side), (-math.inf, math.inf)).T
    order = np.lexsort((z - (upward == 0) * CONTACT / RESOLUTION, cell))
    cell = cell[order].astype(np.int64)
    solids = _solids(cell, z[order], upward[order] > 0)
    walls = _wall_spans(local[np.abs(Patches.of_mesh(local).normals[:, 2]) < WALL_NORMAL], side)
    cells = np.append(cell, walls[:, 0].astype(np.int64))
    spans = np.vstack([solids, walls[:, 1:]]) * RESOLUTION
    kept = (spans[:, 1] > heights[0]) & (spans[:, 0] < heights[1])
    return merged(cells[kept], spans[kept], side, headroom)[1:-1, 1:-1].copy()


@kernel
def _solids(cell: Array, z: Array, upward: Array) -> Array:
    """A span for each crossing, sorted upwards. An underside reaches to the top that closes it."""
    spans = np.empty((len(z), 2))
    tops = np.empty(len(z))
    count = 0
    for k in range(len(z) - 1, -1, -1):
        if k + 1 < len(z) and cell[k] != cell[k + 1]:
            count = 0
        spans[k, 0] = spans[k, 1] = z[k]
        if upward[k]:
            tops[count] = z[k]
            count += 1
        elif count:
            count -= 1
            stands_on_it = count > 0 and tops[count] - z[k] <= CONTACT / RESOLUTION
            spans[k, 1] = max(tops[count - 1 if stands_on_it else count], z[k])
    return spans


@kernel
def _wall_spans(walls: Array, side: int) -> Array:
    """(n, 3): a cell, and a wall's bottom and top in it. Each wall is cut across its length."""
    out = np.empty((1024, 3))
    count = 0
    ends = np.empty((2, 3))
    for wall in walls:
        length = 1e-9
        east = 1.0
        north = 0.0
        for corner in range(3):
            dx = wall[corner - 1, 0] - wall[corner, 0]
            dy = wall[corner - 1, 1] - wall[corner, 1]
            if math.hypot(dx, dy) > length:
                length = math.hypot(dx, dy)
                east = dx / length
                north = dy / length
        along = wall[:, 0] * east + wall[:, 1] * north
        first = along.min()
        cuts = int(length / WALL_STEP) + 1
        for cut in range(cuts):
            if not _cut(wall, along, first + length * (cut + 0.5) / cuts, ends):
                continue
            dx = ends[1, 0] - ends[0, 0]
            dy = ends[1, 1] - ends[0, 1]
            parts = int(math.hypot(dx, dy) / WALL_STEP) + 1
            rise = (ends[1, 2] - ends[0, 2]) / parts
            for part in range(parts):
                j = math.floor(ends[0, 0] + dx * (part + 0.5) / parts + 0.5)
                i = math.floor(ends[0, 1] + dy * (part + 0.5) / parts + 0.5)
                if 0 <= i < side and 0 <= j < side:
                    if count == len(out):
                        out = np.concatenate((out, np.empty_like(out)))
                    z = ends[0, 2] + part * rise
                    out[count, 0] = i * side + j
                    out[count, 1] = min(z, z + rise)
                    out[count, 2] = max(z, z + rise)
                    count += 1
    return out[:count]


@kernel
def _cut(wall: Array, along: Array, at: float, ends: Array) -> bool:
    """Put in `ends` the two points of a triangle's sides that are `at` this far along it."""
    found = 0
    for corner in range(3):
        if (along[corner - 1] < at) != (along[corner] < at):
            share = (at - along[corner]) / (along[corner - 1] - along[corner])
            for axis in range(3):
                start = wall[corner, axis]
                ends[found, axis] = start + share * (wall[corner - 1, axis] - start)
            found += 1
    return found == 2


def _sampled(triangles: Array, least: Array, most: Array) -> SiteCloud:
    """Points spread evenly over the faces, closer on walls."""
    patches = Patches.of_mesh(triangles)
    density = np.where(np.abs(patches.normals[:, 2]) < UPRIGHT, _WALL_DENSITY, _GROUND_DENSITY)
    totals = np.cumsum(patches.areas * density)
    if totals[-1] > MAX_SCAN_POINTS:
        raise InputError("its faces are too large to sample; leave some out of the mesh")
    points = [np.empty((0, 3))]
    normals = [np.empty((0, 3), np.float16)]
    for start in range(0, int(totals[-1]), _POINTS_AT_ONCE):
        numbers = np.arange(start, min(start + _POINTS_AT_ONCE, int(totals[-1])))
        faces = np.searchsorted(totals, numbers + 0.5)
        shares = numbers[:, None] * _EVEN_STEPS % 1
        shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
        corners = triangles[faces]
        found = corners[:, 0] + np.einsum("nk,nkj->nj", shares, corners[:, 1:] - corners[:, :1])
        inside = ((least < found) & (found < most)).all(axis=1)
        points.append(found[inside])
        normals.append(patches.normals[faces[inside]].astype(np.float16))
    return SiteCloud.of(np.vstack(points), np.vstack(normals))
