"""Who is let in, what is taken from them, and how much they are sent. No browser is needed."""

import http.client
import json
import logging
import queue
import socket
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from firl_console import session
from firl_console.board import Board
from firl_console.server import MAX_MESSAGE, Server
from firl_geometry.errors import InputError
from firl_terrain.cost.ground_rules import CELL, Rule, RuleMap

PATIENCE = 120
GO = {"do": "go", "pose": [1, 2, 0], "z": 0, "known": True}


class Console:
    def __init__(self):
        self.commands = queue.SimpleQueue()
        self.attached = queue.SimpleQueue()
        self.server = Server(0, self.obey, lambda: self.attached.put(True))
        self.link = urlsplit(self.server.link)
        self.board = Board()

    def obey(self, command, reply):
        self.commands.put(command)
        reply({"ok": True})

    def get(self, path, **headers):
        connection = http.client.HTTPConnection(self.link.netloc, timeout=PATIENCE)
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers

    def connect(self, path=None, origin="own"):
        origin = f"http://{self.link.netloc}" if origin == "own" else origin
        address = f"ws://{self.link.netloc}{path or self.link.path}socket"
        browser = connect(address, origin=origin, proxy=None, open_timeout=PATIENCE)
        self.attached.get(timeout=PATIENCE)
        return browser

    def exchange(self, browser, frame):
        self.server.show(frame)
        return self.received(browser)

    def received(self, browser):
        """What the browser has been sent so far: all that comes before the next but one reply."""
        messages = []
        for _ in range(2):
            browser.send("?")
            while not is_reply(message := browser.recv(PATIENCE)):
                messages.append(message)
        return messages


def is_reply(message):
    return isinstance(message, str) and "reply" in json.loads(message)


def ask(browser, command, age=0.0):
    browser.send(json.dumps({"id": 1, "seen": time.monotonic() - age, **command}))
    return json.loads(browser.recv(PATIENCE))


@pytest.fixture
def console(monkeypatch):
    monkeypatch.setattr(session, "MAX_COMMAND_AGE", 1000.0)
    started = Console()
    yield started
    started.server.close()


def test_it_listens_on_loopback_and_each_run_has_its_own_token(console):
    other = Console()
    other.server.close()
    assert console.link.hostname == "127.0.0.1"
    assert len(console.link.path) > 30 and console.link.path != other.link.path
    with pytest.raises(InputError, match=r"console\.port \d+ cannot be used"):
        Server(console.link.port, None, None)


def test_nothing_is_served_without_the_token_or_under_another_name(console, caplog, capfd):
    caplog.set_level(logging.DEBUG, "websockets.server")
    path = console.link.path
    status, page, headers = console.get(path)
    assert status == 200 and "STOP" in page
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert console.get(path, Host="localhost:9000")[0] == 200  # through an SSH tunnel
    for wrong in ("/", "/main.js", path[:-2] + "/", path.swapcase(), "/%C3%A9/", "//"):
        assert console.get(wrong)[0] == 403
    assert console.get(path, Host="example.test")[0] == 403
    assert console.get(path, Origin="http://example.test")[0] == 403
    assert console.get(f"{path}../server.py")[0] == 404
    assert path.strip("/") not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("path", "origin"),
    [("/", "own"), ("/x/", "own"), (None, None), (None, "null"), (None, "http://127.0.0.1:1")],
)
def test_no_socket_opens_without_the_token_or_from_another_origin(console, path, origin):
    with pytest.raises(InvalidStatus, match="403"):
        console.connect(path, origin)
    assert not console.server.attached


def test_only_known_and_timely_commands_pass_but_a_late_stop_counts(console):
    with console.connect() as browser:
        for bad in ({"do": "arm"}, GO | {"z": float("nan")}, GO | {"pose": [1, 2]}, GO | {"x": 1}):
            assert not ask(browser, bad)["ok"]
        browser.send("[" * 100_000)
        assert not json.loads(browser.recv(PATIENCE))["ok"]
        assert "out of date" in ask(browser, GO, age=2000)["message"]
        assert "out of date" in ask(browser, {"do": "release"}, age=2000)["message"]
        assert console.commands.empty()
        assert ask(browser, {"do": "stop"}, age=2000)["ok"] and ask(browser, GO)["ok"]
        assert [console.commands.get().do for _ in range(2)] == ["stop", "go"]
        with pytest.raises(ConnectionClosed):
            browser.send(" " * (MAX_MESSAGE + 1))
            browser.recv(PATIENCE)


def test_a_browser_that_falls_behind_gets_no_backlog_and_holds_up_no_other(console):
    with console.connect() as slow, console.connect() as quick:
        backlog = []
        for number in range(20):
            console.board.post("number", number)
            frame = console.board.frame(np.zeros(3))
            assert json.loads(console.exchange(quick, frame)[-1])["number"] == number
            quick.send("seen")
            backlog += console.received(slow)
        assert len(backlog) == 4
        slow.send("seen")
        slow.send("?")
        assert is_reply(slow.recv(PATIENCE))
        assert json.loads(console.received(slow)[-1])["number"] == 19


def test_a_rough_site_of_100_metres_arrives_nearest_first_and_under_2_mbit(console):
    cells = np.zeros((1000, 1000), CELL)
    cells["rule"] = Rule.WALKABLE
    cells["height"] = np.random.default_rng(0).normal(0, 0.03, cells.shape)
    console.board.atlas.paste(RuleMap(0.1, np.full(2, 0.05), cells))
    tiles = []
    sizes = []
    with console.connect() as browser:
        start = time.monotonic()
        while len(tiles) < 16 * 16:
            frame = console.board.frame(np.array([50.0, 20.0]))
            messages = console.exchange(browser, frame._replace(stamp=start + 0.1 * len(sizes)))
            browser.send("seen")
            tiles += messages[1:]
            sizes.append(sum(map(len, messages)))
            assert len(sizes) < 100
    assert np.frombuffer(tiles[0][:8], "<i4").tolist() == [7, 3]
    assert 8 * np.convolve(sizes, np.ones(10)).max() < 2e6


def test_a_connection_that_says_nothing_keeps_nobody_out(console):
    with socket.create_connection((console.link.hostname, console.link.port)):
        assert console.get(console.link.path)[0] == 200
