"""The envelope stage: what the robot can hold now on level ground, from commands and odometry.

For each of forward, backward, lateral and yaw it remembers a speed that was `held`, and the
command that it took, the `effort`. Holding more raises the speed. It falls only when the robot,
walking steadily the way it was told, does clearly worse than that pair predicts. Judging against
the effort keeps a robot that merely under-tracks from being talked down to a standstill.
"""

import math
from collections import deque
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from firl_core.config import Config
from firl_core.io.envelope_file import read_envelope
from firl_core.limits import limits_envelope
from firl_core.robot import SharedConfig
from firl_core.state import BodyState, Command
from firl_geometry.arrays import Array
from firl_geometry.envelope import Envelope
from firl_planner.envelope.family import EnvelopeFamily, axis_speeds
from firl_terrain.cost.cost_field import CostField

BLOCKS = 4  # of one stride each; the first only lets the body settle
MAX_SAMPLES = 4000  # two seconds at 2 kHz
MIN_ALIGNMENT = 0.9  # cosine, with each axis in units of its speed
MAX_SPREAD = 0.15  # of the speed between strides, in a steady walk
MAX_CLIMB = 0.08  # m within the window
MAX_SLOWDOWN = 1.05  # that the cost field may expect of level ground
MOVER_NEAR = 3.0  # m, within which a mover may be what slows the robot
MIN_ASKED = 0.8  # share of the estimate; smaller commands say nothing about its boundary
FULL_PART = 0.15  # of a command's square; an axis with less moves less
CONFIRMED = 0.97  # share of the held speed, or of the effort, that counts as all of it
SHORT_AT_FULL_EFFORT = 0.94
SHORT_AT_PART_EFFORT = 0.8

_Speed = Annotated[float, Field(ge=0.01, le=15)]


class EnvelopeConfig(Config):
    """Where the estimate starts, and how it follows the robot."""

    file: str = Field("", description="envelope file to start from; empty: the operator's limits")
    speeds: tuple[_Speed, _Speed, _Speed, _Speed] | None = Field(
        None,
        description="[forward, backward, lateral, yaw] that the robot makes at its limits, "
        "to start from if there is no file",
    )
    power: float = Field(
        2.0,
        ge=2,
        le=8,
        description="of the p-norm through those speeds; over 2 needs `guard.limits_shape: box`",
    )
    adapt: bool = Field(True, description="follow what the robot does; false keeps the start")
    stride: float = Field(0.5, ge=0.2, le=2, description="period of the gait's wobble, s")
    max_tilt: float = Field(0.09, gt=0, description="of a body on level ground, rad")
    blocked_below: float = Field(
        0.35, gt=0, lt=1, description="share of the commanded speed; slower is blocked, not slow"
    )
    min_share: float = Field(
        0.3, ge=0.05, le=1, description="of the starting speeds, below which it never falls"
    )
    memory: float = Field(120.0, gt=0, description="time for a lowered speed to drift back up, s")
    min_change: float = Field(0.03, ge=0, lt=1, description="share by which a new envelope differs")


