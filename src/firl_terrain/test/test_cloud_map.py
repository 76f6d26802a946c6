"""Maps from finished scans, the files that they come from, and MAP.npz."""

import math

import numpy as np
import pypcd4
import pytest

from firl_core.robot import RobotConfig, SharedConfig
from firl_core.terrain_map import TerrainMap
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_terrain.config import CostConfig
from firl_terrain.cost.cost_mapper import CostMapper
from firl_terrain.mapping.surface import build_terrain_map
from firl_terrain.scans.cloud_map import map_cloud
from firl_terrain.scans.load import ScanOptions, map_scan
from firl_terrain.scans.readers import read_scan

ROBOT = RobotConfig()
POINTS = np.array([[500_000.125, 5_200_000.003, 301.5], [1, 2, 3], [-4, 5, 6.25]])
PCD = "VERSION .7\nFIELDS i x y z\nSIZE 4 4 4 4\nTYPE F F F F\n"
PCD += "WIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA ascii\n"
PLY = (
    "ply\nformat {} 1.0\ncomment data here\nelement vertex 3\nproperty uchar red\n"
    "property double x\nproperty double y\nproperty float z\n"
    "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
)
ROWS = "".join(f"7 {x!r} {y!r} {z!r}\n" for x, y, z in POINTS.tolist())


def scan(ground, count=60_000, noise=0.003, seed=0):
    random = np.random.default_rng(seed)
    x, y = random.uniform(-1.5, 1.5, (2, count))
    return np.column_stack([x, y, ground(x, y) + random.normal(0, noise, count)])


def build(terrain):
    return CostMapper(CostConfig(), SharedConfig()).build(terrain, Envelope.randers(1, 0.5, 0.4, 1))


@pytest.mark.parametrize("resolution", [0.04, 0.05])
def test_normals_on_a_noisy_plane_are_within_two_degrees(resolution):
    tilt = math.radians(15)
    terrain = map_cloud(scan(lambda x, y: math.tan(tilt) * y, noise=0.01), resolution, ROBOT)
    cosines = terrain.normal[terrain.known] @ [0, -math.sin(tilt), math.cos(tilt)]
    errors = np.arccos(np.minimum(cosines, 1))
    assert np.degrees(np.percentile(errors, 95)) < 2
    claimed = np.sqrt(np.mean(terrain.normal_sigma[terrain.known] ** 2))
    assert claimed == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.4)


def test_a_ceiling_is_ignored_even_where_it_has_no_floor_under_it():
    floor = scan(lambda x, y: np.where(np.hypot(x, y) < 0.5, np.nan, 0))
    ceiling = scan(lambda x, y: 2.2 + 0.1 * x, count=8000, seed=1)
    terrain = map_cloud(np.concatenate([ceiling, floor]), 0.05, ROBOT)
    assert np.nanmax(terrain.height) < 0.02
    assert build(terrain).why((0.3, 0, 0))[1].endswith("drop")


def test_a_high_platform_is_no_ceiling_and_a_low_table_is_an_obstacle():
    floor = scan(lambda x, y: 1.5 * (x > 0.51))
    table = scan(lambda x, y: np.where(x < -1, 0.6, np.nan), seed=1)
    field = build(map_cloud(np.concatenate([floor, table]), 0.05, ROBOT))
    heights = field.height_at([(-1.2, 0), (0, 0), (0.6, 0), (1.4, 0)])
    np.testing.assert_allclose(heights, [0.6, 0, 1.5, 1.5], atol=0.01)


def test_stray_and_invalid_points_leave_no_mark():
    junk = [(0.5, 0.5, 5.4), (-0.5, 0.5, 2), (0, 0, 0), (np.inf, 0, 5), (1, np.nan, 5)]
    terrain = map_cloud(np.concatenate([scan(lambda x, y: 5), junk]), 0.05, ROBOT)
    np.testing.assert_allclose(terrain.height[terrain.known], 5, atol=0.02)


def test_survey_coordinates_give_the_same_map():
    points = scan(lambda x, y: 0.2 * x + 0.5 * (y > 1))
    far = np.array([500_000, 5_200_000, 300])
    here, there = (map_cloud(p, 0.05, ROBOT) for p in (points, points + far))
    np.testing.assert_allclose(there.height - 300, here.height, atol=1e-4)
    np.testing.assert_allclose(there.origin - far[:2], here.origin, atol=1e-6)
    pose = np.array([0.01, 0.613, 0.1])
    assert build(there).margin(pose + far * (1, 1, 0)) == pytest.approx(build(here).margin(pose))


def test_a_scan_too_wide_is_refused_until_it_is_cropped():
    with pytest.raises(InputError, match="crop it"):
        map_cloud(POINTS, 0.05, ROBOT)
    assert map_cloud(POINTS, 0.05, ROBOT, (-9, 9, -9, 9, 0, 4)).known.sum() == 1
    with pytest.raises(InputError, match="no finite point inside the crop"):
        map_cloud(POINTS, 0.05, ROBOT, (-9, 9, -9, 9, 0, 1))


def test_single_unseen_cells_are_filled_and_larger_holes_are_not():
    height = np.zeros((20, 20))
    height[3, 3] = height[10:12, 10:12] = np.nan
    known = build_terrain_map(0, 0.05, (0, 0), ROBOT, height).known
    assert known[3, 3] and (~known).sum() == 4


