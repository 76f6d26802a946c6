"""Of the several surfaces in each cell, the one that the feet would meet, coming from the robot.

Patches with less than the robot's headroom between them form a stack, whose top is a surface. A
flood from under the robot picks one stack in each cell: first where the robot can walk, and then
over walls, drops and unknown ground. It does not come back over or under the robot more steeply
than a flight could, so another storey never hides the unseen part of the robot's own.
"""

import math
from typing import NamedTuple

import numpy as np

from firl_core.terrain_map import SUNKEN
from firl_geometry.arrays import Array
from firl_geometry.jit import inline_kernel, kernel, noalloc_kernel
from firl_terrain.mapping.patches import (
    CONFIRMED,
    NO_STEP,
    NONE,
    OBSTACLE,
    OFFSET_STEPS,
    STEEP_RAYS,
    STOREY,
    is_overlooked,
    note_level,
)
from firl_terrain.mapping.surface import DIPPED, MAX_PITCH, MAX_TREAD, MIN_RISER

SHEET_LAYERS = ("height", "height_sigma", "span", "bound", "void", "centroid_x", "centroid_y")
_HEIGHT, _SIGMA, _SPAN, _BOUND, _VOID, _X, _Y, _DEPTH, _LIFT = range(9)
# The flood's queues, in order of priority. A flight is followed to its end before the floor
# under its open treads is, and the nearer of two before the other can spill over it.
_FLIGHT, _WALKING, _BEYOND = range(3)
_UNQUEUED = 3
# What the flood keeps of a cell.
_VISIT = np.dtype(
    [
        ("approach", "f4"),  # the height at which it was approached
        ("level", "f4"),  # that of the ground last walked on
        ("run", "i2"),  # steps since then
        ("flight", "i2"),  # steps for which the last riser still counts; negative if it led down
    ]
)
_FLIGHT_REACH = 1.0  # m from a riser
# A tread is seen only from this far above it, m. From lower down, the floor shows under it.
_VIEW_HEIGHT = 0.3
_LOW_CEILING = 1.5  # m
_CRISP = 0.012  # m: the spread of returns from a hard, level surface
_LEAST_SIGMA = 0.007  # m
_UNSEEN_TOP_SIGMA = 0.04  # m, where only the front or the underside has been in view
_PILE_GAP = 0.16  # m between the patches of one vertical face
_FACE_TOP = 1.7  # spreads from the middle of a patch on a face to its end
# A first cell's row and column, the step to the next in rows and columns, and how many to look at.
_Ahead = tuple[int, int, int, int, int]


class Walker(NamedTuple):
    """What the flood needs of the robot and the settings."""

    resolution: float
    headroom: float
    step_height: float
    void_after: float


class _Queues(NamedTuple):
    best: Array  # by cell, the first queue that it has been put in
    places: Array  # by queue, the row and column of each entry
    heads: Array
    tails: Array


def flood_sheet(
    cells: Array, patches: Array, starts: Array, level: float, walker: Walker
) -> dict[str, Array]:
    """`SHEET_LAYERS` over (ny, nx) `cells`, and three more layers.

    Those are the `level` at which each cell was approached, the `depth` of its stack, and the
    `lift` of `lift_faces`.

    `starts` (n, 2) are the rows and columns under the robot, where the ground is at about `level`.
    """
    out = np.zeros((*cells.shape, 9), np.float32)
    out[..., _HEIGHT] = out[..., _BOUND] = np.nan
    visits = np.empty(cells.shape, _VISIT)
    blank = (cells["top"] == NONE) & np.isnan(cells["level"])
    queues = _Queues(
        np.full(cells.shape, _UNQUEUED, np.int8),
        np.empty((3, cells.size, 2), np.uint16),
        *np.zeros((2, 3), np.int64),
    )
    middle = round(starts[:, 0].mean()), round(starts[:, 1].mean())
    _flood(cells, patches, blank, starts, middle, level, walker, visits, queues, out)
    return dict(
        zip((*SHEET_LAYERS, "depth", "lift"), np.moveaxis(out, 2, 0).copy(), strict=True),
        level=visits["approach"],
    )


