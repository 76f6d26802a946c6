"""An operator's hands on the real page, the real nodes, and a body that does as it is told."""

import io
import math
import re
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("rclpy")


@pytest.fixture(scope="module")
def robot(browser, start_robot, field_of):
    field = field_of(lambda x, y: 1.8 * (np.abs(y - 2) < 0.1), half_side=3.0)
    with start_robot(field) as started:
        started.step()
        yield started


@pytest.fixture(scope="module")
def tab(browser, robot):
    opened = browser.open(robot.link, robot.spin)
    robot.until(lambda: opened.value("view.ground.tiles.size == 4 && link.state.robot"))
    opened.shows("#headline", "Ready")
    return opened


def test_the_ground_is_drawn_by_its_rules(tab):
    picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
    floor, wall = (picture.getpixel(tuple(tab.pixel(*at))) for at in ((1, -1), (0, 1.9, 0.5)))
    assert floor[1] > max(floor[0], floor[2]) + 20
    assert max(wall) < 130


def test_a_goal_by_clicking_is_previewed_and_reached(robot, tab):
    preview = robot.go_by_clicking(tab, (0.6, 0.2), (1.6, 0.2))
    assert re.fullmatch(r"0\.[67] m, about \d s", preview)
    robot.until(lambda: robot.planner.health().message == "reached the goal")
    robot.until(lambda: robot.guard.health().message == "idle")
    tab.shows("#headline", "Arrived")
    assert math.dist(robot.pose[:2], (0.6, 0.2)) < 0.15 and abs(robot.pose[2]) < 0.2


@pytest.mark.parametrize(
    "press", [lambda tab: tab.drag(tab.centre("#stop")), lambda tab: tab.press(" ")]
)
def test_stop_needs_no_tick_of_the_robots_clock_and_releasing_it_moves_nothing(robot, tab, press):
    robot.go_by_clicking(tab, (2.0, 0.2), (3.0, 0.2))
    robot.until(lambda: robot.twist[0] > 0.1)
    tab.shows("#chance", "%")
    press(tab)
    robot.spin(lambda: not robot.twist.any())
    tab.shows("#headline", "Stopped")
    robot.spin(lambda: "estopped" in robot.planner.health().message)
    tab.click("#release")
    robot.until(lambda: tab.value("!link.state.guard.inhibited"))
    place = robot.pose
    for _ in range(6):
        robot.step()
    assert np.array_equal(robot.pose, place)


def test_a_mission_is_started_followed_paused_and_ended(robot, tab, tmp_path):
    (tmp_path / "round.yaml").write_text("name: <b>round</b>\nsteps: [wait: 9000]", "utf-16")
    tab.choose_file("#mission-file", tmp_path / "round.yaml")
    for button, state in (
        ("#confirm", "running"),
        ("#cancel", "paused"),
        ("#resume_mission", "running"),
        ("#pause_mission", "paused"),
        ("#cancel_mission", "cancelled"),
    ):
        tab.click(button)
        robot.until(partial(tab.value, f"link.state.mission.state == {state!r}"))
        tab.shows("#mission-state", f"<b>round</b>: {state}")
        if state == "paused":
            robot.until(partial(tab.value, "document.title.startsWith('The mission is paused')"))


def test_a_slider_reaches_the_guard_and_a_reload_and_a_second_tab_show_the_true_state(
    browser, robot, tab
):
    tab.centre("#speed_limit", "target.value = 0.4; target.dispatchEvent(new Event('change'))")
    robot.spin(lambda: robot.guard.config.speed_limit == 0.4)
    tab.press("Escape")
    tab.shows("#headline", "Stopped")
    tab.value("window.old = true")
    tab.call("Page.reload")
    tab.wait("!window.old")
    second = browser.open(robot.link, robot.spin, (600, 800))
    for each in (second, tab):
        each.shows("#reason", "The e-stop is latched")
        each.shows("#speed_limit-value", "0.40")
        each.wait("view.ground.tiles.size == 4")
    second.click("#release")
    robot.until(lambda: tab.value("!link.state.guard.inhibited"))
    second.close()


def test_another_page_gets_no_socket_even_with_the_token(browser, robot, tmp_path):
    (tmp_path / "main.js").write_text("")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        other = browser.open(f"http://127.0.0.1:{site.server_port}/", robot.spin)
        address = robot.link.replace("http", "ws", 1) + "socket"
        answer = other.wait(f"""new Promise((tell) => Object.assign(new WebSocket({address!r}), {{
            onopen: () => tell("open"), onclose: () => tell("closed")}}))""")
        other.close()
        site.shutdown()
    assert answer == "closed"


def test_stale_data_and_a_silent_link_are_said_and_shown(robot, tab, monkeypatch):
    robot.until(lambda: tab.value("!document.body.classList.contains('stale')"))
    monkeypatch.setattr("firl_console.feed.STALE_AFTER", 0.0)
    tab.shows("#stale", "The odometry is")
    assert tab.value("getComputedStyle(document.getElementById('ground')).filter") != "none"
    tab.meanwhile = lambda: time.sleep(0.05)  # the console hangs
    tab.value("link.state.setup.staleAfter = 0.01")
    tab.wait("""document.getElementById('headline').innerText == 'No link'
        && document.getElementById('confirm').disabled""")
    tab.press(" ")
    tab.shows("#stale", "The stop is NOT confirmed")