@pytest.mark.parametrize(("rise", "filled"), [(0.17, True), (0.0, False), (0.34, False)])
def test_a_shadow_is_filled_only_between_treads_one_riser_apart(rise, filled):
    height = np.tile([rise] * 6 + [np.nan] * 4 + [0] * 6, (9, 1))
    shadow = build_terrain_map(0, 0.05, (0, 0), ROBOT, height).height[4, 6:10]
    np.testing.assert_array_equal(shadow, 0 if filled else np.nan)


@pytest.mark.parametrize("resolution", [0.04, 0.05])
def test_the_real_staircase_is_a_flight_that_can_be_climbed(shared, resolution):
    mapped = map_scan(shared / "data/scans/anymal_stairs.pcd", ROBOT, ScanOptions(resolution))
    field = build(mapped.terrain.sealed())
    poses = np.linspace((2.1, 0.75, 0), (4.3, 0.8, 0), 45)
    assert (field.margin(poses) > 0.04).all()
    assert (field.margin(poses[1:33] + (0, 0, math.pi)) < 0).all()
    np.testing.assert_allclose(field.height_at(poses[[0, -1]]), [0.60, 1.28], atol=0.03)


def binary_ply(name, order):
    row = np.dtype([("red", "u1"), ("x", "f8"), ("y", "f8"), ("z", "f4")]).newbyteorder(order)
    face = b"\3" + np.arange(3, dtype=f"{order}i4").tobytes()
    return PLY.format(name).encode() + np.array([(7, *p) for p in POINTS], row).tobytes() + face


@pytest.mark.parametrize(
    "contents",
    [
        (PCD + ROWS).encode(),
        ("# a title\n" + PCD.lower() + "\n" + ROWS.replace(" ", "\t") + "\n").encode("utf-8-sig"),
        (PCD + ROWS.replace(" ", ", ")).replace("\n", "\r\n").encode(),
        (PLY.format("ascii") + ROWS + "3 0 1 2\n").encode(),
        binary_ply("binary_little_endian", "<"),
        binary_ply("binary_big_endian", ">"),
    ],
)
def test_every_layout_gives_the_same_points(tmp_path, contents):
    (tmp_path / "scan").write_bytes(contents)
    np.testing.assert_array_equal(read_scan(tmp_path / "scan").points, POINTS)


@pytest.mark.parametrize("encoding", ["binary", "binary_compressed"])
def test_binary_pcd_is_read_whole_or_refused(tmp_path, encoding):
    path = tmp_path / "scan.pcd"
    points = np.tile(POINTS, (50, 1))
    cloud = pypcd4.PointCloud.from_points(points, ("x", "y", "z"), [np.float64] * 3)
    cloud.save(path, pypcd4.Encoding(encoding))
    np.testing.assert_array_equal(read_scan(path).points, points)
    path.write_bytes(path.read_bytes()[:-24])
    with pytest.raises(InputError, match=r"cut short|holds only 149"):
        read_scan(path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\0" * 99, "not a PCD or PLY"),
        (PCD.encode(), "holds only 0"),
        ((PCD + ROWS + ROWS).encode(), "holds more"),
        ((PCD + ROWS.replace("6.25", "six")).encode(), "six"),
        ((PCD + ROWS.replace(".", ",")).encode(), "7 numbers"),
        ((PCD.replace(" z", " w") + ROWS).encode(), "x, y and z"),
        (PCD.replace("POINTS 3", "POINTS 9999999999").encode(), "50,000,000"),
        (PCD.replace("POINTS 3", "POINTS many").encode(), "malformed"),
        (binary_ply("binary_little_endian", "<")[:-21], "holds only 2"),
        (binary_ply("binary_little_endian", "<")[:-2], "faces are cut short"),
    ],
)
def test_a_bad_scan_is_refused_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "scan").write_bytes(contents)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "scan")


PUBLIC = {"height": np.zeros((40, 60)), "normal": np.zeros((40, 60, 3)) + (0, 0, 1)}
PUBLIC |= {"resolution": 0.05, "origin": (-1.5, -1)}


def test_a_map_comes_back_from_its_file(tmp_path):
    terrain = map_cloud(scan(lambda x, y: 0.3 * (x > 0)), 0.05, ROBOT)
    terrain.save(tmp_path / "map.npz")
    loaded = TerrainMap.load(tmp_path / "map.npz")
    np.testing.assert_equal(vars(loaded), vars(terrain))


def test_the_four_public_arrays_are_enough_and_sealing_fences_them_in(tmp_path):
    np.savez(tmp_path / "map.npz", **PUBLIC)
    terrain = TerrainMap.load(tmp_path / "map.npz")
    poses = [(0, 0, 0), (1.2, 0, 0)]
    assert (build(terrain).margin(poses) > 0).tolist() == [True, True]
    assert (build(terrain.sealed()).margin(poses) > 0).tolist() == [True, False]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"height": np.zeros(5)}, "grid"),
        ({"normal": np.zeros((40, 60))}, "shape"),
        ({"resolution": 0}, "between"),
        ({"origin": (0, np.nan)}, "finite"),
        ({"origin": "here"}, "numbers"),
        ({"height": np.array([None])}, "numbers"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, change, cause):
    np.savez(tmp_path / "map.npz", **PUBLIC | change)
    with pytest.raises(InputError, match=cause):
        TerrainMap.load(tmp_path / "map.npz")