@noalloc_kernel
def _flood(
    cells: Array,
    patches: Array,
    blank: Array,
    starts: Array,
    middle: tuple[int, int],
    level: float,
    walker: Walker,
    visits: Array,
    queues: _Queues,
    out: Array,
) -> None:
    """Most cells are `blank`, with neither patches nor notes, and their layers stay as they are."""
    rows, columns = cells.shape
    queued, places, heads, tails = queues
    middle_row, middle_column = middle
    shadow = int(MAX_TREAD / walker.resolution) + 1
    riser = walker.step_height + MIN_RISER / 2
    after_riser = int(_FLIGHT_REACH / walker.resolution)
    overhead = max(_LOW_CEILING, walker.headroom)
    for k in range(len(starts)):
        i = starts[k, 0]
        j = starts[k, 1]
        top = _fill(out, i, j, cells[i, j], patches, level, 0.5, walker)
        walks = abs(top - level) <= riser
        visit = visits[i, j]
        visit.approach = level
        visit.level = top if walks else level
        visit.run = 0
        visit.flight = -shadow  # so a riser down is found as soon as a wall's ragged face is
        _enqueue(queues, _FLIGHT if walks else _BEYOND, i, j)
    while True:
        queue = 0
        while queue <= _BEYOND and heads[queue] == tails[queue]:
            queue += 1
        if queue > _BEYOND:
            return
        row = places[queue, heads[queue], 0]
        column = places[queue, heads[queue], 1]
        heads[queue] += 1
        if queued[row, column] != queue:
            continue
        last = visits[row, column]
        here = last.level
        run = min(last.run + 1, 10_000)
        climb = walker.step_height + MAX_PITCH * (run - 1) * walker.resolution
        on_flight = last.flight > 0
        settled = _BEYOND if queue == _BEYOND else _WALKING
        for di, dj in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            i = row + di
            j = column + dj
            if not (0 <= i < rows and 0 <= j < columns) or queued[i, j] <= settled:
                continue
            if abs(here - level) > STOREY and di * (i - middle_row) + dj * (j - middle_column) <= 0:
                apart = math.hypot(i - middle_row, j - middle_column) * walker.resolution
                if abs(here - level) > riser + MAX_PITCH * apart:
                    continue
            visit = visits[i, j]
            top = math.nan
            walks = False
            if not blank[i, j]:
                top = _fill(out, i, j, cells[i, j], patches, here, climb, walker)
                # A storey that the robot has come down from is no wall, where the floor is unseen.
                unseen = top - out[i, j, _DEPTH] > max(here, level) + overhead
                ahead = i, j, di, dj, 3 * shadow // 2 - run
                if on_flight and top < here - MIN_RISER:
                    unseen = _may_hide_tread(cells, patches, ahead, here, walker)
                    unseen |= _is_inside_face(cells, patches, ahead, here, walker)
                if queue != _BEYOND and top < here - riser:
                    unseen |= _is_behind_nose(cells, patches, ahead, here, walker)
                if unseen:
                    top = math.nan
                    out[i, j, _HEIGHT] = top
                    out[i, j, _SPAN] = 0.0
                walks = abs(top - here) <= min(climb, walker.step_height + STOREY) + MIN_RISER / 2
                if on_flight and abs(top - here) <= riser:
                    # What lies under the tread before it does not make a riser a wall.
                    out[i, j, _SPAN] = min(out[i, j, _SPAN], max(top - here, 0.0))
                elif (on_flight and top < here) or out[i, j, _SPAN] >= np.float32(walker.headroom):
                    walks = False
            flight = last.flight - np.sign(last.flight)
            if walks and abs(top - here) >= MIN_RISER:
                flight = after_riser if top > here else -after_riser
            if flight < 0 and not _is_in_well(cells[i, j], patches, here, level, walker):
                flight = 0
            to = _FLIGHT if flight and queue != _BEYOND else _WALKING
            if not walks and (top == top or run > shadow or queue == _BEYOND):
                to = _BEYOND
            fell = walks or top < here
            visit.approach = here
            visit.level = top if fell else here
            visit.run = 0 if fell else run
            visit.flight = flight
            if to < queued[i, j]:
                _enqueue(queues, to, i, j)


