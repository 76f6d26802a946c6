"""`firl site` and `firl plan --site`."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from firl_core.io.site_file import add_place, add_zone, read_annotations
from firl_core.site import Place, Zone
from firl_sim.worlds.mesh import world_triangles
from firl_sim.worlds.world import World
from firl_site.survey import Survey
from firl_tools.cli import main

DECK = World.model_validate(
    {
        "goal": (0, 0, 0),
        "pieces": [
            {"type": "block", "at": (0, 0), "length": 3, "width": 4, "top": 1.7, "bottom": 1.55},
            {"type": "stairs", "at": (5.52, 1.2), "heading": np.pi, "width": 1.2}
            | {"steps": 9, "rise": 0.17, "run": 0.28},
            {"type": "block", "at": (6, -1.5), "length": 1.5, "width": 1.5, "top": 3},
        ],
    }
)
UP = "--start 1.5 -1 0 --goal 1.5 -1 0 --goal-z 1.7"
ACROSS = "--start -1 -3 0 --goal 4.5 -3 0"
STRIP = "[[1.5, -9], [2.5, -9], [2.5, -2], [1.5, -2]]"


def firl(capsys, line):
    code = main(line.split())
    output = capsys.readouterr()
    return code, output.out if code == 0 else output.err.strip().splitlines()[-1]


def plan(capsys, site, query):
    code, text = firl(capsys, f"plan --site {site} {query} --json")
    assert code == 0, text
    answer = json.loads(text)
    return np.array(answer["path"]), np.array(answer["z"]), answer["time_s"]


@pytest.fixture(scope="module")
def mesh():
    corners = world_triangles(DECK).reshape(-1, 3)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)


@pytest.fixture(scope="module")
def built(mesh, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deck")
    mesh.export(folder / "deck.stl")
    assert main(["site", "build", str(folder / "deck.stl"), "--out", str(folder / "site")]) == 0
    return folder


@pytest.fixture
def site(built, tmp_path):
    return shutil.copytree(built / "site", tmp_path / "site")


def climbs_facing_up(path, z):
    on_flight = (z > 0.2) & (z < 1.5)
    assert z[[0, -1]] == pytest.approx([0, 1.7], abs=0.02) and np.abs(np.diff(z)).max() < 0.2
    assert (np.cos(path[on_flight, 2]) < -0.95).all() and on_flight.any()
    assert np.hypot(*np.diff(path[:, :2], axis=0).T).max() < 0.11


def test_a_plan_on_a_mesh_goes_to_the_storey_above(capsys, site):
    assert Survey.load(site).storeys() == [0, 1.7]
    climbs_facing_up(*plan(capsys, site, UP)[:2])
    assert not plan(capsys, site, "--start -1 0 0 --goal 1.5 -1 0")[1].any()
    code, text = firl(capsys, f"plan --site {site} {UP} --set cost.refuse=[stairs]")
    assert code == 1 and "no path" in text


def test_so_does_one_on_a_thin_scan_far_from_the_origin(capsys, mesh, tmp_path):
    points = trimesh.sample.sample_surface(mesh, int(mesh.area / 0.07**2), seed=1)[0]
    np.savetxt(tmp_path / "deck.xyz", points + [500_000, 4_000_000, 0], "%.3f")
    assert firl(capsys, f"site build {tmp_path}/deck.xyz --out {tmp_path}/site")[0] == 0
    query = "--start 500001.5 3999999 0 --goal 500001.5 3999999 0 --goal-z 1.7"
    climbs_facing_up(*plan(capsys, tmp_path / "site", query)[:2])


def test_zones_shape_a_plan(capsys, site):
    def with_zone(rule, query=ACROSS):
        (site / "site.yaml").write_text(f"zones: [{{name: it, polygon: {STRIP}, {rule}}}]")
        path, _, time = plan(capsys, site, query)
        return path[np.abs(path[:, 0] - 2) < 0.4, 1].min() > -2.05, time

    goes_round, plain = with_zone("type: keep_out, z: 1.7")
    assert not goes_round and with_zone("type: keep_out, z: 0")[0]
    assert with_zone("type: one_way, heading: 3.14")[0]
    assert with_zone("type: one_way, heading: 0") == (False, pytest.approx(plain, rel=0.02))
    assert with_zone("type: speed, limit: 0.7")[1] > plain + 0.3
    assert with_zone("type: drift, velocity: [0.3, 0]")[1] < plain - 0.15


@pytest.mark.parametrize(
    ("text", "query", "code", "said"),
    [
        ("places: {a: {pose: [6.7, -1.5, 0], z: 0}}", UP, 2, "site.yaml: place 'a': it lies in a"),
        ("places: {a: {pose: [60, 0, 0]}}", UP, 2, "place 'a': the site has no ground"),
        ("places: {a: {pose: [1, 0, 0], z: 9}}", UP, 2, "is at: 0, 1.7"),
        (f"zones: [{{type: keep_out, z: 9, polygon: {STRIP}}}]", UP, 2, "zone 1: z is 9"),
        ("", "--start 90 0 0 --goal 0 0 0", 2, "no ground"),
        ("", "--start -1 0 0 --goal 1 0 0 --goal-z 5", 2, "z is 5"),
        (
            f"zones: [{{type: keep_out, polygon: {STRIP}}}]",
            "--start -1 0 0 --goal 2 -3 0",
            1,
            "keep",
        ),
        (
            "zones: [{name: wet, type: keep_out, polygon: [[4, 0], [5, 0], [5, 2], [4, 2]]}]",
            UP,
            1,
            "zone 'wet' shuts the only way",
        ),
    ],
)
def test_a_refusal_names_its_cause(capsys, site, text, query, code, said):
    (site / "site.yaml").write_text(text)
    found, line = firl(capsys, f"plan --site {site} {query}")
    assert found == code and said in line


def test_a_site_is_never_destroyed(capsys, built, site, tmp_path):
    (site / "site.yaml").write_text("places: {a: {pose: [0, -3, 0]}}  # mine\n")
    before = {file.name: file.read_bytes() for file in site.iterdir()}
    (tmp_path / "cut.stl").write_bytes((built / "deck.stl").read_bytes()[:300])
    for arguments in (f"{built}/deck.stl", f"{tmp_path}/cut.stl --replace"):
        assert firl(capsys, f"site build {arguments} --out {site}")[0] == 2
        assert {file.name: file.read_bytes() for file in site.iterdir()} == before
    assert (
        firl(capsys, f"site build {built}/deck.stl --out {site} --replace --crop -2 2 -4 4")[0] == 0
    )
    assert (site / "site.yaml").read_bytes() == before["site.yaml"]
    assert (site / "survey.1.npz").read_bytes() == before["survey.npz"]
    (site / "survey.npz").write_bytes(before["survey.npz"][:5000])
    assert "damaged" in firl(capsys, f"site show {site}")[1]


def test_a_nav2_map_and_its_masks(capsys, tmp_path):
    def save(name, pixels):
        Image.fromarray(pixels).save(tmp_path / f"{name}.pgm")
        mode, occupied, free = ("scale", 1, 0) if name == "slow" else ("trinary", 0.65, 0.25)
        (tmp_path / f"{name}.yaml").write_text(
            f"image: {name}.pgm\nmode: {mode}\nresolution: 0.1\norigin: [-1, -2, 0]\nnegate: 0\n"
            f"occupied_thresh: {occupied}\nfree_thresh: {free}"
        )
        return tmp_path / f"{name}.yaml"

    room = np.full((60, 80), 254, np.uint8)
    room[20:, 40] = 0  # a wall at x = 3, up to y = 2
    room[:, 70:] = 205
    site = tmp_path / "site"
    assert firl(capsys, f"site build {save('room', room)} --out {site}")[0] == 0
    query = "--start 0.5 -1 0 --goal 5 -1 0"
    assert plan(capsys, site, query)[0][:, 1].max() > 2.25
    assert firl(capsys, f"plan --site {site} --start 0.5 -1 0 --goal 6.6 -1 0")[0] == 1
    mask = np.full((60, 80), 255, np.uint8)
    mask[:20, 30:50] = 153
    assert firl(capsys, f"site mask {site} {save('slow', mask)} --type speed")[0] == 0
    mask[:20, 30:50] = 0
    assert firl(capsys, f"site mask {site} {save('shut', mask)} --type keep_out")[0] == 0
    slow, shut = read_annotations(site).zones
    assert slow.limit == 0.6 and shut.polygon == ((2, 2), (4, 2), (4, 4), (2, 4))
    assert "zone 'shut'" in firl(capsys, f"plan --site {site} {query}")[1]
    assert firl(capsys, f"site show {site}")[0] == 0 and Image.open(site / "site.png").width > 300
    add_place(site, "inside", Place(pose=(3, 3, 0)))
    add_zone(site, Zone(name="in cm", type="keep_out", polygon=((300, 0), (400, 0), (400, 100))))
    notes = firl(capsys, f"site show {site}")[1]
    assert "'in cm' lies wholly off" in notes
    assert "'inside' lies in the keep-out zone 'shut'" in notes


def test_a_run_becomes_a_site_with_its_start(capsys, tmp_path):
    assert firl(capsys, f"sim --world flat --goal 1.5 0 0 --out {tmp_path}/run")[0] == 0
    assert firl(capsys, f"site build {tmp_path}/run --out {tmp_path}/site")[0] == 0
    assert read_annotations(tmp_path / "site").place("start").pose == pytest.approx(
        [0] * 3, abs=0.06
    )
    assert np.abs(plan(capsys, tmp_path / "site", "--start 0 0 0 --goal 2 1 0")[1]).max() < 0.05


def test_a_refusal_on_a_site_names_what_blocks_the_direct_way(tmp_path, capsys):
    world = tmp_path / "duct.yaml"
    world.write_text(
        "goal: [4, 0, 0]\npieces:\n"
        "- {type: block, at: [2, 0], length: 0.3, width: 3, top: 0.35}\n"
        "- {type: block, at: [-1, 0], length: 0.1, width: 3, top: 2}\n"
        "- {type: block, at: [-1, 1.5], length: 6, width: 0.1, top: 2}\n"
        "- {type: block, at: [-1, -1.5], length: 6, width: 0.1, top: 2}\n"
    )
    assert firl(capsys, f"site build {world} --out {tmp_path}/site")[0] == 0
    code, text = firl(capsys, f"plan --site {tmp_path}/site --start 0 0 0 --goal 4 0 0")
    assert code == 1 and "an obstacle 0.35 m high is in the way at x 1.9" in text
