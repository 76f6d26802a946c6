"""What every node has: settings, a clock, diagnostics, and callbacks that cannot kill it."""

import math
import os
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, ClassVar, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher

from firl_core.messages import decode_odometry
from firl_core.state import BodyState
from firl_geometry.errors import FirlError, InputError
from firl_msgs.msg import Heartbeat
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.conversions import encode_time, header
from firl_ros.discovery import HINT
from firl_ros.parameters import AdjustableParameters, declare_settings
from firl_ros.polling import newest_stamp, polled_subscription, take_all

HEARTBEAT_PERIOD = 0.1
_REPORT_PERIOD = 0.5  # s of wall time
_EVENTS_HEARD = 0.01  # s of wall time after each report
_PROBLEM_SHOWN = 3.0  # s of wall time
_DISCOVERY_TIME = 5.0  # s of wall time in which the robot's publishers should be found
_JUMP = 0.1  # s by which the clock must go back for the stage to start anew
_MAX_AHEAD = 2.0  # s; localisers date their transforms up to a second ahead


def steady_clock() -> Clock:
    """A clock for timers, which neither pauses nor jumps."""
    return Clock(clock_type=ClockType.STEADY_TIME)


class Health(NamedTuple):
    """A node's line in /diagnostics."""

    message: str
    level: bytes = DiagnosticStatus.OK
    values: dict[str, object] = {}

    @classmethod
    def warning(cls, message: str) -> "Health":
        """Something is missing, or holds the robot up."""
        return cls(message, DiagnosticStatus.WARN)