@inline_kernel
def _enqueue(queues: _Queues, queue: int, i: int, j: int) -> None:
    queues.best[i, j] = queue
    queues.places[queue, queues.tails[queue], 0] = i
    queues.places[queue, queues.tails[queue], 1] = j
    queues.tails[queue] += 1


@inline_kernel
def _is_in_well(cell: np.record, patches: Array, here: float, level: float, walker: Walker) -> bool:
    """Whether feet at `here` are beside the robot or a few steps down, with no floor over them."""
    index, _bottom = _stack_met(cell, patches, level, walker.headroom)
    covered = index != NONE and patches[index].z > here + walker.step_height
    return bool(-2 * walker.step_height < level - here <= STOREY and not covered)


@noalloc_kernel
def _may_hide_tread(
    cells: Array, patches: Array, ahead: _Ahead, level: float, walker: Walker
) -> bool:
    """Whether an open tread at `level` may go on, unseen, over what was seen from under it.

    It must end in more of itself, or in the front of the next.
    """
    i, j, di, dj, count = ahead
    for _ in range(count):
        if not (2 <= i < cells.shape[0] - 2 and 2 <= j < cells.shape[1] - 2):
            break
        for aside in (0, -1, 1, -2, 2):  # from afar, the thin front of a tread is dotted
            cell = cells[i + aside * dj, j + aside * di]
            index, _bottom = _stack_met(cell, patches, level, walker.headroom)
            rise = patches[index].z - level if index != NONE else math.nan
            if (MIN_RISER if aside else -MIN_RISER) < rise <= walker.step_height + MIN_RISER / 2:
                return True
            seen = not aside and index != NONE
            if seen and (rise > 0.0 or patches[index].eye > level + _VIEW_HEIGHT):
                return False
        i += di
        j += dj
    return False


@noalloc_kernel
def _is_inside_face(
    cells: Array, patches: Array, ahead: _Ahead, level: float, walker: Walker
) -> bool:
    """Whether a low cell was seen only from below `level`, and has nothing behind it.

    Noise puts such returns just inside the face of a landing.
    """
    i, j, di, dj, _count = ahead
    if not (0 <= i + di < cells.shape[0] and 0 <= j + dj < cells.shape[1]):
        return False
    index, _bottom = _stack_met(cells[i, j], patches, level, walker.headroom)
    behind, _bottom = _stack_met(cells[i + di, j + dj], patches, level, walker.headroom)
    return bool(behind == NONE and patches[index].eye < level)


@noalloc_kernel
def _is_behind_nose(
    cells: Array, patches: Array, ahead: _Ahead, level: float, walker: Walker
) -> bool:
    """Whether the floor shows in a nose's shadow, where an open tread below `level` lies unseen.

    That tread must come into view, and end in a nose of its own.
    """
    i, j, di, dj, count = ahead
    tread = math.nan
    for _ in range(count):
        if not (0 <= i < cells.shape[0] and 0 <= j < cells.shape[1]):
            break
        index, _bottom = _stack_met(cells[i, j], patches, level, walker.headroom)
        fall = level - patches[index].z if index != NONE else math.nan
        if fall < MIN_RISER or fall > tread + MIN_RISER:
            return fall >= MIN_RISER
        if fall <= walker.step_height + MIN_RISER / 2:
            tread = fall
        i += di
        j += dj
    return False


@inline_kernel
def _is_slab(patches: Array, index: int) -> bool:
    """Whether a patch has air under it, as an open tread does, and so is neither face nor grass."""
    patch = patches[index]
    below = patch.below
    while below != NONE and patches[below].evidence != CONFIRMED:
        below = patches[below].below
    gap = patch.z - patches[below].z
    return bool(below != NONE and gap > (MIN_RISER if patch.spread < _CRISP else 2 * _PILE_GAP))


