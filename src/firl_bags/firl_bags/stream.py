"""A bag's messages on the robot's own clock, with the body's state drawn from them.

A recorder's clock may be unrelated to the stamps. So the time of a message is the stamp of the
latest pose, plus however much later the recorder received it.
"""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from firl_bags import typestore
from firl_bags.reader import Bag
from firl_bags.recovery import Record
from firl_bags.topic_selection import TopicSelection, is_static
from firl_core.messages import decode_odometry, decode_transforms
from firl_core.robot import RobotConfig
from firl_core.state import BodyState, Transform
from firl_core.transforms import TransformBuffer, TransformError
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

TwistSource = Literal["auto", "body", "world", "pose"]
JUMP_NS = 1_000_000_000  # by which stamps must go back to count as a new start
LONGEST_GAP_NS = 10_000_000_000  # a longer silence counts as one too
_BASELINE = 0.1  # s, at least, between two poses that give a velocity
_EVIDENCE = 0.15  # m of motion that the twist, read the usual way, fails to explain


def twist_source(chosen: TwistSource, twist_in_world: bool) -> TwistSource:
    """A flag overrules the setting, and the setting the evidence."""
    return "world" if chosen == "auto" and twist_in_world else chosen


class Entry(NamedTuple):
    """`now_ns` only goes back when the bag's stamps start anew."""

    now_ns: int
    record: Record
    transforms: list[Transform]  # in the record; or the body's own, if only odometry gives it
    state: BodyState | None


class BagStream:
    """`twist` is how the odometry's twist is read."""

    def __init__(self, bag: Bag, selection: TopicSelection, twist: TwistSource = "auto") -> None:
        self._bag = bag
        self._selection = selection
        self._robot = selection.robot(RobotConfig())
        self._tree = TransformBuffer()
        self._judging = twist == "auto"
        self.twist = "pose" if not selection.odometry else "body" if twist == "auto" else twist
        self._earlier: BodyState | None = None
        self._pose_twist = np.zeros(3)
        self._misses = {"body": 0.0, "world": 0.0}
        self._has_twist = False

    def entries(self, topics: Collection[str] = (), loops: float = 1) -> Iterator[Entry]:
        """The odometry, the transforms and these topics, so many times over."""
        selection = self._selection
        done = 0
        wanted = {selection.odometry, *selection.transforms, *topics}
        while done < loops:
            yield from self._timed(wanted)
            done += 1

    def states(self) -> Iterator[tuple[int, BodyState]]:
        """Valid states, about ten a second, and when each was received."""
        selection = self._selection
        due_ns = 0
        for record in self._bag.records(
            [selection.odometry] if selection.odometry else selection.transforms
        ):
            if selection.odometry and record.received_ns < due_ns:
                continue
            _, state = self._read(record)
            if state is not None and state.valid:
                due_ns = record.received_ns + round(_BASELINE * 1e9)
                yield record.received_ns, state

    def _timed(self, topics: Collection[str]) -> Iterator[Entry]:
        first = next(BagStream(self._bag, self._selection).states(), None)
        if first is None:
            raise InputError(f"bag {self._bag.path}: none of its poses is finite and valid")
        stamp_ns = round(first[1].stamp * 1e9)
        offset_ns = stamp_ns - first[0]
        now_ns = -(2**63)
        self._tree.clear()
        for record in self._bag.records(topics):
            transforms, state = self._read(record)
            if state is not None:
                before_ns = stamp_ns
                stamp_ns = round(state.stamp * 1e9)
                offset_ns = stamp_ns - record.received_ns
                if stamp_ns < before_ns - JUMP_NS:
                    now_ns = stamp_ns
            now_ns = max(now_ns, record.received_ns + offset_ns)
            yield Entry(now_ns, record, transforms, state)

    def _read(self, record: Record) -> tuple[list[Transform], BodyState | None]:
        selection = self._selection
        if record.kind == typestore.TRANSFORMS:
            transforms = decode_transforms(self._bag.decode(record))
            return transforms, None if selection.odometry else self._from_tree(record, transforms)
        if record.topic != selection.odometry:
            return [], None
        state = self._from_odometry(record)
        pose = Transform(
            state.stamp,
            selection.odom_frame,
            selection.body_frame,
            state.position,
            state.orientation,
        )
        return [] if selection.moving_frame else [pose], state

    def _from_odometry(self, record: Record) -> BodyState:
        message = self._bag.decode(record)
        message.header.frame_id = message.header.frame_id or self._selection.odom_frame
        state = decode_odometry(message, self._robot, self.twist == "world")
        if not state.stamp:
            state = replace(state, stamp=record.received_ns / 10**9)
        if (span := self._differentiate(state)) and self._judging:
            self._judge(span, message)
        return replace(state, twist=self._pose_twist) if self.twist == "pose" else state

    def _judge(self, span: float, message: object) -> None:
        """Take the reading of the twist that explains the poses. Until one does, they agree."""
        for name in self._misses:
            twist = decode_odometry(message, self._robot, name == "world").twist
            self._has_twist |= bool(twist.any())
            miss = span * math.dist(twist[:2], self._pose_twist[:2])
            self._misses[name] += miss if math.isfinite(miss) else 0.0
        body, world = self._misses.values()
        if not self._has_twist:
            self.twist = "pose" if body > _EVIDENCE else "body"
        else:
            self.twist = "world" if body > 2 * world + _EVIDENCE else "body"

    def _from_tree(self, record: Record, transforms: list[Transform]) -> BodyState | None:
        selection = self._selection
        stamp = None
        for transform in transforms:
            if transform.child.lstrip("/") == selection.moving_frame:
                stamp = transform.stamp
                if self._earlier is not None and stamp < self._earlier.stamp - JUMP_NS / 1e9:
                    self._tree.clear()
            with suppress(TransformError):  # whoever takes the entry's transforms reports it
                self._tree.add(transform, is_static(record.topic))
        if stamp is None:
            return None
        try:
            odom_from_body = self._tree.lookup(selection.odom_frame, selection.body_frame)
        except TransformError:
            return None
        turn = Rotation.from_matrix(odom_from_body[:3, :3]).as_quat()
        state = BodyState(stamp, odom_from_body[:3, 3], turn, self._pose_twist)
        self._differentiate(state)
        return replace(state, twist=self._pose_twist)

    def _differentiate(self, state: BodyState) -> float:
        """Renew the twist that the poses give. Returns the time that it covers, or 0."""
        span = math.inf if self._earlier is None else state.stamp - self._earlier.stamp
        if -JUMP_NS / 1e9 <= span < _BASELINE - 1e-4 or not np.isfinite(state.pose).all():
            return 0.0
        earlier = self._earlier
        self._earlier = state
        if earlier is None or span < 0:
            self._pose_twist = np.zeros(3)
            return 0.0
        self._pose_twist = mean_twist(earlier, state)
        return min(span, 2 * _BASELINE)


def mean_twist(earlier: BodyState, later: BodyState) -> Array:
    """The body twist that leads from one state to another, to second order."""
    east, north, turn = later.pose - earlier.pose
    span = later.stamp - earlier.stamp
    turn = math.remainder(turn, math.tau)
    cos = math.cos(earlier.pose[2] + turn / 2)
    sin = math.sin(earlier.pose[2] + turn / 2)
    return np.array([cos * east + sin * north, cos * north - sin * east, turn]) / span
