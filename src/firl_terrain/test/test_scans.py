"""Scans as people have them: thinned, meshed, in other formats, units and frames."""

import subprocess
import sys

import collada
import laspy
import numpy as np
import pypcd4
import pytest
import trimesh

from firl_core.robot import RobotConfig
from firl_geometry.errors import InputError
from firl_terrain.scans.load import ScanOptions, map_scan
from firl_terrain.scans.readers import read_scan
from firl_terrain.scans.strays import find_dust

UTM = np.array([500_000.0, 5_200_000.0, 300.0])
Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def floor(count=60_000, size=(6, 4), seed=0):
    random = np.random.default_rng(seed)
    return np.column_stack([random.uniform(0, size, (count, 2)), random.normal(0, 0.003, count)])


def voxels(points, side):
    _, voxel = np.unique(np.floor(points / side + (0, 0, 0.5)), axis=0, return_inverse=True)
    return np.column_stack([np.bincount(voxel, c) / np.bincount(voxel) for c in points.T])


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def sheet(z=0.0, size=(6, 4)):
    corners = [(0, 0, z), (size[0], 0, z), (*size, z), (0, size[1], z)]
    return trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)])


def heights(terrain, *xy):
    columns, rows = np.rint((np.array(xy) - terrain.origin) / terrain.resolution).astype(int).T
    return terrain.height[rows, columns]


def area(terrain):
    return terrain.known.sum() * terrain.resolution**2


@pytest.fixture
def mapped(tmp_path):
    def mapped(scan, suffix=".ply", **options):
        if isinstance(scan, np.ndarray):
            path = tmp_path / "scan.pcd"
            pypcd4.PointCloud.from_points(scan, tuple("xyz"), [scan.dtype.type] * 3).save(path)
        else:
            path = tmp_path / f"mesh{suffix}"
            scan.export(path)
        return map_scan(path, RobotConfig(), ScanOptions(**options)).terrain

    return mapped


THINNED = {
    "voxels of 0.05": lambda points: voxels(points, 0.05),
    "voxels of 0.1": lambda points: voxels(points, 0.1),
    "voxels of 0.2": lambda points: voxels(points, 0.2),
    "one in twelve": lambda points: points[::12],
}


@pytest.mark.parametrize("thin", THINNED.values(), ids=THINNED)
def test_a_thinned_ramp_under_a_ceiling_is_a_surface(mapped, thin):
    ramp = floor()
    ramp[:, 2] += 0.1 * ramp[:, 0]
    terrain = mapped(thin(np.concatenate([ramp, floor(seed=1) + (0.03, 0.02, 2.5)])))
    assert area(terrain) == pytest.approx(24, rel=0.05)
    inner = np.mgrid[0.3:5.7:0.05, 0.3:3.7:0.05].reshape(2, -1).T
    errors = np.abs(heights(terrain, *inner) - 0.1 * inner[:, 0])
    assert np.isnan(errors).mean() < 0.01 and np.nanmax(errors) < 0.02
    assert np.nanmax(terrain.height) < 0.7


@pytest.mark.parametrize("thin", THINNED.values(), ids=THINNED)
@pytest.mark.parametrize("skew", [0, 0.3])
def test_a_trench_in_a_thinned_floor_stays_a_trench(mapped, thin, skew):
    points = floor()
    terrain = mapped(thin(points[np.abs(points[:, 0] - skew * points[:, 1] - 2.53) > 0.2]))
    y = np.arange(0, 4, 0.05)
    for across in (-0.1, 0, 0.1):
        assert np.isnan(heights(terrain, *np.column_stack([2.53 + skew * y + across, y]))).all()
    assert area(terrain) > 20.5


def test_a_narrow_gap_in_a_dense_floor_stays_open(mapped):
    points = floor()
    terrain = mapped(points[np.abs(points[:, 0] - 3) > 0.1])
    assert np.isnan(heights(terrain, *[(3, y) for y in np.arange(0, 4, 0.05)])).all()


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".stl", ".dae"])
def test_two_faces_are_a_floor(mapped, suffix):
    terrain = mapped(sheet(0.5), suffix, up="z")
    assert area(terrain) == pytest.approx(24)
    np.testing.assert_allclose(terrain.height[terrain.known], 0.5)


