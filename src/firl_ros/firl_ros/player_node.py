"""The player node: a bag's odometry, transforms and range data, and the clock that goes with them.

It publishes under the names that the stages listen to, and never under the bag's own.
"""

import math
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2

from firl_bags.reader import Bag
from firl_bags.stream import LONGEST_GAP_NS, BagStream, Entry, twist_source
from firl_bags.topic_selection import TopicSelection, is_static, pick
from firl_core.messages import decode_command
from firl_core.sensors.clouds import seconds
from firl_geometry.errors import FirlError, InputError
from firl_ros import conversions, topics
from firl_ros.clock_sync import ClockSync
from firl_ros.config import RosConfig
from firl_ros.play_options import PlayOptions
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode

_STEP_NS = 20_000_000
_CATCH_UP = 2  # steps at once, to make up for a delay
_REPEAT_PERIOD = 0.2  # wall s between repeats of a clock that stands still
_DRAIN = 0.5  # wall s before a jump or the end, for the nodes to take what is on its way
_LOOK_NS = 500_000_000  # from the start to the goal


class Settings(RosConfig):
    """The player node's parameters."""

    run: PlayOptions = PlayOptions()


class PlayerNode(StageNode):
    """It keeps time for the others, and so its own timers are all steady."""

    NAME = "player"
    SETTINGS = Settings
    SENDS_MAPS = True

    def start(self) -> None:
        """Hold the clock at the first message until every node is ready."""
        config = self.config
        run = self.config.run
        if self.get_namespace() == "/":
            raise InputError("a replay needs a namespace of its own: add `-r __ns:=/firl_sim`")
        self._bag, self._goal = Bag(run.path), run.goal_pose()
        self._selection = selection = pick(self._bag, run.choices.for_robot(config.robot))
        self._clocks = self.publisher(topics.CLOCK)
        self._transforms = self.publisher(topics.TF)
        self._odometry = self.publisher(topics.odometry(config, topics.reliable(10)))
        self._commands = self.publisher(topics.cmd_vel(config, 10)._replace(name=topics.RECORDED))
        self._goals = self.publisher(topics.GOALS[0])
        self._copies = self._advertise(selection)
        feed = BagStream(
            self._bag, selection, twist_source(run.twist, config.inputs.twist_in_world)
        )
        wanted = {*self._copies, selection.commands}
        self._entries: Iterator[Entry] = feed.entries(wanted, math.inf if run.loop else 1)
        self._next: Entry | None = next(self._entries)
        self._jump_to(self._next.now_ns)
        self.subscribe(topics.HEARTBEAT, self._take_heartbeat)
        self.add_timer(_STEP_NS / 1e9 / run.speed, self._advance, steady=True)
        self.add_timer(_REPEAT_PERIOD, self._tell_time, steady=True)
        self.get_logger().info(f"playing {selection.describe()}")
        for damage in self._bag.damage:
            self.get_logger().warning(damage)

    def now(self) -> float:
        """The recording's time, which is never zero: ROS takes that for no clock."""
        return max(self._now_ns, 1) / 10**9

    def health(self) -> Health:
        """Names the nodes that hold the clock."""
        if behind := self._pacer.behind(self.now()):
            return Health.warning(f"the clock waits for: {', '.join(behind)}")
        played = (self._received_ns - self._bag.start_ns) / max(self._bag.duration_ns, 1)
        return Health("playing", values={"share": round(played, 3)})

    def close(self) -> None:
        """Remove whatever was unpacked."""
        self._bag.close()

    def _advertise(self, selection: TopicSelection) -> dict[str, Publisher]:
        """For each topic that is passed on as it is."""
        inputs = self.config.inputs
        if len(inputs.cameras) < len(selection.cameras) or (selection.clouds and not inputs.clouds):
            raise InputError("`inputs` names fewer topics than the bag's sensors need")

        def advertise(name: str, kind: Any) -> Publisher:
            return self.publisher(topics.Topic(name, kind, topics.reliable(20)))

        fixed = self.publisher(topics.TF_STATIC)
        copies = {
            name: fixed if is_static(name) else self._transforms for name in selection.transforms
        }
        copies |= {name: advertise(inputs.clouds[0], PointCloud2) for name in selection.clouds}
        copies |= dict.fromkeys(selection.joints, advertise(inputs.joint_states, JointState))
        for (image, info), names in zip(selection.cameras.items(), inputs.cameras):
            copies[image] = advertise(names[0], Image)
            copies[info] = copies.get(info) or advertise(names[1], CameraInfo)
        return copies | ({} if self._goal else dict.fromkeys(selection.goals, self._goals))

    def _jump_to(self, now_ns: int) -> None:
        """No data flows until every node has heard the new time, and so has been reset."""
        self._now_ns = self._began_ns = self._last_ns = now_ns
        self._received_ns = self._bag.start_ns
        self._jump_at = math.inf
        self._pacer = ClockSync(self.config.run.wait_for, _STEP_NS / 1e9, self.config.run.speed)

    def _take_heartbeat(self, message: Any) -> None:
        if 0 < (stamp := seconds(message.stamp)) <= self.now() + 1e-3:
            self._pacer.on_heartbeat(message.node, stamp)

    def _advance(self) -> None:
        try:
            if time.monotonic() > self._jump_at:
                if self._next is None:
                    signal.raise_signal(signal.SIGTERM)  # the way in which a node ends with success
                    return
                self._jump_to(self._next.now_ns)
            for _ in range(_CATCH_UP):
                if self._jump_at == math.inf and self._pacer.may_step(self.now(), time.monotonic()):
                    self._step()
                    self._tell_time()
        except FirlError as error:
            self.ended = error

    def _step(self) -> None:
        """The clock goes last, so that no timer fires before the data of its time has left."""
        self._now_ns += _STEP_NS
        if self._goal and self._now_ns - self._began_ns == _LOOK_NS:
            frame = self._selection.odom_frame
            self._goals.publish(conversions.encode_pose(self.now(), frame, self._goal))
        while (entry := self._next) is not None:
            if not 0 <= entry.now_ns - self._last_ns <= LONGEST_GAP_NS:
                break
            if entry.now_ns > self._now_ns:
                return
            self._publish(entry)
            self._last_ns = entry.now_ns
            self._received_ns = entry.record.received_ns
            self._next = next(self._entries, None)
        self._jump_at = time.monotonic() + _DRAIN

    def _publish(self, entry: Entry) -> None:
        record = entry.record
        config = self.config
        if record.topic in self._copies:
            self._copies[record.topic].publish(bytes(record.data))
        elif entry.transforms:
            self._transforms.publish(conversions.encode_transforms(entry.transforms))
        elif record.topic == self._selection.commands:
            command = decode_command(self._bag.decode(record), 0.0)
            stamped = config.enable_stamped_cmd_vel
            command = replace(command, stamp=self.now())
            self._commands.publish(conversions.encode_command(command, "", stamped))
        if entry.state is not None:
            robot = self._selection.robot(config.robot)
            in_world = config.inputs.twist_in_world
            self._odometry.publish(conversions.encode_odometry(entry.state, robot, in_world))

    def _tell_time(self) -> None:
        self._clocks.publish(Clock(clock=conversions.encode_time(self.now())))


def main() -> int:
    """Run the node."""
    return run_node(PlayerNode)


if __name__ == "__main__":
    sys.exit(main())
