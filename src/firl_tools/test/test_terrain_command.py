"""`firl terrain`, as a user runs it."""

import numpy as np
import pypcd4
import pytest

from firl_tools.cli import main


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    xy = np.random.default_rng(0).uniform(0, 2, (20_000, 2))
    pypcd4.PointCloud.from_xyz_points(np.column_stack([xy, 0.2 * xy[:, 0]])).save("scan.pcd")
    return "scan.pcd"


def test_the_map_has_the_public_arrays_and_is_cropped(cloud, tmp_path):
    options = "--resolution 0.04 --crop 1 9 -1 9 --out new/map.npz --plot map.png"
    assert main(["terrain", cloud, *options.split()]) == 0
    with np.load("new/map.npz") as arrays:
        x = arrays["origin"][0] + arrays["resolution"] * np.arange(arrays["height"].shape[1])
        assert (x[0], x[-1]) == pytest.approx((0.96, 2.04))
        np.testing.assert_allclose(arrays["height"][20, 1:-1], 0.2 * x[1:-1], atol=0.005)
        np.testing.assert_allclose(arrays["normal"][20, 10], [-0.196, 0, 0.981], atol=0.01)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--resolution nan", "--resolution"),
        ("--crop 0 1", "XMIN XMAX"),
        ("--crop 1 0 0 1", "below its maximum"),
        ("--crop 5 6 5 6", "inside the crop"),
        ("--plot map.doc", "--plot"),
        ("--out scan.pcd", "different files"),
        ("--out other.ply", "a cloud's name"),
        ("--out .", "a folder"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(cloud, tmp_path, capsys, options, cause):
    assert main(["terrain", cloud, "--out", "map.npz", *options.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == [cloud]


@pytest.mark.parametrize(
    ("name", "area"),
    [("floor_voxel_0.05.pcd", 32), ("floor_voxel_0.2.pcd", 32), ("coarse_mesh_24m2.ply", 24)],
)
def test_thinned_clouds_and_meshes_are_whole_floors(shared, tmp_path, capsys, name, area):
    scan = str(shared / "cases/scans" / name)
    assert main(["terrain", scan, "--out", str(tmp_path / "map.npz")]) == 0
    assert float(capsys.readouterr().out.split()[1]) == pytest.approx(area, rel=0.03)
    if name.startswith("floor"):
        assert main(["plan", "--map", scan, "--start", *"100", "--goal", *"700"]) == 0
        assert float(capsys.readouterr().out.split()[0]) == pytest.approx(6.0, abs=0.05)