@pytest.mark.parametrize("ground", [sheet(), box((0, 0, -1), (6, 4, 0))], ids=["sheet", "slab"])
def test_solids_have_tops_and_a_thin_post_is_not_missed(mapped, ground):
    platform = box((4, 0, 0), (6, 2, 1.2))
    deck = box((0, 3, 2), (6, 4, 2.2))
    table = box((1, 1, 0.6), (2, 2, 0.64))
    post = box((3.01, 1.01, 0), (3.02, 1.02, 2))
    terrain = mapped(ground + platform + deck + table + post, ".stl")
    found = heights(terrain, (0.5, 0.5), (5, 1), (3, 3.5), (1.5, 1.5), (3, 1))
    np.testing.assert_allclose(found, [0, 1.2, 0, 0.64, 0.75], atol=0.021)
    assert terrain.span[10, 10] == 0


def test_a_floor_wound_downwards_is_ground_and_a_crop_picks_the_storey(mapped):
    lower = sheet()
    lower.invert()
    assert area(mapped(lower)) == pytest.approx(24)
    upper = mapped(sheet() + sheet(3), crop=(1, 3, -9, 9, 2, 4))
    assert area(upper) == pytest.approx(8, rel=0.03) and np.nanmin(upper.height) == 3


def test_a_dae_file_states_its_unit_and_its_up_axis(tmp_path):
    path = tmp_path / "floor.dae"
    flat = sheet(0.5)
    trimesh.Trimesh(100 * flat.vertices @ Y_UP, flat.faces).export(path)
    document = collada.Collada(str(path))
    document.assetInfo = collada.asset.Asset(unitname="cm", unitmeter=0.01, upaxis="Y_UP")
    document.write(str(path))
    terrain = map_scan(path, RobotConfig(), ScanOptions()).terrain
    assert area(terrain) == pytest.approx(24) and heights(terrain, (5, 3)) == pytest.approx(0.5)


def write_las(path, points, *records):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets = points[0].round()
    header.scales = np.full(3, 0.001)
    cloud = laspy.LasData(header)
    cloud.vlrs.extend(records)
    cloud.xyz = points
    cloud.write(path)


def write_e57(path, points):
    pye57 = pytest.importorskip("pye57")
    with pye57.E57(str(path), mode="w") as file:
        for station in np.array_split(points, 2):
            fields = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), (station - station[0]).T))
            file.write_scan_raw(fields, rotation=np.array([1.0, 0, 0, 0]), translation=station[0])


def write_text(header, row, encoding="utf-8"):
    def write(path, points):
        lines = [row.format(*(f"{value:.3f}" for value in point)) for point in points]
        text = header + "".join(lines)
        path.write_bytes((text.replace(".", ",") if ";" in row else text).encode(encoding))

    return write


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.las", write_las),
        ("a.LAZ", write_las),
        ("a.e57", write_e57),
        ("a.xyz", write_text("", "{} {} {}\n")),
        ("a.pts", write_text("100\n", "{} {} {} -1200 3 4 5\r\n")),
        ("a.txt", write_text("//X,Y,Z,R\n", "{}, {}, {}, 9\n\n", "utf-16")),
        ("a.csv", write_text("Yard\nid;Northing (m);Easting (m);Z\n", "p;{1};{0};{2}\n;;;\n")),
        ("a.obj", write_text("# points\n", "v {} {} {}\n")),
    ],
)
def test_each_format_keeps_survey_coordinates(tmp_path, name, write):
    points = floor(100) + UTM
    write(tmp_path / name, points)
    np.testing.assert_allclose(read_scan(tmp_path / name).points, points, rtol=0, atol=0.001)