class StageNode(Node):
    """A subclass names itself and its settings, and builds its stage and its topics in `start`."""

    NAME: ClassVar[str]
    SETTINGS: ClassVar[type[RosConfig]]
    SENDS_MAPS: ClassVar[bool] = False
    # How far past the start of `in_background` work the heartbeat goes before that ends, s.
    BACKGROUND_ALLOWANCE: ClassVar[float] = 0.15

    def __init__(self) -> None:
        super().__init__(self.NAME)
        self.config: Any = declare_settings(self, self.SETTINGS)
        self.ended: FirlError | None = None  # set it to make the process exit
        self._latest = 0.0
        self._problem = ""
        self._problem_at = -math.inf
        self._logged_at = -math.inf
        self._reported_at = -math.inf
        self._polled: list[tuple[Any, Callable[[Any], None]]] = []
        self._events: set[Any] = set()
        self._worker = ThreadPoolExecutor(1)
        self._job: tuple[float, Future[Any], Callable[[Future[Any]], None]] | None = None
        self._job_done = self.create_guard_condition(self.guarded(self._collect))
        self._diagnostics = self.publisher(topics.DIAGNOSTICS)
        self._heartbeats = None
        self.warm_up(self.config)
        self.start()
        AdjustableParameters(self, self.adjust)
        if self.get_parameter("use_sim_time").value:
            self._heartbeats = self.publisher(topics.HEARTBEAT)
            self.add_timer(HEARTBEAT_PERIOD, self._beat)
        self._started_at = time.monotonic()
        self.add_timer(_REPORT_PERIOD, self._report, steady=True)
        ends = (*self.publishers, *self.subscriptions)
        self._events = {handler for end in ends for handler in end.event_handlers}

    @property
    def waitables(self) -> Iterator[Any]:
        """What the executor waits for beside messages, timers and services.

        Each topic has two events, which warn of a peer that does not match. Waiting for them would
        be most of the cost of every waking, so they are heard only just after each report.
        """
        if time.monotonic() - self._reported_at < _EVENTS_HEARD:
            return iter(super().waitables)
        return iter([each for each in super().waitables if each not in self._events])

    @staticmethod
    def warm_up(config: Any) -> None:
        """Run a throwaway stage on made-up input, so that no kernel compiles once it counts."""

    def start(self) -> None:
        """Build the stage, and subscribe."""
        raise NotImplementedError

    def adjust(self) -> None:
        """`config` has been replaced, and has another `speed_limit` or `risk_alpha`."""

    def reset(self) -> None:
        """Forget the past, since the clock has jumped back."""

    def health(self) -> Health:
        """How the stage is doing."""
        raise NotImplementedError

    def close(self) -> None:
        """The last act before the process ends, while publishers still work."""

    def now(self) -> float:
        """The ROS clock in seconds; zero until a simulated one has started."""
        return float(self.get_clock().now().nanoseconds / 1e9)

    def publisher(self, topic: topics.Topic) -> Publisher:
        """Advertise a topic."""
        return self.create_publisher(topic.kind, topic.name, topic.qos)

    def subscribe(self, topic: topics.Topic, callback: Callable[[Any], None]) -> None:
        """Subscribe."""
        safe = self.guarded(callback)
        self.create_subscription(topic.kind, topic.name, lambda message: safe(message), topic.qos)

    def poll(self, topic: topics.Topic, callback: Callable[[Any], None], raw: bool = False) -> None:
        """Subscribe to stamped data that is only kept for later, and so need not wake the node.

        Its messages are read before each `guarded` callback, as many as the topic's depth.
        `raw` ones stay bytes, and none is dropped when the clock jumps back.
        """
        self._polled.append((polled_subscription(self, topic, raw), callback))

    def add_timer(self, period: float, callback: Callable[[], None], steady: bool = False) -> None:
        """Call at a rate of the ROS clock, or of one that never pauses."""
        clock = steady_clock() if steady else None
        self.create_timer(period, self.guarded(callback), clock=clock)

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Wrap a callback, so that what it raises becomes a diagnostic."""

        def call(*arguments: Any) -> None:
            self._safely(self.catch_up)
            self._safely(callback, *arguments)

        return call

    def catch_up(self) -> None:
        """Follow the clock, and read what is polled, but for what came before a jump back."""
        arrived = [(read, each) for polled, read in self._polled for each in take_all(polled)]
        before = self._latest
        self._latest = self.now()
        if self._latest < before - _JUMP:
            self.get_logger().warning(
                f"the clock went back {before - self._latest:.1f} s: resetting"
            )
            self.drop_background()
            self.reset()
            halfway = (before + self._latest) / 2
            arrived = [
                (read, each)
                for read, each in arrived
                if isinstance(each, bytes) or newest_stamp(each) < halfway
            ]
        for read, message in arrived:
            self._safely(read, message)

    def report_error(self, problem: str, details: str = "") -> None:
        """Show a problem in /diagnostics for a while, and now and then in the log."""
        self._problem = problem
        self._problem_at = time.monotonic()
        if self._problem_at - self._logged_at > _PROBLEM_SHOWN:
            self._logged_at = self._problem_at
            self.get_logger().error(problem + details)

    def read_odometry(self, message: Any) -> BodyState:
        """Decode the robot's odometry as the settings describe it."""
        return decode_odometry(message, self.config.robot, self.config.inputs.twist_in_world)

    def require_present(self, stamp: float, what: str) -> None:
        """Refuse data from before a jump back in time, which would hide all that follows it."""
        if (now := self.now()) and stamp > now + _MAX_AHEAD:
            hint = "is use_sim_time right?"
            raise InputError(
                f"refused {what} that is {stamp - now:.0f} s ahead of the clock; {hint}"
            )

    @property
    def busy(self) -> bool:
        """Whether background work is under way."""
        return self._job is not None

    def in_background(self, work: Callable[[], Any], then: Callable[[Future[Any]], None]) -> None:
        """Do slow work in a thread, one piece at a time, while messages keep being taken."""
        future = self._worker.submit(work)
        self._job = self.now(), future, then
        future.add_done_callback(lambda _: self._job_done.trigger())

    def drop_background(self) -> None:
        """Wait for the work that is under way, and ignore its result."""
        if self._job is not None:
            wait([self._job[1]])
            self._job = None

    def _collect(self) -> None:
        if self._job is not None and self._job[1].done():
            _, future, then = self._job
            self._job = None
            then(future)
            self._beat()  # the clock may be standing still for this work, and no timer with it

    def _safely(self, callback: Callable[..., None], *arguments: Any) -> None:
        try:
            callback(*arguments)
        except FirlError as error:
            self.report_error(str(error))
        except Exception as error:  # the robot is safer with this node alive than dead
            self.report_error(f"internal error: {error!r}", f"\n{traceback.format_exc()}")

    def _beat(self) -> None:
        if self._heartbeats is not None:
            owed = math.inf if self._job is None else self._job[0] + self.BACKGROUND_ALLOWANCE
            stamp = encode_time(min(self.now(), owed))
            self._heartbeats.publish(Heartbeat(node=self.NAME, stamp=stamp))

    def _discovery_advice(self) -> str:
        """Empty unless none of the robot's topics that this node takes has a publisher."""
        hint = os.environ.get(HINT)
        if not hint or time.monotonic() - self._started_at < _DISCOVERY_TIME:
            return ""
        inputs = self.config.inputs
        names = map(
            self.resolve_topic_name, (inputs.odometry, *inputs.clouds, *inputs.depth_images)
        )
        taken = sorted({each.topic_name for each in self.subscriptions}.intersection(names))
        if not taken or any(map(self.count_publishers, taken)):
            return ""
        advice = f"nothing publishes {' or '.join(taken)}: {hint}"
        self.get_logger().warning(advice, once=True)
        return advice

    def _report(self) -> None:
        self._beat()  # also while the clock stands still, or it might never move again
        health = self.health()
        if not self.now():
            health = Health.warning("waiting for /clock")
        if health.level == DiagnosticStatus.WARN and (advice := self._discovery_advice()):
            health = health._replace(message=f"{health.message}; {advice}")
        if time.monotonic() - self._problem_at < _PROBLEM_SHOWN:
            health = Health(self._problem, DiagnosticStatus.ERROR, health.values)
        status = DiagnosticStatus(level=health.level, message=health.message, hardware_id="firl")
        status.name = f"{self.get_namespace().rstrip('/')}/{self.get_name()}"
        status.values = [KeyValue(key=k, value=str(v)) for k, v in health.values.items()]
        self._diagnostics.publish(DiagnosticArray(header=header(self.now(), ""), status=[status]))
        self._reported_at = time.monotonic()
