import numpy as np

from firl_terrain.mapping.patches import NONE, PatchGrid, insert


def heights(grid, index):
    found = []
    while index != NONE:
        found.append(float(grid.patches["z"][index]))
        index = grid.patches["below"][index]
    return found


def test_rolling_keeps_the_piles_that_stay_and_frees_every_other_patch():
    grid = PatchGrid(6, np.zeros(2, int))
    grid.reserve(120)
    cells = grid.cells.view(np.recarray)
    patches = grid.patches.view(np.recarray)
    for z, (row, column) in enumerate(np.random.default_rng(0).integers(6, size=(100, 2))):
        patches.z[insert.py_func(cells[row, column], patches, NONE)] = z
    kept = [heights(grid, top) for top in grid.cells["top"][:5, 2:].flat]
    grid.move_to(np.array([2, -1]))
    assert [heights(grid, top) for top in grid.cells["top"][1:, :4].flat] == kept
    assert np.count_nonzero(grid.cells["top"]) == sum(map(bool, kept))
    assert grid.free == len(heights(grid, grid.patches["below"][NONE])) == 120 - sum(map(len, kept))