class EnvelopeEstimator:
    """Feed it commands and states as they come, and call `update` about twice a second."""

    def __init__(self, config: EnvelopeConfig, shared: SharedConfig) -> None:
        self._config = config
        limits = limits_envelope(shared.robot.limits, config.power)
        start = Envelope.pnorm(*config.speeds, config.power) if config.speeds else limits
        start = read_envelope(Path(config.file).expanduser()) if config.file else start
        self._family = EnvelopeFamily(start, limits)
        self._commands = _History()
        self._states = _History()
        self.reset()

    def reset(self) -> None:
        """Forget everything, and go back to the starting envelope."""
        self._commands.clear()
        self._states.clear()
        self._held = self._effort = self._published = self._family.start_speeds
        self._envelope = self._family.start
        self._judged_at: float | None = None
        self._field: CostField | None = None
        self._state: BodyState | None = None
        self._open_since = -np.inf

    def add_command(self, command: Command) -> None:
        """Take a twist that was sent to the robot."""
        self._commands.add(command.stamp, command.twist)

    def add_state(self, state: BodyState) -> None:
        """Take the robot's odometry."""
        if state.valid:
            self._state = state
            self._states.add(state.stamp, np.array([*state.twist, state.position[2], state.tilt]))

    def add_field(self, field: CostField) -> None:
        """Take the terrain, which excuses a slow walk on slopes, stairs and narrow supports."""
        self._field = field

    def update(self, now: float) -> Envelope:
        """The envelope on level ground: the same object until a speed moves by `min_change`."""
        elapsed = np.inf if self._judged_at is None else now - self._judged_at
        if not self._config.adapt or 0 <= elapsed < 0.8 * self._config.stride:
            return self._envelope
        self._judged_at = now
        if 0 < elapsed < np.inf:
            self._forget(elapsed)
        self._judge(now)
        self._publish()
        return self._envelope

    def _forget(self, elapsed: float) -> None:
        """A direction that seems slow is seldom planned, so it would never be tried again."""
        room = np.maximum(1.0, self._family.start_speeds / np.maximum(self._effort, self._held))
        growth = room ** min(1.0, elapsed / self._config.memory)
        self._held = self._held * growth
        self._effort = self._effort * growth

    def _judge(self, now: float) -> None:
        commands = self._commands.block_means(now, self._config.stride)
        states = self._states.block_means(now, self._config.stride)
        if commands is None or states is None or not self._on_level_ground(states):
            return
        twists = states[:, :3]
        if self._hindered(commands[-1]) or now < self._open_since:
            self._open_since = now
        confirmed = self._confirm(commands[-2:].mean(axis=0), twists[-2:].mean(axis=0))
        if not confirmed and now - self._open_since >= BLOCKS * self._config.stride:
            self._refute(commands, twists[1:])

    def _hindered(self, command: Array) -> bool:
        field = self._field
        if field is None or self._state is None:
            return False
        pose = self._state.pose
        if any(math.dist((mover.x, mover.y), pose[:2]) < MOVER_NEAR for mover in field.movers):
            return True
        level_time = field.envelope.gauge(command)
        return bool(
            field.margin(pose) < 0 or field.time_rate(pose, command) > MAX_SLOWDOWN * level_time
        )

    def _on_level_ground(self, states: Array) -> bool:
        heights, tilts = states[:, 3], states[:, 4]
        return bool(np.ptp(heights) < MAX_CLIMB and tilts.max() < self._config.max_tilt)

    def _confirm(self, command: Array, twist: Array) -> bool:
        """Raise the estimate if the robot held it or more, and was not pushed to."""
        if not self._aligned(command, twist):
            return False
        asked = self._family.gauge(command, self._held)
        done = self._family.gauge(twist, self._held)
        if min(asked, done) < CONFIRMED:
            return False
        effort = self._family.gauge(command, self._effort)
        self._move(command, max(1.0, min(asked, done)), effort)
        return True

    def _refute(self, commands: Array, twists: Array) -> None:
        """Lower the estimate to a steady speed that fell short of what was held before."""
        gauge = self._family.gauge
        twist = twists.mean(axis=0)
        command = min(commands, key=lambda block: gauge(block, self._held))
        asked = gauge(command, self._held)
        done = gauge(twist, self._held)
        if asked < MIN_ASKED or done < self._config.blocked_below * asked:
            return
        if np.ptp([gauge(block, self._held) for block in twists]) > MAX_SPREAD * done:
            return
        if not all(self._aligned(block, twist) for block in commands):
            return
        effort = gauge(command, self._effort)
        expected = SHORT_AT_FULL_EFFORT if effort >= CONFIRMED else SHORT_AT_PART_EFFORT * effort
        if done < min(expected, SHORT_AT_FULL_EFFORT * asked):
            self._move(command, done, effort)

    def _aligned(self, command: Array, twist: Array) -> bool:
        speeds = axis_speeds(command, self._held)
        a = command / speeds
        b = twist / speeds
        return bool(a @ b > MIN_ALIGNMENT * np.linalg.norm(a) * np.linalg.norm(b))

    def _move(self, command: Array, held_factor: float, effort_factor: float) -> None:
        """Scale the estimate along `command`, through the axes that take a real part in it."""
        x, y, w = (command / axis_speeds(command, self._held)) ** 2
        parts = np.array([x * (command[0] >= 0), x * (command[0] < 0), y, w]) / (x + y + w)
        fractions = np.minimum(1.0, parts / FULL_PART)
        fractions /= fractions @ parts
        least = self._config.min_share * self._family.start_speeds
        most = self._family.top_speeds
        self._held = np.clip(self._held * held_factor**fractions, least, most)
        self._effort = np.clip(self._effort * effort_factor**fractions, self._held, most)

    def _publish(self) -> None:
        change = np.abs(self._held / self._published - 1)
        if (change > self._config.min_change).any():
            self._published = self._held
            self._envelope = self._family.envelope(self._held)


class _History:
    """The latest stamped rows of one stream."""

    def __init__(self) -> None:
        self._rows: deque[tuple[float, ...]] = deque(maxlen=MAX_SAMPLES)

    def clear(self) -> None:
        self._rows.clear()

    def add(self, stamp: float, values: Array) -> None:
        if not (np.isfinite(stamp) and np.isfinite(values).all()):
            return
        if self._rows and stamp < self._rows[-1][0] - 1.0:  # the clock was set back
            self._rows.clear()
        self._rows.append((stamp, *values.tolist()))

    def block_means(self, now: float, stride: float) -> Array | None:
        """The mean of each of the last strides, oldest first; None if one lacks data."""
        start = now - BLOCKS * stride + 1e-6
        while self._rows and self._rows[0][0] < start:
            self._rows.popleft()
        if not self._rows:
            return None
        rows = np.array(self._rows)
        block = (rows[:, 0] - start) // stride
        blocks = [rows[block == index, 1:] for index in range(BLOCKS)]
        counts = [len(values) for values in blocks]
        if min(counts) < max(1, 0.6 * max(counts)):
            return None
        return np.array([values.mean(axis=0) for values in blocks])
