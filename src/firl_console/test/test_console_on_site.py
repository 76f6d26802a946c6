"""Places and zones that are drawn in the console, on a site whose frame is not the odometry's."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")
from firl_console.site_ground import site_rules
from firl_core.io.site_file import read_annotations
from firl_core.robot import SharedConfig
from firl_pipeline.run.atlas import Atlas
from firl_site.columns import BLOCK, RESOLUTION, Columns
from firl_site.localisation.site_cloud import SiteCloud
from firl_site.survey import Survey
from firl_terrain.config import CostConfig
from firl_terrain.cost.ground_rules import Rule

FLOOR = 2.0
ODD_NAME = "<img src=x onerror=alert(1)>"
# It lies across the way, from 0.9 m to 1.1 m ahead of the robot and to its right.
CORNERS = [(12.9, 3.9), (13.6, 3.9), (13.6, 4.1), (12.9, 4.1)]


@pytest.fixture(scope="module")
def survey():
    """A floor of 8 × 6 m round the robot, with a wall at x = 16 and a deck over its far end."""
    blocks = {}
    for column in (0, 1):
        x, y = np.meshgrid(*(RESOLUTION * (np.arange(BLOCK) + k * BLOCK) for k in (column, 0)))
        block = np.full((BLOCK, BLOCK, 2, 2), np.nan, np.float32)
        inside = (x > 10) & (x < 18) & (y < 6)
        block[inside, 0] = FLOOR - 0.2, FLOOR
        block[inside & (np.abs(x - 16) < 0.1), 0, 1] = FLOOR + 1.5
        block[inside & (x > 16.4), 1] = FLOOR + 2.8, FLOOR + 3
        blocks[column, 0] = block
    cloud = SiteCloud.of(np.array([[13.0, 3.0, FLOOR]]), np.array([[0.0, 0.0, 1.0]]))
    return Survey.of(Columns.of(blocks), cloud, CostConfig(), SharedConfig())


def test_a_stored_site_has_its_storeys_and_its_walls_where_they_are(survey):
    atlas = Atlas()
    for rule_map in site_rules(survey, SharedConfig().robot):
        atlas.paste(rule_map)
    assert atlas.storeys() == [FLOOR, FLOOR + 3]
    _, origin, cells = atlas.plan(1, 3)
    walls = origin[0] + 0.1 * np.flatnonzero(cells["rule"][30] == Rule.WALL)
    assert walls == pytest.approx([15.95, 16.05])


def test_a_drawn_zone_is_avoided_and_is_there_after_a_restart(
    browser, start_robot, field_of, survey, tmp_path
):
    survey.save(tmp_path)
    (tmp_path / "site.yaml").write_text("")
    field = field_of(lambda x, y: 0, half_side=3.0)
    settings = f"site.folder:={tmp_path}", "site.localiser:=external"
    with start_robot(field, *settings) as robot:
        robot.step()
        tab = browser.open(robot.link, robot.spin, (1100, 700))
        robot.until(lambda: tab.value("link.state.fix.good && link.state.site"))
        robot.until(
            lambda: tab.value("view.robotPose[0] == 13 && view.ground.column(13, 4).length")
        )
        tab.click("#overhead")
        tab.click("[value=place]")
        tab.drag(tab.pixel(16, 3, FLOOR))
        tab.type("#draft-name", "in the wall")
        tab.click("#confirm")
        tab.shows("#notice", "The place: ")
        tab.click("[value=zone]")
        for corner in CORNERS:
            tab.drag(tab.pixel(*corner, FLOOR))
        tab.type("#draft-name", ODD_NAME)
        tab.click("#confirm")
        tab.shows("#zones", ODD_NAME)
        (zone,) = read_annotations(tmp_path).zones
        assert np.array(zone.polygon) == pytest.approx(np.array(CORNERS), abs=0.06)
        assert (zone.z, read_annotations(tmp_path).places) == (FLOOR, {})

        tab.click("[value=goal]")
        robot.go_by_clicking(tab, (13, 5, FLOOR), (13, 5.5, FLOOR))
        tab.close()
        robot.until(lambda: robot.planner.health().message == "reached the goal")
        assert math.dist(robot.pose[:2], (2, 0)) < 0.15
        assert min(y for x, y, _ in robot.track if 0.9 < x < 1.1) > 0.3
    with start_robot(field, *settings) as robot:
        tab = browser.open(robot.link, robot.spin)
        tab.shows("#zones", ODD_NAME)
        assert tab.value("document.images.length") == 0
