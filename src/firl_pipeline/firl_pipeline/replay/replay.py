"""One pass of the stack over a bag. The robot moves as recorded, whatever FiRL would command."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from firl_bags.stream import LONGEST_GAP_NS, BagStream, Entry
from firl_bags.topic_selection import is_static
from firl_core.goal import Goal
from firl_core.messages import decode_command, decode_framed_goal, decode_joints
from firl_core.outcome import Outcome
from firl_core.state import Command
from firl_core.transforms import TransformError
from firl_geometry.arrays import Array
from firl_geometry.errors import FirlError
from firl_pipeline.replay.inferred_goals import InferredGoal, infer_goals
from firl_pipeline.replay.sensors import Sensors
from firl_pipeline.replay.shadow import ShadowStack
from firl_pipeline.replay.source import Source
from firl_pipeline.run.recording import exact_state
from firl_pipeline.run.run_log import UNKNOWN, RunLog, in_force

TICK_NS = 20_000_000
_WITHDRAWN = (Outcome.CANCELLED, Outcome.ESTOPPED)  # those that FiRL did not choose itself


class Replay:
    """The goals are `goal`, or else the bag's, or else poses that the robot reached later.

    Unless it `plans`, it takes none of those two kinds.
    """

    def __init__(self, source: Source, goal: Array | None = None, plans: bool = True) -> None:
        self.source = source
        self.feed = source.feed()
        self.goal = goal
        selection = source.selection
        self._plans = plans and bool(selection.sensors)
        self.infers_goals = self._plans and goal is None and not selection.goals
        self.stack = ShadowStack(source.config, self.infers_goals)
        self.run_log = RunLog(source.config.robot)
        self.counts: Counter[str] = Counter()  # fused, dropped, jumps, invalid poses
        self.problems: dict[str, str] = {}  # the latest of each kind
        self._sensors = Sensors(source, self.stack.transforms)
        self._command: Command | None = None
        self._learnt: Command | None = None
        self._insisted_at: Any = None
        self._tick_ns: int | None = None
        self._now_ns = 0
        self._legs: Iterator[InferredGoal] = iter(())
        self._leg: InferredGoal | None = None

    def run(self, loops: int = 1, watch: Callable[[float], None] = lambda _: None) -> None:
        """Fill the run log. `watch` is told the fraction that is done."""
        bag = self.source.bag
        selection = self.source.selection
        topics = {*self._sensors.topics, *selection.joints, selection.commands}
        if self._plans and self.goal is None:
            topics |= {*selection.goals, *selection.storey_goals, *selection.outcomes}
        span = max(bag.duration_ns, 1)
        for loop in range(loops):
            self._begin()
            for count, entry in enumerate(self.feed.entries(topics)):
                self._advance(entry.now_ns)
                self._take(entry)
                if count % 100 == 0:
                    watch((loop + (entry.record.received_ns - bag.start_ns) / span) / loops)
            # No tick follows the last messages: a bag that was cut may lack their command.
            self.stack.intake.drain(self._now_ns / 10**9)
            self._sensors.finish()
        self._count_clouds()

    def _begin(self) -> None:
        if self._tick_ns is not None:
            self._reset()
        if self.infers_goals:
            self._legs = infer_goals(
                BagStream(self.source.bag, self.source.selection, "body").states()
            )
        elif self.goal is not None and self.source.selection.sensors:
            self._legs = iter([InferredGoal(0, self.goal)])
        self._leg = next(self._legs, None)

    def _reset(self) -> None:
        self._count_clouds()
        self.stack.reset()
        self.run_log.restart()
        self._tick_ns = self._command = None

    def _count_clouds(self) -> None:
        intake = self.stack.intake
        self.counts.update(fused=intake.fused, dropped=intake.dropped)
        if intake.problem:
            self.problems["cloud"] = intake.problem

    def _advance(self, now_ns: int) -> None:
        """Run the ticks before this time: each comes after all the messages of its own."""
        if self._tick_ns is not None and not 0 <= now_ns - self._now_ns <= LONGEST_GAP_NS:
            self.counts["jumps"] += 1
            self._reset()
        self._now_ns = now_ns
        if self._tick_ns is None:
            self._tick_ns = now_ns
        while self._tick_ns < now_ns:
            self.tick(self._tick_ns / 10**9)
            self._tick_ns += TICK_NS

    def _take(self, entry: Entry) -> None:
        record = entry.record
        now = entry.now_ns / 10**9
        stack = self.stack
        bag = self.source.bag
        selection = self.source.selection
        for transform in entry.transforms:
            try:
                stack.add_transform(transform, is_static(record.topic))
            except TransformError as error:
                self.problems["transform"] = f"left out of the tree: {error}"
        if entry.state is not None:
            self.counts["invalid"] += not entry.state.valid
            stack.add_state(exact_state(entry.state))
            self._follow_legs(now, record.received_ns)
        elif record.topic in self._sensors.topics:
            if (cloud := self._sensors.read(now, record)) is not None:
                stack.add_cloud(now, cloud)
        elif record.topic in selection.joints:
            stack.add_joints(decode_joints(bag.decode(record)))
        elif record.topic == selection.commands:
            self._command = Command(now, decode_command(bag.decode(record), now).twist)
        elif record.topic in (*selection.goals, *selection.storey_goals):
            self._take_goal(now, bag.decode(record), record.topic in selection.storey_goals)
        elif record.topic in selection.outcomes and bag.decode(record).key in _WITHDRAWN:
            stack.cancel()

    def _take_goal(self, now: float, message: Any, insists: bool) -> None:
        """One that insists on its height comes again as a plain goal, with the same stamp."""
        if insists or message.header.stamp != self._insisted_at:
            self._give(now, partial(decode_framed_goal, message, insists))
        if insists:
            self._insisted_at = message.header.stamp

    def _follow_legs(self, now: float, received_ns: int) -> None:
        while self._leg is not None and self._leg.received_ns <= received_ns:
            goal = self._leg.goal
            self._leg = next(self._legs, None)
            if goal is None:
                self.stack.cancel()
            else:
                self._give(now, partial(Goal.planar, self.source.selection.odom_frame, goal))

    def _give(self, now: float, read_goal: Callable[[], Goal]) -> None:
        try:
            goal = read_goal()
            pose, _ = goal.locate(self.stack.transforms, self.source.selection.odom_frame)
            self.stack.set_goal(now, goal)
        except FirlError as error:
            self.problems["goal"] = f"a goal was refused: {error}"
        else:
            self.run_log.add_goal(now, pose)

    def tick(self, now: float) -> None:
        """Run the stages that are due, and note what they did."""
        stack = self.stack
        run_log = self.run_log
        if (guard_output := stack.tick(now)) is None:
            return
        if self._command is not None and self._command is not self._learnt:
            self._learnt = self._command
            stack.estimator.add_recorded(self._command)
        run_log.follow(stack, guard_output)
        sent = in_force(self._command, now) if self.source.selection.commands else UNKNOWN
        own = np.zeros(3) if stack.status.running else UNKNOWN
        run_log.add_row(now, sent, own if guard_output.twist is None else guard_output.twist)
        driven = stack.state.twist if sent is UNKNOWN and stack.state else sent
        if judged := stack.watch(now, driven):
            run_log.add_guard_output("recorded", judged)
