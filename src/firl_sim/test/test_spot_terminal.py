"""What counts as proof of a live operator. The test is the terminal's far end."""

import os
import pty
import select

import pytest

from firl_sim.spot_mock.remote_terminal import RemoteTerminal
from firl_spot.operator import terminal as module
from firl_spot.operator.terminal import QUERY, Terminal

ANSWER = b"\x1b[3;7R"


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("TMUX", "STY", "ZELLIJ"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getppid", lambda: 0)
    monkeypatch.setattr(module, "_LAST_ANSWER", 0.0)


def arrives(far):
    assert select.select([far.device], [], [], 60)[0]


@pytest.fixture
def answering(monkeypatch):
    monkeypatch.setattr(module, "_FIRST_ANSWER", 60.0)
    with RemoteTerminal() as far, Terminal(far.device) as terminal:
        far.hung = True
        assert not terminal.needs_held_key and terminal.is_live()
        yield far, terminal


def test_each_beat_needs_an_answer_of_its_own(answering):
    far, terminal = answering
    assert not any(terminal.is_live() for _ in range(5))
    far.hung = False
    arrives(far)
    far.hung = True
    assert [terminal.is_live(), terminal.is_live()] == [True, False]
    assert not terminal.has_keys()


@pytest.mark.parametrize("key", [b" ", b".", b"\x1b", b"\x1b[A"])
def test_a_key_is_not_lost_among_the_answers(answering, key):
    far, terminal = answering
    far.type(ANSWER + key)
    arrives(far)
    assert terminal.take_keys() == key


@pytest.mark.parametrize(("name", "value"), [("TMUX", "1"), ("TERM", "screen-256color")])
def test_a_multiplexers_answers_prove_nothing_and_a_held_key_does(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with RemoteTerminal() as far, Terminal(far.device) as terminal:
        assert terminal.needs_held_key
        for typed, live in ((ANSWER, False), (b"..", True)):
            far.type(typed)
            arrives(far)
            assert [terminal.is_live(), terminal.is_live()] == [live, False]
        assert not terminal.has_keys()


def test_a_terminal_that_never_answers_needs_the_held_key_and_its_end_is_noticed(monkeypatch):
    monkeypatch.setattr(module, "_FIRST_ANSWER", 0.01)
    far_end, device = pty.openpty()
    with Terminal(device) as terminal:
        assert os.read(far_end, 64) == QUERY
        assert terminal.needs_held_key and not terminal.is_live()
        os.close(far_end)
        assert not terminal.has_keys() and terminal.closed
    os.close(device)
