"""Stairs, gaps and narrow supports, when the operator has not allowed them."""

import numpy as np
import pytest

from firl_core.robot import SharedConfig
from firl_geometry.envelope import Envelope
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.cost.features import find_features
from firl_terrain.mapping.surface import build_terrain_map

SHARED = SharedConfig()
ALL = ("stairs", "gaps", "narrow")
ACROSS = np.linspace([-2, 0, 0], [2, 0, 0], 161)
GROUND = {
    "stairs": lambda x, y: 0.17 * np.clip(np.floor(x / 0.28) + 2, 0, 5),
    "frayed stairs": lambda x, y: GROUND["stairs"](x - 0.05 * (y % 0.15 < 0.05), y),
    "holed stairs": lambda x, y: GROUND["stairs"](x, y) - (abs(x - 0.14) < 0.05),
    "railed stairs": lambda x, y: np.select(
        [abs(y) > 0.5, (abs(y) > 0.42) & (x < 0.2)],
        [np.where(x < 0.1, 0, np.nan), GROUND["stairs"](x, y) + 0.45],
        GROUND["stairs"](x, y),
    ),
    "open-sided stairs": lambda x, y: GROUND["stairs"](x, y) * (abs(y) < 0.5),
    "kerbed ledge": lambda x, y: (
        np.select([abs(y) > 0.5, abs(y) > 0.38], [-1, 0.15]) * (abs(x) < 1)
    ),
    "gaps": lambda x, y: -0.5 * (abs(x) < 0.06),
    "narrow": lambda x, y: -1.0 * ((abs(x) < 0.8) & (abs(y) > 0.35)),
    "doorway": lambda x, y: 1.0 * ((abs(x) < 0.15) & (abs(y) > 0.42)),
    "hollow doorway": lambda x, y: np.where(
        (abs(x) < 0.2) & (abs(y) > 0.42), np.where((abs(x) < 0.1) & (abs(y) > 0.5), np.nan, 1), 0
    ),
    "kerb": lambda x, y: 0.12 * (x > 0),
    "ramp": lambda x, y: 0.25 * x,
}


def field_of(ground, refuse, void=1.0):
    axis = np.arange(-3.5, 3.5, 0.05) + 0.025
    height = ground(*np.meshgrid(axis, axis))
    terrain = build_terrain_map(
        0, 0.05, axis[[0, 0]], SHARED.robot, height, void=void * np.isnan(height)
    )
    return CostMapper(CostConfig(refuse=refuse), SHARED).build(
        terrain, Envelope.randers(1, 1, 1, 1)
    )


def passable(ground, refuse):
    field = field_of(GROUND[ground], refuse)
    assert field.margin(ACROSS[0]) > 0
    return field.margin(ACROSS).min() >= 0


@pytest.mark.parametrize("ground", ALL)
def test_each_is_barred_by_its_own_refusal_and_by_no_other(ground):
    assert not passable(ground, (ground,))
    assert passable(ground, tuple(other for other in ALL if other != ground))


def test_the_frayed_edges_of_treads_are_no_gaps_but_a_deep_slot_in_one_is():
    assert passable("frayed stairs", ("gaps", "narrow"))
    assert passable("holed stairs", ("narrow",)) and not passable("holed stairs", ("gaps",))


def test_a_ray_that_passes_a_frayed_tread_shows_no_gap():
    axis = np.arange(-3.5, 3.5, 0.05) + 0.025
    x, y = np.meshgrid(axis, axis)
    stairs = GROUND["stairs"](x, y)
    unseen = (abs(x - 0.07) < 0.03) & (abs(y) < 0.3)
    height = np.where(unseen, np.nan, stairs)
    mapper = CostMapper(CostConfig(refuse=("gaps",)), SHARED)
    for depth, open_ in ((0.15, True), (0.5, False)):
        bound = np.where(unseen, stairs - depth, np.nan)
        terrain = build_terrain_map(0, 0.05, axis[[0, 0]], SHARED.robot, height, bound=bound)
        field = mapper.build(terrain, Envelope.randers(1, 1, 1, 1))
        assert (field.margin(ACROSS).min() >= 0) == open_


def test_the_floor_behind_a_rail_is_no_drop_for_the_treads_above_its_end():
    field = field_of(GROUND["railed stairs"], ("gaps", "narrow"), void=0.0)
    assert field.margin(ACROSS).min() >= 0


@pytest.mark.parametrize("ground", ["open-sided stairs", "kerbed ledge"])
def test_a_side_without_a_rail_is_a_drop(ground):
    assert passable(ground, ("gaps",)) and not passable(ground, ("narrow",))


@pytest.mark.parametrize("ground", ["doorway", "hollow doorway", "kerb", "ramp"])
def test_ordinary_ground_stays_open(ground):
    assert passable(ground, ALL)


@pytest.mark.parametrize(
    ("unknown", "wall", "refuse", "open_"),
    [
        (lambda x, y: y > 0.45, False, ALL, False),
        (lambda x, y: y > 0.6, False, ALL, True),
        (lambda x, y: y > 0.45, False, ("gaps", "narrow"), True),
        (lambda x, y: y > 0.45, True, ALL, True),
        (lambda x, y: (abs(x) < 0.15) & (abs(y - 0.5) < 0.15), False, ALL, True),
    ],
    ids=["near", "further", "stairs allowed", "a wall's shadow", "a small hole"],
)
def test_broad_unknown_ground_gets_the_berth_of_a_drop(unknown, wall, refuse, open_):
    def ground(x, y):
        return np.where(unknown(x, y), np.nan, 1.0 * wall * (y > 0.35))

    assert (field_of(ground, refuse, void=0.0).seen_margin(ACROSS).min() > 0.1) == open_


@pytest.mark.parametrize(("cells_wide", "barred"), [(2, False), (5, True)])
def test_a_drop_that_is_proved_in_a_wide_slot_holds_along_it(cells_wide, barred):
    height = np.zeros((120, 80))
    height[:, 40 : 40 + cells_wide] = np.nan
    void = np.zeros(height.shape)
    void[58:62] = 1
    bound = np.full(height.shape, -0.1)
    robot = SHARED.robot
    terrain = build_terrain_map(0, 0.05, (0, 0), robot, height, bound=bound, void=void)
    unsupported = find_features(terrain.padded(), robot).unsupported.any(axis=1)
    assert (unsupported[35:85] == barred).all()
    assert not unsupported[:25].any()
