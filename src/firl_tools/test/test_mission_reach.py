"""A mission's places must be within reach of each other."""

import pytest

from firl_geometry.errors import InputError
from firl_pipeline.config import load_config
from firl_pipeline.stack import Stack
from firl_tools.cli import main

# A flight to a deck, a second deck that nothing leads to, and a shut room at (-3, 0).
HALL = """
goal: [0, 0, 0]
pieces:
  - {type: stairs, at: [1, 0], width: 1.4, steps: 10}
  - {type: block, at: [3.8, 0], length: 3, width: 2, top: 1.7, bottom: 1.55}
  - {type: block, at: [3.8, 6], length: 3, width: 2, top: 3.4, bottom: 3.25}
  - {type: block, at: [-4.3, 0], length: 0.1, width: 2.6, top: 2}
  - {type: block, at: [-1.8, 0], length: 0.1, width: 2.6, top: 2}
  - {type: block, at: [-4.3, 1.3], length: 2.6, width: 0.1, top: 2}
  - {type: block, at: [-4.3, -1.3], length: 2.6, width: 0.1, top: 2}
"""
PLACES = """
places:
  dock: {pose: [0, 0, 0], z: 0}
  deck: {pose: [4.8, 0, 0], z: 1.7}
  island: {pose: [5.3, 6, 0], z: 3.4}
  store: {pose: [-3, 0, 0], z: 0}
"""
FLIGHT = "polygon: [[1.5, -1], [3, -1], [3, 1], [1.5, 1]]"
ONE_WAY = f"{{name: up, type: one_way, heading: 0, {FLIGHT}}}"
UNDER_DECK = "{name: wet, type: keep_out, z: 0, polygon: [[5, -1], [7, -1], [7, 1], [5, 1]]}"


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hall")
    (folder / "hall.yaml").write_text(HALL)
    assert main(["site", "build", str(folder / "hall.yaml"), "--out", str(folder)]) == 0

    def check(zone, mission):
        (folder / "site.yaml").write_text(f"{PLACES}zones: [{zone}]")
        Stack(load_config(None, [f"site.folder={folder}"])).missions.check(mission, "round")

    return check


@pytest.mark.parametrize(
    ("zone", "mission", "said"),
    [
        ("", "[go: dock, go: island]", "step 2: place 'island' .* from place 'dock': .*no stairs"),
        (f"{{name: wet, type: keep_out, {FLIGHT}}}", "[through: [dock, deck]]", "'wet' shuts"),
        (ONE_WAY, "{loops: 2, steps: [go: dock, go: deck]}", "step 1, in the second loop: .*'up'"),
        (ONE_WAY, "{home: dock, low_battery: 9, steps: [go: deck]}", "home: place 'dock' .*'up'"),
        (UNDER_DECK, "[go: dock, go: [6, 0, 0]]", "step 2: .* in the keep-out zone 'wet'"),
    ],
)
def test_a_place_that_no_way_leads_to_is_refused(check, zone, mission, said):
    with pytest.raises(InputError, match=said):
        check(zone, mission)


@pytest.mark.parametrize(
    ("zone", "mission"),
    [
        (ONE_WAY, "[go: dock, go: deck]"),
        ("", "[go: dock, {go: island, on_failure: skip}, go: deck]"),
        ("", "[go: deck, go: store, go: deck]"),  # its door may be open by now
        (UNDER_DECK, "[go: deck, go: [6, 0, 0]]"),
        (UNDER_DECK, "[go: [6, 0, 0]]"),
    ],
)
def test_one_that_may_be_reached_or_skipped_is_not(check, zone, mission):
    check(zone, mission)
