"""`firl bench soak`: the real robot's graph walks the mock from one random goal to the next."""

import argparse
import math
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from firl_bringup.graph import DRIVERS
from firl_core.sensors.clouds import seconds
from firl_geometry.errors import InputError
from firl_policy.control.observation import PERIOD
from firl_sim.worlds.world import Block, World
from firl_spot.config import require_sdk
from firl_tools.options.spot import require_ros
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown

if TYPE_CHECKING:
    from firl_bench.spot.mock_harness import MockHarness

# m, of the platform and of the goals
_HALF_SIDE = 5.0
_REACH = 3.3
_PILLARS = np.array([[1.8, 1.5], [-1.8, -1.2], [-1.2, 2.2]])
_WORLD = World(
    goal=(0, 0, 0),
    floor=-1.0,
    pieces=(
        Block(at=(-_HALF_SIDE, 0), length=2 * _HALF_SIDE, width=2 * _HALF_SIDE, top=0),
        *(Block(at=(x - 0.2, y), length=0.4, width=0.4, top=1.0) for x, y in _PILLARS),
    ),
)
_WATCHDOGS = ("stale", "silent", "disarmed")


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument("--driver", choices=DRIVERS, default="sdk")
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace) -> int:
    """Print a Markdown table. Exits with 1 on a fall, a watchdog, or too slow a loop."""
    if not 0 < args.minutes <= 1440 or args.seed < 0:
        raise InputError("--minutes must be from 0 to 1440, and --seed not negative")
    require_ros()
    require_sdk()
    from firl_bench.spot.mock_harness import BENCH_DOMAINS, MockHarness
    from firl_sim.spot_mock.robot import MockRobot

    os.environ["ROS_DOMAIN_ID"] = BENCH_DOMAINS[args.driver]
    with (
        tempfile.TemporaryDirectory(prefix="firl-") as folder,
        MockHarness(args.driver, MockRobot(_WORLD, seed=args.seed), Path(folder)) as rig,
    ):
        rig.arm()
        watch = _Watch(rig)
        outcomes, memory = _wander(rig, 60 * args.minutes, np.random.default_rng(args.seed))
    usual, slow = np.percentile(watch.delays or [math.nan], [50, 99])
    thirds = [np.median(part) for part in np.array_split(memory, min(3, len(memory)))]
    rows = {
        "Goals": ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()),
        "Fell or touched": rig.robot.simulator.fell or rig.robot.simulator.collided,
        "Watchdogs that stopped it": dict(watch.stops) or "none",
        "Longest gap in the odometry, ms": f"{1e3 * watch.longest_gap:.0f}",
        "Memory in each third, MB": ", ".join(f"{third:.0f}" for third in thirds),
        "Odometry to cmd_vel, ms": f"median {1e3 * usual:.0f}, 99th percentile {1e3 * slow:.0f}",
    }
    print(markdown(["Figure", "Value"], ([name, str(value)] for name, value in rows.items())))
    return int(bool(rows["Fell or touched"] or watch.stops or not slow < PERIOD / 2))


def _wander(
    rig: "MockHarness", seconds: float, random: np.random.Generator
) -> tuple[Counter[str], list[float]]:
    outcomes = Counter[str]()
    memory = []
    start = time.monotonic()
    with progress_bar("soak", seconds) as show:
        while (gone := time.monotonic() - start) < seconds and not rig.robot.simulator.fell:
            show(gone, f"{outcomes.total()} goals")
            goal = random.uniform(-1, 1, 3) * [_REACH, _REACH, math.pi]
            if np.linalg.norm(_PILLARS - goal[:2], axis=1).min() > 1.1:
                rig.arm()
                outcomes[rig.walk_to(goal).partition(":")[0] or "reached"] += 1
                memory.append(rig.processes.memory_mb())
    return outcomes, memory


class _Watch:
    """A delay runs from an odometry message's arrival here to the next command's."""

    def __init__(self, rig: "MockHarness") -> None:
        from firl_ros import topics

        self.delays: list[float] = []
        self.stops = Counter[str]()
        self._waiting: list[float] = []
        self._moving = False
        self._stamp = math.inf
        self.longest_gap = 0.0
        odometry = topics.odometry(rig.config, topics.sensor(50))
        rig.operator.subscribe(odometry, self._take_odometry)
        rig.operator.subscribe(topics.cmd_vel(rig.config, 5), self._take_command)
        rig.operator.subscribe(
            topics.GUARD_STATUS._replace(qos=topics.reliable(10)), self._take_status
        )

    def _take_odometry(self, message: Any) -> None:
        stamp = seconds(message.header.stamp)
        self.longest_gap = max(self.longest_gap, stamp - self._stamp)
        self._stamp = stamp
        self._waiting.append(time.monotonic())

    def _take_command(self, message: Any) -> None:
        if self._moving:
            self.delays += [time.monotonic() - arrived for arrived in self._waiting]
        self._waiting.clear()
        self._moving = any(
            (message.twist.linear.x, message.twist.linear.y, message.twist.angular.z)
        )

    def _take_status(self, message: Any) -> None:
        if (self._moving or message.estop) and any(word in message.reason for word in _WATCHDOGS):
            self.stops[message.reason] += 1
