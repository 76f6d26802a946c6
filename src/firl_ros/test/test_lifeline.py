"""A process ends with its launcher. It says `ready`, and holds its output open until it ends."""

import os
import signal
import subprocess
import sys

import pytest

from firl_ros.lifeline import hold_lifeline

CHILD = """
import signal, sys, time
from firl_ros import lifeline
lifeline.GRACE = 1 if "hangs" in sys.argv else 60
signal.signal(signal.SIGTERM, lambda *_: "hangs" in sys.argv or sys.exit("told to stop"))
print("ready", flush=True)
lifeline.end_with_launcher()
time.sleep(60)
"""
LAUNCHER = """
import os, subprocess, sys
from firl_ros.lifeline import hold_lifeline
with hold_lifeline() as lifeline:
    subprocess.Popen([sys.executable, "-c", sys.argv[1]], env=os.environ | lifeline).wait()
"""


def start(*arguments, **environment):
    process = subprocess.Popen(
        [sys.executable, "-c", *arguments],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_is_told_to_stop_when_its_launcher_is_killed(number):
    launcher = start(LAUNCHER, CHILD)
    launcher.send_signal(number)
    assert launcher.communicate(timeout=30)[1] == "told to stop\n"


def test_it_lives_while_the_lifeline_is_held_and_is_ended_if_it_then_hangs():
    with hold_lifeline() as lifeline:
        child = start(CHILD, "hangs", **lifeline)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(1.5)
    child.communicate(timeout=30)
    assert child.returncode == -signal.SIGALRM


def test_it_stops_if_the_launcher_ended_while_it_was_starting():
    with hold_lifeline() as lifeline:
        pass
    assert start(CHILD, **lifeline).communicate(timeout=30)[1] == "told to stop\n"
