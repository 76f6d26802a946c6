"""The recorder node: the run's bag, and its report.html after each goal and at the end."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image, JointState, PointCloud2

from firl_bags import encoding, typestore
from firl_bags.writer import SAVE_PERIOD, BagWriter
from firl_core.config import Config
from firl_core.io.site_file import SiteFile
from firl_core.messages import SETTINGS_TOPIC, decode_command, decode_goal
from firl_core.state import Command
from firl_core.terrain_map import TerrainMap
from firl_core.transforms import TransformBuffer
from firl_geometry.envelope import Envelope
from firl_geometry.errors import InputError
from firl_nav.ros.mission_messages import decode_step
from firl_pipeline.config import FirlConfig
from firl_pipeline.report.narrative import session_story, walk_story
from firl_pipeline.report.page import Story, write_report
from firl_pipeline.run.run_log import UNKNOWN, RunLog, in_force
from firl_pipeline.run.stop import TrueGround
from firl_pipeline.run.summary import Summary, open_run
from firl_planner.obstruction_messages import decode_obstruction
from firl_policy.safety.guard import PERIOD, GuardOutput, Mode
from firl_ros import topics
from firl_ros.conversions import decode_grid, decode_path
from firl_ros.fixes import decode_fix
from firl_ros.process import run_node
from firl_ros.stage import Health, StageNode
from firl_terrain import warm_up_scene
from firl_terrain.cost.field_messages import decode_field, decode_view

_DEPTH = 100  # messages of one topic that may wait while the disk is busy
_MAX_EARLY = 1000  # messages from before the clock has started
_FIELD_PERIOD = 0.4
_REPORT_PERIOD = 0.5  # wall s
_LAST_WORDS = 0.5  # wall s


class Output(Config):
    """What the launcher is told on its command line."""

    folder: str = Field("", description="of the run; empty: a new one in runs/")
    claimed: bool = Field(False, description="the launcher has written config.yaml there")


class Settings(FirlConfig):
    """The recorder node's parameters. It records everyone's."""

    output: Output = Output()


class RecorderNode(StageNode):
    """A process of its own, so that a slow or full disk holds up no stage of a real robot."""

    NAME = "recorder"
    SETTINGS = Settings

    @staticmethod
    def warm_up(config: Settings) -> None:
        """Price one motion."""
        warm_up_scene.made_up_field().balanced_rate(warm_up_scene.STATE.pose, np.ones(3))

    def start(self) -> None:
        """Claim the folder, and subscribe."""
        config = self.config
        output = self.config.output
        self._settings = FirlConfig.model_validate(config.model_dump(exclude={"output"}))
        self._folder = Path(output.folder).expanduser()
        if not output.claimed:
            self._folder = open_run(self._folder if output.folder else None, "ros", self._settings)
        if (self._folder / "bag").exists():
            raise InputError(f"{self._folder} holds a run already")
        self._bag = BagWriter(self._folder / "bag", config.record.max_gb * 1e9)
        self._run_log = RunLog(config.robot)
        self._true_ground: TrueGround | None = None
        self._site_file = SiteFile(Path(config.site.folder)) if config.site.folder else None
        self._report_due = False
        self._shift_ns = 0
        self._written_ns = 0
        self._early: list[tuple[str, str, bytes, bool]] = []
        self._field_data = b""  # decoded only now and then
        self._commands: dict[str, Command] = {}
        self._status: tuple[Mode, str] = "idle", ""
        text = encoding.make(typestore.TEXT, self._settings.model_dump_json())
        data = bytes(typestore.typestore().serialize_cdr(text, typestore.TEXT))
        self._write(self.resolve_topic_name(SETTINGS_TOPIC), typestore.TEXT, data, True)
        self._subscribe()
        self.add_timer(PERIOD, self._note_motion)
        self.add_timer(_FIELD_PERIOD, self._note_field)
        self.add_timer(_REPORT_PERIOD, self._write_due_report, steady=True)
        self.add_timer(SAVE_PERIOD, self._bag.save, steady=True)
        self.get_logger().info(f"the run's folder is {self._folder.resolve()}")

    def reset(self) -> None:
        """The bag's own time runs on, so that its messages stay in order."""
        self._shift_ns = self._written_ns - round(self.now() * 1e9)
        self._field_data = b""
        self._commands.clear()
        self._run_log.restart()

    def health(self) -> Health:
        """Says why recording has stopped."""
        if self._bag.problem:
            return Health.warning(self._bag.problem)
        return Health("recording" if self.config.record.max_gb else "keeping no bag")

    def close(self) -> None:
        """Take what is still on its way, finish the bag, and write the report."""
        until = time.monotonic() + _LAST_WORDS
        while time.monotonic() < until:
            self.executor.spin_once(timeout_sec=0.05)
        self.catch_up()
        self._bag.close()
        self._write_report()

    def _subscribe(self) -> None:
        config = self.config
        inputs = self.config.inputs
        sensor = topics.sensor(_DEPTH)
        sent = topics.cmd_vel(config, _DEPTH)
        own = sent._replace(name=topics.WITHHELD)
        self._stream(topics.odometry(config, sensor), self._note_state)
        for topic in (
            *(topics.TF, topics.DIAGNOSTICS),
            topics.Topic(inputs.joint_states, JointState, sensor),
            *(topics.Topic(name, PointCloud2, sensor) for name in inputs.clouds),
            *(topics.Topic(info, CameraInfo, sensor) for info in dict(inputs.cameras).values()),
            *(topics.Topic(image, Image, sensor) for image, _ in inputs.cameras),
        ):
            self._stream(topic)
        for topic in (
            *(topics.TF_STATIC, topics.BODY_POSE, topics.MOVERS),
            *(topics.SETTINGS_CHANGES, topics.MISSION_STATUS, topics.STOREY_GOAL),
            *(topics.POLICY_TWIST, topics.PATH_VIZ, topics.VIEW_PATH, topics.VIEW_STATUS),
        ):
            self._record(topic)
        for topic, reader in (
            (sent, partial(self._note_command, "sent")),
            (own, partial(self._note_command, "own")),
            (topics.GUARD_STATUS, self._note_status),
            (topics.ENVELOPE, self._note_envelope),
            (topics.ACTIVE_GOAL, self._note_goal),
            (topics.PATH, lambda message: self._run_log.add_plan(decode_path(message), None)),
            (topics.OUTCOME, self._note_outcome),
            (topics.LOCALISATION, self._note_fix),
            (topics.OBSTRUCTION, self._note_obstruction),
            (topics.MISSION_STEPS, self._note_step),
            (topics.NAVIGATION_STATUS, self._note_navigation),
            (topics.SIM_STATUS, self._run_log.add_mishaps),
        ):
            self._record(topic, reader)
        self.subscribe(topics.GROUND_VIEW, self._note_view)
        self.subscribe(topics.SIM_GROUND, self._note_true_ground)
        field = topics.LOCAL_FIELD
        keep = self.guarded(partial(setattr, self, "_field_data"))
        self.create_subscription(field.kind, field.name, lambda d: keep(d), field.qos, raw=True)

    def _record(self, topic: topics.Topic, reader: Any = None) -> None:
        safe = self.guarded(self._taker(topic, reader))
        self.create_subscription(topic.kind, topic.name, lambda d: safe(d), topic.qos, raw=True)

    def _stream(self, topic: topics.Topic, reader: Any = None) -> None:
        """Record a topic whose messages have stamps, and so need not wake the node."""
        self.poll(topic, self._taker(topic, reader), raw=True)

    def _taker(self, topic: topics.Topic, reader: Any) -> Callable[[bytes], None]:
        name = self.resolve_topic_name(topic.name)
        kind = f"{topic.kind.__module__.partition('.')[0]}/msg/{topic.kind.__name__}"
        latched = topic.qos.durability == topics.TF_STATIC.qos.durability

        def take(data: bytes) -> None:
            self._write(name, kind, data, latched)
            if reader is not None:
                reader(deserialize_message(data, topic.kind))

        return take

    def _write(self, name: str, kind: str, data: bytes, latched: bool) -> None:
        if len(self._early) < _MAX_EARLY or self.now():
            self._early.append((name, kind, data, latched))
        if now := self.now():
            self._written_ns = max(self._written_ns, round(now * 1e9) + self._shift_ns)
            for name, kind, data, latched in self._early:
                self._bag.write_raw(name, kind, data, self._written_ns, latched)
            self._early.clear()

    def _note_state(self, message: Any) -> None:
        self._run_log.state = self.read_odometry(message)

    def _note_command(self, role: str, message: Any) -> None:
        self._commands[role] = Command(self.now(), decode_command(message, 0.0).twist)

    def _note_status(self, message: Any) -> None:
        self._status = message.mode, message.reason

    def _note_envelope(self, message: Any) -> None:
        self._run_log.envelope = Envelope.from_packed(message.packed)

    def _note_goal(self, message: Any) -> None:
        pose = decode_goal(message, TransformBuffer(), self.config.robot.odom_frame)
        self._run_log.add_goal(self.now(), pose)

    def _note_navigation(self, message: Any) -> None:
        if message.state != message.ENDED:
            self._run_log.add_remark(message.message)

    def _note_outcome(self, message: Any) -> None:
        self._run_log.end_goal(message.key, message.value)
        self._report_due = True

    def _note_step(self, message: Any) -> None:
        self._run_log.add_step(decode_step(message))
        self._report_due = True

    def _note_obstruction(self, message: Any) -> None:
        if (obstruction := decode_obstruction(message)) is not None:
            self._run_log.add_obstruction(obstruction)
            self._report_due = True

    def _note_fix(self, message: Any) -> None:
        self._run_log.fix = decode_fix(message)
        if self._site_file is not None:
            self._site_file.refresh()
            self._run_log.zones = self._site_file.annotations.zones

    def _note_view(self, message: Any) -> None:
        self._run_log.view = decode_view(message)

    def _note_true_ground(self, message: Any) -> None:
        origin, data = decode_grid(message, ["height"], 1)
        height = data.reshape(message.height, message.width)
        self._true_ground = TrueGround(message.resolution, origin, height)
        self._report_due = True

    def _note_field(self) -> None:
        data = self._field_data
        self._field_data = b""
        if data:
            message = deserialize_message(data, topics.LOCAL_FIELD.kind)
            field = self._run_log.field = decode_field(message, self.config.robot.odom_frame)
            place = field.stamp, field.resolution, field.origin
            self._run_log.terrain = TerrainMap.from_layers(*place, height=field.layer("height"))

    def _note_motion(self) -> None:
        now = self.now()
        own = self._commands.get("own")
        self._run_log.add_guard_output("FiRL", GuardOutput(now, None, *self._status))
        shadow = in_force(own, now) if own and self._run_log.goal else UNKNOWN
        self._run_log.add_row(now, in_force(self._commands.get("sent"), now), shadow)

    def _write_due_report(self) -> None:
        """The messages about one goal's end come in any order, and share a report."""
        if self._report_due:
            self._write_report()

    def _write_report(self) -> None:
        self._report_due = False
        self._run_log.true_ground = self._true_ground
        try:
            write_report(self._folder, self._story(), self._run_log, self._settings)
        except OSError as error:
            self.report_error(f"cannot write the report: {error.strerror}")

    def _story(self) -> Story:
        """`firl up` judges a simulated walk on the true pose, and leaves its summary here."""
        if not (self._folder / "summary.json").is_file():
            return session_story(self._run_log, f"FiRL run {self._folder.name}", self._bag.problem)
        return walk_story(Summary.load(self._folder), self._bag.problem)


def main() -> int:
    """Run the node."""
    return run_node(RecorderNode)


if __name__ == "__main__":
    sys.exit(main())
