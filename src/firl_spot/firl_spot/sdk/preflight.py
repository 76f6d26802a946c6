"""A read-only look at a robot before its first walk."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, Literal, NamedTuple

from firl_geometry.errors import FirlError
from firl_spot.config import DriverConfig, DriverOptions, read_credentials
from firl_spot.sdk import decoding, local_grids, robot_faults, sensor_reader
from firl_spot.sdk.async_rpc import TimedCall
from firl_spot.sdk.link import SLOW_IMAGES, LinkBudget
from firl_spot.sdk.session import TIMEOUT, Session, explained

MAX_ROUND_TRIP = 0.25  # s; with more, odometry reaches the guard too old to walk on
_ALLOWED_FOR = 0.1  # s of round trip, in the default `robot.lag`
_MAX_AGE = 2.0  # s, of range data
_SAMPLES = 9
_IMAGES = 30.0  # s, so that a slow link is measured and not taken for a dead one


class Finding(NamedTuple):
    """One line of the list. A failure's text suggests a fix."""

    name: str
    verdict: Literal["ok", "note", "FAIL"]
    text: str


class _CaveatError(Exception):
    """Worth knowing, but no bar to a shadow run or to arming later."""


def preflight(run: DriverOptions, config: DriverConfig) -> Iterator[Finding]:
    """The list ends early at a failure that the rest depends on."""
    read_credentials()
    with closing(Session(run)) as session:
        checks = _Checks(session, config, stairs="stairs" in run.enable)
        for check in (checks.reachability, checks.login, checks.clock, checks.state):
            yield (finding := _judge(check))
            if finding.verdict == "FAIL":
                return
        yield from map(_judge, (checks.software, checks.latency, checks.estop, checks.lease))
        yield from map(_judge, (checks.battery, checks.faults, checks.grids, checks.cameras))
        yield _judge(checks.bandwidth)


def _judge(check: Callable[[], str]) -> Finding:
    name = check.__name__
    try:
        with explained(f"the {name} check"):
            return Finding(name, "ok", check())
    except _CaveatError as caveat:
        return Finding(name, "note", str(caveat))
    except FirlError as error:
        return Finding(name, "FAIL", str(error))


def _require_no(problem: str) -> None:
    if problem:
        raise FirlError(problem)


class _Checks:
    def __init__(self, session: Session, config: DriverConfig, stairs: bool) -> None:
        self._session = session
        self._config = config
        self._stairs = stairs
        self._report: Any = None

    def reachability(self) -> str:
        return self._session.identify()

    def login(self) -> str:
        self._session.log_in()
        return "accepted"

    def clock(self) -> str:
        self._session.synchronise()
        return f"the robot's is {self._session.skew:+.3f} s from this one, which is allowed for"

    def state(self) -> str:
        self._report = self._session.client("robot-state").get_robot_state(timeout=TIMEOUT)
        body, height = decoding.decode_state(self._report, self._session.skew)
        _require_no("the robot's pose is not finite; restart it" * (not body.valid))
        motors = "on" if robot_faults.is_powered(self._report) else "off"
        return f"the motors are {motors}, and the body is {height:.2f} m over the ground"

    def software(self) -> str:
        _require_no(robot_faults.software_problem(self._session.software, self._stairs))
        return "new enough"

    def latency(self) -> str:
        trips = []
        for _ in range(_SAMPLES):
            start = time.monotonic()
            self._session.client("robot-state").get_robot_state(timeout=TIMEOUT)
            trips.append(time.monotonic() - start)
        usual = statistics.median(trips)
        text = f"a round trip takes {1e3 * usual:.0f} ms, and at worst {1e3 * max(trips):.0f} ms"
        _require_no(f"{text}; use a cable, or a computer on the robot" * (usual > MAX_ROUND_TRIP))
        if usual > _ALLOWED_FOR:
            raise _CaveatError(f"{text}; add {usual - _ALLOWED_FOR:.2f} s to robot.lag")
        return text

    def estop(self) -> str:
        _require_no(robot_faults.estop_problem(self._report))
        endpoints = self._session.client("estop").get_status(timeout=TIMEOUT).endpoints
        if not endpoints:
            raise _CaveatError("nobody holds one; make sure that the tablet can cut the motors")
        return "released, and held by " + ", ".join(held.endpoint.name for held in endpoints)

    def lease(self) -> str:
        for held in self._session.client("lease").list_leases(timeout=TIMEOUT):
            if held.resource == "body" and held.lease_owner.client_name and not held.is_stale:
                owner = held.lease_owner.client_name
                raise _CaveatError(f"held by {owner}; release control there before arming")
        return "free"

    def battery(self) -> str:
        _require_no(robot_faults.battery_problem(self._report, self._config.min_battery))
        return f"{robot_faults.charge(self._report):.0f} %"

    def faults(self) -> str:
        _require_no(robot_faults.fault_problem(self._report))
        if names := robot_faults.fault_names(self._report):
            raise _CaveatError(f"{', '.join(names)}; see the robot's admin console")
        return "none"

    def grids(self) -> str:
        client = self._session.client("local-grid-service")
        grids = local_grids.available(client.get_local_grids(local_grids.GRIDS, timeout=TIMEOUT))
        try:
            *_, cloud = local_grids.decode_grids(grids, self._session.skew, ground=0.0)
        except FirlError as error:
            raise FirlError(f"{error}; look for perception faults, or restart it") from None
        age = time.time() - cloud.stamp
        text = f"{len(cloud.points)} valid cells, {age:.1f} s old"
        useless = age > _MAX_AGE or not len(cloud.points)
        _require_no(f"{text}; stand the robot up by tablet, in good light" * useless)
        return text

    def cameras(self) -> str:
        start = time.monotonic()
        images = self._session.client("image").get_image(
            sensor_reader.IMAGES.values(), timeout=_IMAGES
        )
        taken = time.monotonic() - start
        blind = [i.source.name for i in images if not len(decoding.decode_image(i, 0, 4)[0].points)]
        if blind:
            raise FirlError(f"no depth from {', '.join(blind)}; clean the lens, or stand it up")
        return f"{len(images)} depth images in {1e3 * taken:.0f} ms"

    def bandwidth(self) -> str:
        link = LinkBudget(self._config)
        state = partial(self._session.client("robot-state").get_robot_state_async, timeout=TIMEOUT)
        request = [sensor_reader.IMAGES[sensor_reader.SOURCES[0]]]
        image = partial(self._session.client("image").get_image_async, request, timeout=_IMAGES)
        for _ in range(SLOW_IMAGES):
            link.add_state(TimedCall("state", state).wait())
            link.add_image(TimedCall("image", image).wait())
        _require_no(link.problem)
        if link.notice:
            raise _CaveatError(link.notice)
        return f"enough to read each sensor {link.sensor_rate:.0f} times a second"
