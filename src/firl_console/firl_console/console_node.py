"""The console node: it shows the graph to browsers, and passes on what their operators ask for."""

import queue
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.action import ActionClient
from rclpy.parameter import Parameter

from firl_console.board import Board
from firl_console.commands import Command
from firl_console.controls import Controls
from firl_console.feed import Feed
from firl_console.server import Server
from firl_console.session import Reply
from firl_console.site_editor import SiteEditor
from firl_geometry.errors import InputError
from firl_msgs.action import NavigateToPose
from firl_nav.missions.config import MissionsConfig
from firl_policy.safety.guard import GuardConfig
from firl_ros import topics
from firl_ros.config import RosConfig
from firl_ros.console_config import ConsoleConfig
from firl_ros.console_link import announce
from firl_ros.polling import Gate, polled_subscription, take_all
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode, steady_clock

FRAME_PERIOD = 0.1  # s of wall time, while a browser is attached
_IDLE_PERIOD = 2.5
_GROUND_PERIOD = 0.5  # s between maps, at least
_IDLE_GROUND_PERIOD = 4.9  # s between maps, each of which holds what was seen 7 m back
_LOSSY = topics.sensor(1)  # so that no publisher ever waits for the console

_Reader = Callable[[Any], None]


class Settings(RosConfig):
    """The console node's parameters."""

    console: ConsoleConfig = ConsoleConfig()
    guard: GuardConfig = GuardConfig()
    missions: MissionsConfig = MissionsConfig()


class ConsoleNode(StageNode):
    """It runs on wall time, and no other node waits for it.

    Topics are polled once a frame. Waking for each message would cost more than all the rest.
    """

    NAME = "console"
    SETTINGS = Settings

    def start(self) -> None:
        """Subscribe, listen, and tell the launcher the link."""
        config = self.config
        self._board = Board()
        limits = config.guard.limits(config.robot)
        self._feed = Feed(self._board, config, limits, self.get_namespace())
        self._site = None
        if config.site.folder:
            self._site = SiteEditor(Path(config.site.folder), config.robot, self._board)
        self._while_attached = Gate()
        action = ActionClient(
            self, NavigateToPose, topics.ACTION, callback_group=self._while_attached
        )
        self._controls = Controls(self, action, self._feed, self._site, self._set)
        self._commands: queue.SimpleQueue[tuple[Command, Reply]] = queue.SimpleQueue()
        self._ground_taken = 0.0
        self._subscribe()
        self._wake = self.create_guard_condition(self.guarded(self._on_wake))
        self._frames = self.create_timer(
            FRAME_PERIOD, self.guarded(self._show), clock=steady_clock()
        )
        self.add_timer(_IDLE_PERIOD, self._idle, steady=True)
        self.server = Server(config.console.port, self._queue, self._wake.trigger)
        announce(self.server.link)

    def adjust(self) -> None:
        """See `StageNode.adjust`."""
        self._feed.adjust(self.config)

    def health(self) -> Health:
        """Never the link, since diagnostics are recorded."""
        return Health("a browser is attached" if self.server.attached else "no browser is attached")

    def close(self) -> None:
        """The robot's task goes on."""
        self.server.close()

    def _subscribe(self) -> None:
        feed = self._feed
        battery = topics.BATTERY._replace(name=self.config.missions.battery_topic, qos=_LOSSY)
        self._reports = polled_subscription(
            self, topics.DIAGNOSTICS._replace(qos=topics.sensor(25))
        )
        self._views = polled_subscription(self, topics.GROUND_VIEW._replace(qos=_LOSSY))
        readers: dict[_Reader, topics.Topic] = {
            feed.take_fix: topics.LOCALISATION,
            feed.take_battery: battery,
            feed.take_goal: topics.ACTIVE_GOAL,
            feed.take_obstruction: topics.OBSTRUCTION,
            feed.take_guard: topics.GUARD_STATUS,
            feed.take_mission: topics.MISSION_STATUS,
        }
        self._standing = {read: polled_subscription(self, topic) for read, topic in readers.items()}
        self._streams: dict[_Reader, Any] = {}

    def _open_streams(self) -> None:
        """The fast topics, which nobody needs while no browser is attached."""
        feed = self._feed
        readers: dict[_Reader, topics.Topic] = {
            feed.take_odometry: topics.odometry(self.config, _LOSSY),
            feed.take_task: topics.NAVIGATION_STATUS._replace(qos=topics.latched(1)),
            feed.take_envelope: topics.ENVELOPE,
            feed.take_path: topics.PATH._replace(qos=_LOSSY),
            feed.take_movers: topics.MOVERS._replace(qos=_LOSSY),
        }
        self._streams = {read: polled_subscription(self, topic) for read, topic in readers.items()}
        self._while_attached.is_open = True
        self._frames.reset()

    def _close_streams(self) -> None:
        self._frames.cancel()
        self._while_attached.is_open = False
        while self._streams:
            self.destroy_subscription(self._streams.popitem()[1])

    def _poll(self, ground_period: float) -> None:
        for read, subscription in (self._standing | self._streams).items():
            if messages := take_all(subscription):
                self.guarded(read)(messages[-1])
        for message in take_all(self._reports):
            self._feed.take_diagnostics(message)
        due = time.monotonic() - self._ground_taken > ground_period
        if due and (views := take_all(self._views)):
            self._ground_taken = time.monotonic()
            self.guarded(self._feed.take_ground)(views[-1])

    def _idle(self) -> None:
        if not self._streams:
            self._poll(_IDLE_GROUND_PERIOD)

    def _show(self) -> None:
        if not self.server.attached:
            self._close_streams()
            return
        self._poll(_GROUND_PERIOD)
        self._feed.refresh()
        if self._site is not None:
            self._site.refresh()
        self.server.show(self._board.frame(self._feed.position))

    def _queue(self, command: Command, reply: Reply) -> None:
        self._commands.put((command, reply))
        self._wake.trigger()

    def _on_wake(self) -> None:
        while not self._commands.empty():
            self.guarded(self._controls.obey)(*self._commands.get())
        if not self._streams:
            self._open_streams()

    def _set(self, name: str, value: float) -> None:
        (result,) = self.set_parameters([Parameter(name, value=value)])
        if not result.successful:
            raise InputError(result.reason)


def main() -> int:
    """Run the node."""
    return run_node(ConsoleNode)


if __name__ == "__main__":
    sys.exit(main())
