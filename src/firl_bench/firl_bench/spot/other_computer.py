"""The trial in which a second computer sends an armed robot a goal.

Both computers are network namespaces that are made for the trial, and are joined to nothing else.
"""

import ctypes
import math
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from firl_bench.spot.fault_log import FaultCase, FaultTrial
from firl_bench.spot.launchers import FIRL, Launcher
from firl_bench.spot.mock_harness import MockHarness
from firl_geometry.errors import FirlError
from firl_pipeline.config import load_config
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.worlds.world import load_world

_ROBOT = "198.51.100.1"
_LAPTOP = "198.51.100.2"
_CLONE_NEWNET = 0x40000000
_ROS_DEFAULT = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": ""}
_GOAL = ("spot", "go", "0.6", "0", "0")


@cache
def namespaces_missing() -> str:
    """Why the two computers cannot be made here; empty if they can."""
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        return "it needs iproute2 and util-linux"
    failed = subprocess.run(["unshare", "--net", "true"], capture_output=True, check=False)
    return "network namespaces need root" if failed.returncode else ""


def run_trial(case: FaultCase) -> FaultTrial:
    """In a process of its own, since that leaves this computer's network for good."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_on_two_computers, case).result()


def _on_two_computers(case: FaultCase) -> FaultTrial:
    if ctypes.CDLL(None).unshare(_CLONE_NEWNET):
        raise FirlError("no network namespace could be made")
    with _laptop() as on_laptop:
        problems = {
            "obeyed a computer that was not named": _obeys(case, on_laptop, {}),
            "ignored a computer that was named": not _obeys(case, on_laptop, {"peers": _LAPTOP}),
        }
    return FaultTrial(tuple(problem for problem, present in problems.items() if present))


@contextmanager
def _laptop() -> Iterator[list[str]]:
    """Yields what to put before a command, to run it there."""
    wait = [sys.executable, "-c", "print(flush=True); import sys; sys.stdin.read()"]
    pipe = subprocess.PIPE
    with subprocess.Popen(["unshare", "--net", *wait], stdin=pipe, stdout=pipe) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            raise FirlError("no second network namespace could be made")
        on_laptop = ["nsenter", "--net", f"--target={holder.pid}"]
        cable = f"ip link add wire type veth peer name wire netns {holder.pid}"
        subprocess.run(cable.split(), check=True)
        for there, address in (([], _ROBOT), (on_laptop, _LAPTOP)):
            script = f"ip link set lo up; ip address add {address}/24 dev wire; ip link set wire up"
            subprocess.run([*there, "sh", "-ec", script], check=True)
        for there in ([], on_laptop):  # Fast DDS passes over an interface that has no carrier yet
            script = "until ip link show wire | grep -q 'state UP'; do sleep 0.1; done"
            subprocess.run([*there, "sh", "-c", script], check=True, timeout=30)
        yield on_laptop


def _obeys(case: FaultCase, on_laptop: list[str], options: dict[str, object]) -> bool:
    """Both shells are as ROS sets them up, and the laptop's also names the robot's computer."""
    sim = load_config(None, case.settings).sim
    robot = MockRobot(load_world("flat"), seed=case.seed + case.repeat, sim=sim)
    shell = os.environ | _ROS_DEFAULT
    with tempfile.TemporaryDirectory(prefix="firl-") as folder:
        rig = MockHarness(
            case.driver, robot, Path(folder), case.settings, options, launcher=Launcher.FIRL_UP
        )
        rig.shell = _ROS_DEFAULT
        with rig:
            rig.arm()
            with subprocess.Popen(
                [*on_laptop, *FIRL, *_GOAL],
                env=shell | {"ROS_STATIC_PEERS": _ROBOT},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as sender:
                rig.operator.wait(lambda: sender.poll() is not None, math.inf)
            if not rig.operator.armed:
                raise FirlError(f"the robot did not stay armed: {rig.operator.status}")
    return any(walk.twist.any() for walk in robot.walks)
