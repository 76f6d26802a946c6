"""What a scan has above its lowest ground, as boxes: decks, flights, their walls, and overhangs.

A ceiling that the robot can neither walk on nor come near is left out.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from firl_geometry.arrays import Array
from firl_geometry.errors import InputError
from firl_sim.collision.rays import BOX_WIDTH, pack_box
from firl_sim.worlds.heightfield import HeightField
from firl_site.columns import BLOCK, RESOLUTION, Columns, cell_at

MAX_BOXES = 20_000
_STEP = 0.3  # m between neighbouring surfaces that the feet could join
_BESIDE = 6  # cells from a storey's ground, within which its walls and furniture are kept
_OVERHEAD = 2.0  # m over the ground, within which things that hang are kept
_THINNEST = 0.05  # m
_TOP_ERROR = 0.02  # m between a box and the surface that it stands for
_BOTTOM_ERROR = 0.15
_STEEPEST = 0.6  # rise over run of a box's top
_LEAST_TILTED = 4  # cells along a box, for it to tilt that way


def upper_boxes(columns: Columns, relief: HeightField, start: Array) -> Array:
    """A box table. `relief` is the lowest ground, with NaN for none; `start` is x, y and z."""
    low = cell_at(np.array([relief.x, relief.y]))
    lowest = ndimage.zoom(relief.heights, relief.cell / RESOLUTION, order=0)
    spans = _spans_from(columns, low, lowest.shape)
    above = spans[..., 1] > np.nan_to_num(lowest, nan=-np.inf)[..., None] + _STEP
    if not above.any():
        return np.empty((0, BOX_WIDTH))
    spans[~above] = np.nan
    tops = np.dstack([lowest, spans[..., 1]])
    column, row = np.clip(cell_at(start) - low, 0, np.array(lowest.shape[::-1]) - 1)
    spans[~_matters(spans, np.where(_joined(tops, row, column, start[2]), tops, np.nan))] = np.nan
    spans = np.take_along_axis(spans, np.argsort(spans[..., 1:], axis=2), axis=2)
    rows: list[Array] = []
    for layer in np.moveaxis(spans, 2, 0):
        _cover(layer, low, rows)
    return np.array(rows).reshape(-1, BOX_WIDTH)


def _spans_from(columns: Columns, low: Array, shape: tuple[int, ...]) -> Array:
    """(ny, nx, k, 2) bottoms and tops, from the cell `low` on."""
    depth = max((columns.block(key).shape[2] for key in columns.keys), default=1)
    spans = np.full((*shape, depth, 2), np.nan, np.float32)
    for key in columns.keys:
        corner = (np.array(key) * BLOCK - low)[::-1]
        first = np.clip(corner, 0, shape)
        last = np.clip(corner + BLOCK, 0, shape)
        part = columns.block(key)[tuple(map(slice, first - corner, last - corner))]
        spans[first[0] : last[0], first[1] : last[1], : part.shape[2]] = part
    return spans


def _joined(tops: Array, row: int, column: int, level: float) -> Array:
    """Which of (ny, nx, k) surfaces lead by steps to the one nearest to `level` in a cell."""
    numbers = np.arange(tops.size, dtype=np.int32).reshape(tops.shape)
    pairs = []
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        for slot in range(tops.shape[2]):
            i, j, other = np.nonzero(np.abs(tops[here][..., [slot]] - tops[there]) <= _STEP)
            pairs.append([numbers[here][i, j, slot], numbers[there][i, j, other]])
    first, second = np.hstack(pairs)
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (tops.size, tops.size))
    labels = connected_components(links, directed=False)[1].reshape(tops.shape)
    slot = int(np.argmin(np.nan_to_num(np.abs(tops[row, column] - level), nan=np.inf)))
    return np.asarray(labels == labels[row, column, slot])


def _matters(spans: Array, ground: Array) -> Array:
    """Which spans reach into the room over nearby `ground`, (ny, nx, k) heights or NaN."""
    matters = np.zeros(spans.shape[:3], bool)
    for levels in np.moveaxis(ground, 2, 0):
        for sign in (1, -1):
            heights = np.nan_to_num(sign * levels, nan=-np.inf)
            for reach in (0, _BESIDE):
                near = sign * ndimage.maximum_filter(heights, 2 * reach + 1)[..., None]
                matters |= (spans[..., 1] > near - _STEP) & (spans[..., 0] < near + _OVERHEAD)
    return matters


def _cover(layer: Array, low: Array, rows: list[Array]) -> None:
    """Add boxes for (ny, nx, 2) spans, cutting each rectangle in two until a box fits it."""
    pending = [(layer, low)]
    while pending:
        part, corner = pending.pop()
        i, j = np.nonzero(np.isfinite(part[..., 1]))
        if not len(i):
            continue
        part = part[i.min() : i.max() + 1, j.min() : j.max() + 1]
        corner = corner + [j.min(), i.min()]
        if len(i) == part[..., 1].size and (box := _fitted(part, corner)) is not None:
            rows.append(box)
        else:
            axis, at = _best_cut(part)
            before, after = np.split(part, [at], axis)
            pending += [(before, corner), (after, corner + np.array([axis, 1 - axis]) * at)]
        if len(rows) > MAX_BOXES:
            raise InputError(f"its upper storeys take more than {MAX_BOXES:,} boxes; crop it")


def _fitted(part: Array, corner: Array) -> Array | None:
    """The box under the plane of a full rectangle's tops, if that is true to them."""
    bottom, top = np.moveaxis(part.astype(float), 2, 0)
    offsets = [
        RESOLUTION * (index - index.mean()) * (count >= _LEAST_TILTED)
        for index, count in zip(np.indices(top.shape), top.shape, strict=True)
    ]
    north, east = (float((axis * top).sum() / max((axis**2).sum(), 1e-9)) for axis in offsets)
    plane = top.mean() + north * offsets[0] + east * offsets[1]
    depths = top - bottom
    depth = max(float(depths.mean()), _THINNEST)
    tilted = np.abs(plane - top.mean()).max() > _TOP_ERROR / 2
    if np.abs(top - plane).max() > _TOP_ERROR or np.ptp(depths) > _BOTTOM_ERROR:
        return None
    if tilted and np.hypot(east, north) > _STEEPEST:
        return None
    ahead = np.array([1.0, 0.0, east * tilted])
    up = np.cross(ahead, [0.0, 1.0, north * tilted])
    turn = np.column_stack([ahead, np.cross(up, ahead), up])
    turn /= np.linalg.norm(turn, axis=0)
    sides = RESOLUTION * np.array(top.shape[::-1]) / np.diag(turn)[:2]
    middle = RESOLUTION * (corner + (np.array(top.shape[::-1]) - 1) / 2)
    centre = np.append(middle, top.mean()) - turn[:, 2] * depth / 2
    return pack_box(centre, np.append(sides, depth) / 2, turn)


def _best_cut(part: Array) -> tuple[int, int]:
    """The axis, and the index along it, of the line that most of an edge lies on."""
    values = np.nan_to_num(part, nan=1e6)
    best = (-1.0, 0, 0)
    for axis in (0, 1):
        if (count := part.shape[axis]) > 1:
            jumps = np.abs(np.diff(values, axis=axis)) > (_BOTTOM_ERROR, 2 * _TOP_ERROR)
            middling = np.sqrt(np.minimum(np.arange(1, count), np.arange(count - 1, 0, -1)))
            scores = jumps.any(axis=2).sum(axis=1 - axis) + 0.5 * middling
            best = max(best, (float(scores.max()), axis, int(scores.argmax()) + 1))
    return best[1], best[2]
