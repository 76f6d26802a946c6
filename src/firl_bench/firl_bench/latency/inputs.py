"""Seeded inputs for the commands, small and large. `python -m` writes them: FOLDER SEED."""

import sys
from pathlib import Path

import numpy as np

from firl_bench.planner.lattice import DENSITY
from firl_bench.planner.random_maps import RESOLUTION, RandomMap
from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_geometry.arrays import Array
from firl_planner.envelope.identify.log import write_csv_log
from firl_planner.envelope.identify.synthetic import SkewedTruth, independent_log
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_tools.commands.plan import COLUMNS

_LARGEST = 3000  # cells along a side of the largest map that is read
_SCAN_SIDES = {"small": 100, "large": 400}  # cells


def write_inputs(folder: Path, seed: int) -> None:
    """Maps with queries on them, scans of the same ground, and logs of commands and speeds."""
    random = np.random.default_rng(seed)
    shared = SharedConfig()
    world = RandomMap.draw(random, 20.0, DENSITY, 0.2)
    terrain = world.terrain
    field = CostMapper(CostConfig(), shared).build(
        terrain.sealed(), limits_envelope(shared.robot.limits)
    )
    for distance in (2, 15):
        while (query := world.query(random, field, distance, distance)) is None:
            pass
        _write_queries(folder / f"{distance}m.csv", query)
    _write_queries(folder / "many.csv", random.uniform(-3, 3, (1000, 6)))
    terrain.save(folder / "map.npz")
    wider = (0, _LARGEST - len(terrain.height))
    np.savez_compressed(
        folder / "largest.npz",
        height=np.pad(terrain.height, wider, "symmetric"),
        normal=np.pad(terrain.normal, (wider, wider, (0, 0)), "edge"),
        resolution=RESOLUTION,
        origin=terrain.origin,
    )
    for size, side in _SCAN_SIDES.items():
        places = random.uniform(0, side, (4 * side**2, 2))
        heights = terrain.height[tuple(places.astype(int).T)]
        np.savetxt(folder / f"{size}.xyz", np.c_[RESOLUTION * places[:, ::-1], heights], "%.3f")
    for size, count in (("small", 3000), ("large", 60_000)):
        write_csv_log(folder / f"{size}.csv", independent_log(SkewedTruth(), seed, count))


def _write_queries(path: Path, ends: Array) -> None:
    np.savetxt(path, ends.reshape(-1, 6), delimiter=",", header=",".join(COLUMNS), comments="")


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), int(sys.argv[2]))
