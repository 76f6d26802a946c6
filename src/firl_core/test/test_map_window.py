import numpy as np
import pytest

from firl_core.terrain_map import TerrainMap
from firl_geometry.errors import InputError

HEIGHT = np.random.default_rng(0).random((200, 90))
NORMAL = np.random.default_rng(1).random((200, 90, 3))


def stored(path, order="C", save=np.savez_compressed):
    layers = {
        "Height": np.array(HEIGHT, ">f8", order=order),
        "normal": np.array(NORMAL, order=order),
    }
    save(path, resolution=0.1, origin=[-1.0, 2.0], **layers)
    return path


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_only_the_part_round_the_points_is_read(tmp_path, order, save):
    path = stored(tmp_path / "map.npz", order, save)
    part = TerrainMap.load(path, np.array([[2.05, 6.05], [7.55, 14.05]]), reach=1.0)
    assert part.origin == pytest.approx([1.0, 5.0])
    assert np.array_equal(part.height, HEIGHT[30:132, 20:].astype(np.float32))
    assert np.array_equal(part.normal, NORMAL[30:132, 20:].astype(np.float32))


@pytest.mark.parametrize("near", [None, np.array([[2.0, 6.0], [50.0, 6.0]])])
def test_all_is_read_for_no_points_or_for_one_off_the_map(tmp_path, near):
    whole = TerrainMap.load(stored(tmp_path / "map.npz"), near, reach=1.0)
    assert np.array_equal(whole.height, HEIGHT.astype(np.float32))


def test_damage_outside_the_part_is_still_found(tmp_path):
    path = stored(tmp_path / "map.npz")
    data = bytearray(path.read_bytes())
    data[-5000] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="not a"):
        TerrainMap.load(path, np.array([[0.0, 3.0]]), reach=1.0)