@pytest.mark.parametrize("suffix", [".las", ".laz", ".e57", ".xyz", ".obj", ".stl", ".dae"])
def test_a_file_of_another_kind_is_refused(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_bytes(b"\x89PNG\0" * 99)
    with pytest.raises(InputError, match=f"a{suffix}: "):
        read_scan(tmp_path / f"a{suffix}")


def test_a_las_file_in_feet_is_converted(tmp_path):
    system = laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["a",UNIT["foot",0.3048]]')
    write_las(tmp_path / "a.las", floor() / 0.3048, system)
    terrain = map_scan(tmp_path / "a.las", RobotConfig(), ScanOptions()).terrain
    assert area(terrain) == pytest.approx(24, rel=0.03)


@pytest.mark.parametrize(
    ("change", "cause", "options"),
    [
        (lambda p: p * 1000, "millimetres.*--units mm", {"units": "mm"}),
        (lambda p: p * 100, "centimetres.*--units", {"units": "cm"}),
        (lambda p: p @ Y_UP, "y-up.*--up y", {"up": "y"}),
    ],
)
def test_another_unit_or_up_axis_is_named_and_has_an_option(mapped, change, cause, options):
    room = sheet() + box((0, 0, 0), (6, 0.1, 2.5)) + box((4, 2, 0), (5, 3, 0.5))
    cloud = trimesh.sample.sample_surface(room, 60_000, seed=0)[0]
    for scan in (np.array(change(cloud)), trimesh.Trimesh(change(room.vertices), room.faces)):
        with pytest.raises(InputError, match=cause):
            mapped(scan)
        terrain = mapped(scan, **options)
        lines = [heights(terrain, *np.linspace((x, 2.2), (x, 2.8), 13)) for x in (1, 4.5)]
        np.testing.assert_allclose(np.median(lines, axis=1), [0, 0.5], atol=0.01)


def test_a_narrow_corridor_is_not_taken_for_y_up(mapped):
    walls = [floor(size=(6, 2.6), seed=y) @ Y_UP.T + (0, 1.2 * y, 0) for y in (0, 1)]
    terrain = mapped(np.concatenate([floor(size=(6, 1.2)), *walls]))
    assert heights(terrain, (3, 0.6)) == pytest.approx(0, abs=0.01)


def test_float32_survey_coordinates_are_named_and_a_shift_is_given_back(mapped):
    rounded = (floor() + UTM).astype(np.float32)
    for points in (rounded, rounded.astype(float).round(3)):
        with pytest.raises(InputError, match=r"float32.* 0\.5 m.*--offset"):
            mapped(points)
    terrain = mapped(floor().astype(np.float32), offset=tuple(UTM))
    assert heights(terrain, UTM[:2] + 2) == pytest.approx(300, abs=0.01)


@pytest.mark.parametrize("stray", [(5000, 3, 0), (-40, -90, 2), (3, 2, -700), (1e30, 1e30, 1e30)])
def test_a_far_stray_point_changes_nothing(mapped, stray):
    points = voxels(floor(), 0.1)
    np.testing.assert_array_equal(mapped(np.vstack([points, stray])).height, mapped(points).height)


def test_a_far_stray_face_changes_nothing_but_a_large_one_stays(mapped):
    ground = sheet().subdivide().subdivide()
    speck, slab = (
        trimesh.Trimesh([(x, 0, 0), (x + side, 0, 0), (x, side, 0)], [(0, 1, 2)])
        for x, side in ((9000, 0.1), (40, 3))
    )
    np.testing.assert_array_equal(mapped(ground + speck).height, mapped(ground).height)
    assert heights(mapped(ground + slab), (41, 1)) == 0


def test_units_that_leave_no_ground_are_refused(mapped):
    with pytest.raises(InputError, match=r"with --units mm it spans 0\.006"):
        mapped(sheet(), units="mm")


@pytest.mark.parametrize("side", [0.02, 0.05])
def test_dust_builds_nothing_and_a_thin_post_and_a_wire_stay(mapped, side):
    ground = voxels(floor(), side)
    dust = np.random.default_rng(1).uniform((0, 0, -0.7), (6, 4, 0.7), (len(ground) // 200, 3))
    post = np.linspace((1, 1, 0), (1, 1, 0.7), 15)
    wire = np.linspace((5, 0, 0.4), (5, 4, 0.4), 81)
    terrain = mapped(np.concatenate([ground, dust, post, wire]))
    assert heights(terrain, (1, 1)) > 0.6 and (heights(terrain, *wire[:, :2]) > 0.35).all()
    between = np.mgrid[1.3:4.7:0.05, 0.2:3.8:0.05].reshape(2, -1).T
    assert np.nanmax(np.abs(heights(terrain, *between))) < 0.15


def test_ground_that_thins_out_with_range_is_not_dust():
    angle, pitch = np.mgrid[0 : 2 * np.pi : 0.03, 0.15:1.2:0.01].reshape(2, -1)
    points = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle]) / np.tan(pitch)[:, None]
    assert not find_dust(1.5 * points, 0.03).any()


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("id,X [mm],Y [mm],Z [mm]", 0.001),
        ("x_sigma,x_ft,y_ft,z_ft", 0.3048),
        ('"intensity","Points:0","Points:1","Points:2"', None),
        ("id,x (local),y (local),z (local)", None),
    ],
)
def test_a_header_gives_the_columns_and_their_unit(tmp_path, header, unit):
    (tmp_path / "a.csv").write_text(f"{header}\n7,1,2,3\n")
    scan = read_scan(tmp_path / "a.csv")
    assert scan.points.tolist() == [[1, 2, 3]] and scan.unit == unit


def test_a_header_with_two_units_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("x (m),y (m),z (ft)\n1,2,3\n")
    with pytest.raises(InputError, match="different units"):
        read_scan(tmp_path / "a.csv")


def test_no_readers_library_is_loaded_until_a_file_needs_it():
    libraries = {"collada", "laspy", "pye57", "pypcd4", "trimesh"}
    program = f"import sys, firl_terrain.scans.load; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
