import numpy as np
import pytest

from firl_core.io import site_file
from firl_core.io.site_file import SiteFile, read_annotations, remove_place
from firl_core.site import Place, Zone, to_odom, to_site
from firl_geometry.errors import InputError

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
TYPED = """\
# The plant
Places:
  Dock: {pose: [0, 1e-1, 0], z: 0}  # by the door
  101:
    pose: [4, 2, 1.57]
zones:
  - {name: wet, type: Speed, limit: 0.3, polygon: [[0, 0], [1, 0], [1, 1], [0, 0]], z: 2.7}
"""


def site(folder, text):
    (folder / "site.yaml").write_text(text)
    return folder


def test_a_typed_file_is_read(tmp_path):
    found = read_annotations(site(tmp_path, TYPED))
    assert found.place("DOCK") == Place(pose=(0, 0.1, 0), z=0)
    assert found.place("101").z is None
    assert found.zones[0].polygon == ((0, 0), (1, 0), (1, 1))
    with pytest.raises(InputError, match="did you mean 'dock'"):
        found.place("dok")


@pytest.mark.parametrize("typed", ["keepout", "Keep-Out", "keep out"])
def test_a_zones_type_is_read_as_it_is_commonly_spelt(tmp_path, typed):
    found = read_annotations(site(tmp_path, f"zones: [{{type: {typed}, polygon: {SQUARE}}}]"))
    assert found.zones[0].type == "keep_out"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("places: {a: {pose: [1, 2]}}", "place 'a': .*pose"),
        ("places: {a: [1, 2, 3]}", "place 'a': it must be of the form"),
        ("places: {a: {pose: [1, .nan, 0]}}", "place 'a': pose"),
        ("places: {a: {pose: [1, yes, 0]}}", "place 'a': pose"),
        ("place: {}", "did you mean 'places'"),
        ("version: 2", "format version 2"),
        ("zones: [{name: x, type: keep_out, polygon: [[0,0],[2,2],[2,0],[0,1]]}]", "'x'.*crosses"),
        ("zones: [{type: keep_out, polygon: [[0,0],[1,1],[2,2]]}]", "zone 1: .*no area"),
        (f"zones: [{{name: x, type: speed, polygon: {SQUARE}}}]", "'x': .*needs 'limit'"),
        (f"zones: [{{name: x, type: no_go, polygon: {SQUARE}}}]", "'x': type.*keep_out"),
        (f"zones: [{{name: x, type: speed, limit: 0, polygon: {SQUARE}}}]", "'x': limit"),
    ],
)
def test_an_error_names_the_file_the_entry_and_the_cause(tmp_path, text, said):
    with pytest.raises(InputError, match=rf"site\.yaml: .*{said}") as error:
        read_annotations(site(tmp_path, text))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("text", [TYPED, "# The plant\n", "# The plant\nplaces: {}\nzones: []\n"])
def test_edits_keep_the_rest_of_the_file(tmp_path, text):
    before = read_annotations(site(tmp_path, text))
    place = Place(pose=(1, 2, 3), z=0)
    zone = Zone(name="pit", type="keep_out", polygon=SQUARE)
    for name in ("No", "pump: 3"):
        site_file.add_place(tmp_path, name, place)
    site_file.add_zone(tmp_path, zone)
    after = read_annotations(tmp_path)
    assert after.places == before.places | {"no": place, "pump: 3": place}
    assert after.zones == (*before.zones, zone)
    with pytest.raises(InputError, match="already"):
        site_file.add_place(tmp_path, "NO", place)
    site_file.remove_zone(tmp_path, "pit")
    for name in ("no", "pump: 3"):
        site_file.remove_place(tmp_path, name)
    assert read_annotations(tmp_path) == before
    assert "# The plant" in (tmp_path / "site.yaml").read_text()


def test_a_bad_edit_leaves_the_zones_in_force(tmp_path):
    followed = SiteFile(site(tmp_path, TYPED))
    for text in ("", "zones: [{"):
        site(tmp_path, text)
        followed.refresh()
        assert followed.problem and len(followed.annotations.zones) == 1
    site(tmp_path, "zones: []")
    followed.refresh()
    assert not followed.problem and not followed.annotations.zones


def test_points_pass_between_the_frames():
    offset = np.array([10, 0, 5, np.pi / 2])
    assert to_site(offset, [1, 0, 7]) == pytest.approx([10, 1, 7])
    assert to_odom(offset, [10, 1]) == pytest.approx([1, 0])


def test_names_that_look_like_numbers_are_places_of_their_own(tmp_path):
    names = ["1.10", "010", "no", "10"]
    lines = [f"  {name}: {{pose: [{x}, 0, 0]}}" for x, name in enumerate(names)]
    (tmp_path / "site.yaml").write_text("\n".join(["places:", *lines, "  1.1: {pose: [9, 0, 0]}"]))
    assert [read_annotations(tmp_path).place(name).pose[0] for name in names] == [0, 1, 2, 3]
    (tmp_path / "site.yaml").write_text("\n".join(["places:", *lines[:3]]))
    remove_place(tmp_path, "010")
    assert list(read_annotations(tmp_path).places) == ["1.10", "no"]


def test_a_heading_in_degrees_is_refused(tmp_path):
    zone = "{name: door, type: one_way, heading: 180, polygon: [[2, -1], [3, -1], [3, 1]]}"
    (tmp_path / "site.yaml").write_text(f"zones: [{zone}]")
    with pytest.raises(InputError, match=r"zone 'door': heading: .* radians; 180° is 3\.14"):
        read_annotations(tmp_path)
