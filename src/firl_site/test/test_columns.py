"""A site's fine surfaces, in blocks."""

import numpy as np

from firl_site.building.from_cloud import SIDE, filled
from firl_site.columns import Columns, merged


def test_a_block_with_ground_only_in_its_margin_is_left_out():
    spans = np.array([[-0.1, 0.0]])
    cells = {(0, 0): SIDE * 100 + 100, (1, 0): 0}
    blocks = {
        key: filled(merged(np.array([cell]), spans, SIDE, 0.7), 4.0, 0.7)
        for key, cell in cells.items()
    }
    ground = Columns.of(blocks)
    assert ground.keys == {(0, 0)}
