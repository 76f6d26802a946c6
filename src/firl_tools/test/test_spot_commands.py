"""`firl spot ...` and `firl up spot`, as an operator types them, against `firl spot mock`."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("bosdyn.client", reason="the `spot` extra is not installed")
from firl_bringup.profiles.spot import spot_config
from firl_planner.envelope.identify.log import read_csv_log
from firl_sim.spot_mock.remote_terminal import RemoteTerminal
from firl_spot.config import CREDENTIALS
from firl_tools.cli import main

DEADLINE = 300
PATIENT = [
    *(f"--set=spot.{name}_timeout=10" for name in ("state", "range", "node")),
    "--set=spot.heartbeat_timeout=5",
    *(f"--set=guard.{name}_timeout=2" for name in ("odometry", "command", "map")),
]
HERE = ["--hostname", "127.0.0.1"]


class Terminal(RemoteTerminal):
    seen = 0

    def expect(self, *words):
        """Returns the text up to and with the first of the words to come."""
        deadline = time.monotonic() + DEADLINE
        while True:
            running = self.child.poll() is None
            time.sleep(0.05)
            text = self.text[self.seen :]
            if found := [word for word in words if word in text]:
                break
            assert running and time.monotonic() < deadline, text
        before, word, _ = text.partition(found[0])
        self.seen += len(before + word)
        return before + word

    def arm(self):
        self.type(b"A")
        while self.expect("robot: armed", "refused").endswith("refused"):  # a node is not up
            self.type(b"A")

    def await_idle_guard(self):
        """Its line may come before the robot's, or after."""
        while not self.text.rpartition("guard: ")[2].startswith("idle"):
            self.expect("\n")


@contextmanager
def firl(*arguments):
    command = [sys.executable, "-m", "firl_tools", *map(str, arguments)]
    with Terminal() as terminal:
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.device)
        terminal.child = subprocess.Popen(command, **ends)
        try:
            yield terminal
        finally:
            terminal.child.terminate()
            terminal.child.wait(DEADLINE)


@pytest.mark.realtime
def test_a_rehearsal_from_the_check_to_the_stop_key(ros_domain, monkeypatch, tmp_path):
    monkeypatch.setenv("TERM", "xterm")
    with ExitStack() as stack:
        mock = stack.enter_context(firl("spot", "mock", "--world", "flat"))
        _, export, check, *_ = mock.expect("Type a fault").splitlines()
        for pair in export.split()[1:]:
            monkeypatch.setenv(*pair.split("="))
        address = check.split()[3:]
        assert address[:2] == HERE and main(["spot", "check", *address]) == 0
        options = ["--out", tmp_path / "run", "--no-console", *PATIENT]
        up = stack.enter_context(firl("up", "spot", *address, *options))
        up.expect(
            "forward 0.5, backward 0.35, lateral 0.35, yaw 0.5. Refused: stairs, gaps, narrow"
        )
        console = stack.enter_context(firl("spot", "console"))
        console.expect("robot: disarmed")
        console.arm()
        console.hung = True
        console.expect("robot: disarmed: the operator's heartbeat")
        console.hung = False
        console.arm()
        console.await_idle_guard()
        with firl("spot", "go", 0.5, 0, 0) as go:
            go.expect("reached the goal")
        log = tmp_path / "sweep.csv"
        with firl("envelope", "sweep", "--out", log, "--robot-box", 5, 5) as sweep:
            sweep.expect("  2%", "  3%")  # the second command has begun
            console.type(b" ")
            sweep.expect("the operator has stopped the robot")
            assert sweep.child.wait(DEADLINE) == 1
        assert read_csv_log(log).commands.any()
        console.type(b"q")
        up.child.send_signal(signal.SIGINT)
        assert (console.child.wait(DEADLINE), up.child.wait(DEADLINE)) == (0, 0)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("spot check", "hostname is required"),
        ("spot check --hostname me:secret@127.0.0.1", "no port or login"),
        ("spot check --hostname 127.0.0.1 --port 0", "port"),
        ("spot check --hostname 127.0.0.1", f"set {CREDENTIALS[0]}"),
        ("spot console", "needs a terminal"),
        ("spot mock --latency -1", "latency"),
        ("spot go 1 nan 0", "finite"),
        ("up spot", "hostname is required"),
        ("up spot --hostname 127.0.0.1 --enable ladders", "'stairs', 'gaps' or 'narrow'"),
        ("up spot --driver spot_ros2 --set guard.command_lifetime=2", "from 0.3 to 0.6"),
        ("up spot --driver spot_ros2 --set guard.dead_band=0.4", "inside guard.dead_band"),
    ],
)
def test_bad_input_is_refused_before_anything_is_dialled(command, cause, capsys, monkeypatch):
    monkeypatch.delenv(CREDENTIALS[0], raising=False)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(command.split()) == 2
    error = capsys.readouterr().err
    assert cause in error and "secret" not in error


def test_no_file_of_settings_allows_stairs_or_lifts_the_permit(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text("cost: {refuse: []}\nguard: {needs_permit: false}\nrobot: {limits: {yaw: 0.4}}")
    config = spot_config("sdk", {"enable": "Gaps, narrow"}, file, [])
    assert config.cost.refuse == ("stairs",) and config.guard.needs_permit
    assert (config.robot.limits.forward, config.robot.limits.yaw) == (0.5, 0.4)


@pytest.mark.parametrize(
    ("options", "odometry", "body"),
    [
        ({}, "/odometry", "body"),
        ({"spot_name": "rex"}, "/rex/odometry", "rex/body"),
        ({"spot_name": "/rex", "tf_prefix": "/"}, "/rex/odometry", "body"),
        ({"spot_name": "rex", "tf_prefix": "r_"}, "/rex/odometry", "r_body"),
    ],
)
def test_spot_ros2s_names_follow_its_own_rules(options, odometry, body):
    config = spot_config("spot_ros2", options, None, [])
    assert (config.inputs.odometry, config.robot.body_frame) == (odometry, body)
    assert config.inputs.twist_in_world
