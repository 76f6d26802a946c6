"""From a seed to a building that is known to have a way to its goal, or known to have none."""

import math
from typing import NamedTuple

import numpy as np

from firl_sim.worlds.buildings import one_storey, several_storeys
from firl_sim.worlds.buildings.draft import Draft
from firl_sim.worlds.buildings.passability import GENEROUS, SLIM, shortest_way
from firl_sim.worlds.world import World

FAMILIES = {
    "office": one_storey.office,
    "stair_tower": several_storeys.stair_tower,
    "warehouse": one_storey.warehouse,
    "dock": several_storeys.dock,
    "mezzanine": several_storeys.mezzanine,
    "plant_room": one_storey.plant_room,
    "catwalk": several_storeys.catwalk,
    "yard": one_storey.yard,
}
_DRAWS = 100


class Building(NamedTuple):
    """`way_length` is the shortest way's, m, and is infinite if there is none."""

    family: str
    world: World
    way_length: float

    @property
    def passable(self) -> bool:
        """Whether there is a way."""
        return math.isfinite(self.way_length)


def family_of(seed: int) -> str:
    """The families take turns. They shift by one every 40 seeds, so each has some with no way."""
    return list(FAMILIES)[(seed + seed // 40) % len(FAMILIES)]


def generate(seed: int) -> Building:
    """A seed that ends in 9 has no way. Of the others, about half are walked from the far end."""
    family = family_of(seed)
    sealed = seed % 10 == 9
    random = np.random.default_rng([seed, 3])
    for _ in range(_DRAWS):
        draft = Draft(random, sealed)
        ends = FAMILIES[family](draft)
        world = draft.world(*(ends if sealed or draft.chance(0.5) else ends[::-1]))
        building = Building(family, world, shortest_way(world, SLIM if sealed else GENEROUS))
        if building.passable != sealed:
            return building
    raise RuntimeError(f"no {family} with the right outcome in {_DRAWS} draws")