@kernel
def lift_faces(height: Array, lift: Array, span: Array) -> None:
    """A face ends above the middle of its top patch, though not above a tread behind it."""
    middles = height.copy()
    for i in range(2, height.shape[0] - 2):
        for j in range(2, height.shape[1] - 2):
            if lift[i, j] > 0.0 and middles[i, j] == middles[i, j]:
                behind = -math.inf
                for a in range(i - 2, i + 3):
                    for b in range(j - 2, j + 3):
                        if lift[a, b] == 0.0 and middles[a, b] > behind:
                            behind = middles[a, b]
                raised = lift[i, j]
                if behind > middles[i, j] - MIN_RISER / 2:
                    raised = min(raised, max(behind - middles[i, j], 0.0))
                height[i, j] += raised
                span[i, j] += raised


@kernel
def charge_unseen(cells: Array, height: Array, level: Array, near: Array, looked: float) -> None:
    """Add the time spent looking to those of the rows and columns `near` that are still unseen."""
    for k in range(len(near)):
        i = near[k, 0]
        j = near[k, 1]
        if math.isnan(height[i, j]):
            note_level(cells[i, j], level[i, j])
            cells[i, j].unseen += looked


@inline_kernel
def _fill(
    out: Array,
    i: int,
    j: int,
    cell: np.record,
    patches: Array,
    level: float,
    climb: float,
    walker: Walker,
) -> float:
    """Write a cell's layers, for feet at `level` that could be `climb` higher by now."""
    index, bottom = _stack_met(cell, patches, level, walker.headroom)
    noted = abs(cell.level - level) <= STOREY
    mark = cell.mark if noted else 0
    top = math.nan
    span = 0.0
    out[i, j, _LIFT] = out[i, j, _DEPTH] = 0.0
    if index != NONE:
        patch = patches[index]
        top = patch.z
        out[i, j, _DEPTH] = top - bottom
        if patch.below != NONE and patch.z - patches[patch.below].z < _PILE_GAP:
            out[i, j, _LIFT] = _FACE_TOP * patch.spread
        # What hangs too high for any stairs to lead to it is in the way, down to the ground.
        foot = max(bottom, min(level, top) - climb + walker.step_height)
        span = top - (level if bottom > level + climb else foot)
        if top <= level + climb and _is_slab(patches, index):
            span = out[i, j, _DEPTH] = 0.0
        elif patch.eye < top and top - bottom > walker.headroom:
            span = max(span, top - bottom)  # a wall stays one, though the flood come along its top
        least = _LEAST_SIGMA if patch.eye > patch.z else _UNSEEN_TOP_SIGMA
        out[i, j, _SIGMA] = max(math.sqrt(patch.variance), least)
        out[i, j, _X] = patch.x / OFFSET_STEPS * walker.resolution
        out[i, j, _Y] = patch.y / OFFSET_STEPS * walker.resolution
    if mark & OBSTACLE and not top > level + walker.headroom:
        top = level + walker.headroom
        span = out[i, j, _DEPTH] = walker.headroom
    elif mark == NO_STEP and not top > min(level, cell.level) + MIN_RISER:
        top = math.nan
        span = 0.0
    out[i, j, _HEIGHT] = top
    out[i, j, _SPAN] = span
    out[i, j, _BOUND] = cell.bound if noted else math.nan
    if mark == NO_STEP:
        out[i, j, _BOUND] = level - STOREY  # so that it is not filled in as a shadow
    is_void = noted and (cell.unseen >= walker.void_after or mark == NO_STEP)
    low = SUNKEN if cell.steep >= STEEP_RAYS else DIPPED
    out[i, j, _VOID] = 1.0 if is_void else low * (noted and cell.sunken)
    return top


@inline_kernel
def _stack_met(cell: np.record, patches: Array, level: float, headroom: float) -> tuple[int, float]:
    """The top patch and the bottom of the highest stack that a body at `level` cannot pass under.

    Failing that it is the lowest, if that was seen from above, and so is no ceiling.
    """
    top = NONE
    bottom = math.inf
    index = cell.top
    while index != NONE:
        patch = patches[np.uint32(index)]
        if patch.evidence == CONFIRMED and not is_overlooked(patch, level):
            if bottom - patch.z > headroom:
                if bottom < level + headroom:
                    return top, bottom
                top = index
            bottom = patch.z - _FACE_TOP * patch.spread
        index = patch.below
    if top != NONE and (bottom < level + headroom or patches[top].eye > patches[top].z):
        return top, bottom
    return NONE, bottom
