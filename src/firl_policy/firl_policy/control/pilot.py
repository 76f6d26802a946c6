"""The follower with integral steering, which carries out a policy's choices."""

import numpy as np

from firl_core.swing import Swing
from firl_geometry.arrays import Array
from firl_policy.control.choices import PAUSE_SPACING, Choices
from firl_policy.control.observation import COLUMN, HISTORY, PERIOD

# On the errors sideways and in heading: 1/s² and 1/s.
_INTEGRAL_GAIN = 1.5
_FIRM_GAIN = 1.2
_MOST_TRIM = 0.15  # m/s and rad/s
_MOST_ERROR = 0.1  # m and rad; a shove is no reason to trim
_TRIM_MEMORY = 5.0  # s
_WALKING = 0.25  # m/s, under which the trim fades: a robot that is held up winds nothing up
_RESPONSE = 0.3  # s in which the body takes up a twist
_RECENT = 0.3  # s over which slip and drift are smoothed
_UPSET_MEMORY = 2.0  # s

_MEASURED = slice(COLUMN["measured_x"], COLUMN["measured_yaw"] + 1)
_PREVIOUS = slice(COLUMN["previous_x"], COLUMN["previous_yaw"] + 1)
_ERRORS = slice(COLUMN["to_path_y"], COLUMN["to_path_yaw"] + 1)
_HISTORY = slice(COLUMN[HISTORY[0]], COLUMN[HISTORY[-1]] + 1)


class Pilot:
    """What `count` robots remember. Each `PERIOD`: `complete`, perhaps `choose`, then `steer`.

    `firmness` scales how quickly errors from the path are steered out; 0 leaves pure pursuit.
    """

    def __init__(self, count: int, firmness: float = 1.0) -> None:
        self._firm_gain = _FIRM_GAIN * firmness
        self._integral_gain = _INTEGRAL_GAIN * firmness**2
        self.choices = Choices.usual(count)
        self.previous = np.zeros((count, 3))  # the last twist that was asked for
        self._expected = np.zeros((count, 2))  # the velocity that those twists should give by now
        self._miss = np.zeros((count, 2))  # the measured velocity less that: slip and drift
        self._upset = np.zeros(count)  # the miss's mean square
        self._trim = np.zeros((count, 2))
        self._since_pause = np.full(count, PAUSE_SPACING)

    def reset(self, index: int) -> None:
        """Begin one robot anew, from rest."""
        for kept in (self.previous, self._expected, self._miss, self._upset, self._trim):
            kept[index] = 0.0
        for held, usual in zip(self.choices, Choices.usual(1), strict=True):
            held[index] = usual[0]
        self._since_pause[index] = PAUSE_SPACING

    def complete(self, rows: Array) -> None:
        """Write the last twist and `HISTORY` into (count, n) rows from `observe`."""
        rows[:, _PREVIOUS] = self.previous
        swing = self.choices.swing - Swing.MEDIUM
        held = [self.choices.pace, swing, self._since_pause]
        rows[:, _HISTORY] = np.column_stack([self._miss, np.sqrt(self._upset), self._trim, *held])

    def choose(self, choices: Choices) -> None:
        """Hold these until the next. A pause is refused soon after another."""
        rested = self._since_pause >= PAUSE_SPACING - 1e-6
        self.choices = Choices(choices.pace.copy(), choices.pause & rested, choices.swing.copy())

    def steer(self, rows: Array) -> Array:
        """Body twists (count, 3): the follower's at the chosen pace, held to the path.

        What is added fades with the speed, so the robot comes to rest on the goal.
        """
        pause = self.choices.pause
        twists = rows[:, :3] * (self.choices.pace * ~pause)[:, None]
        asked = _walking(twists)
        errors = np.clip(rows[:, _ERRORS], -_MOST_ERROR, _MOST_ERROR)
        growth = self._integral_gain * errors * asked * _walking(rows[:, _MEASURED])
        self._trim += PERIOD * (growth - self._trim / _TRIM_MEMORY)
        np.clip(self._trim, -_MOST_TRIM, _MOST_TRIM, out=self._trim)
        twists[:, 1:] += asked * (self._trim + self._firm_gain * errors)
        self._since_pause = np.minimum(self._since_pause + PERIOD, PAUSE_SPACING) * ~pause
        return self.record(rows, twists)

    def record(self, rows: Array, twists: Array) -> Array:
        """Note how the body has answered, and that `twists` are asked for now. Returns them."""
        self._expected += (self.previous[:, :2] - self._expected) * PERIOD / _RESPONSE
        miss = rows[:, _MEASURED][:, :2] - self._expected
        self._miss += (miss - self._miss) * PERIOD / _RECENT
        self._upset += ((miss**2).sum(axis=1) - self._upset) * PERIOD / _UPSET_MEMORY
        self.previous = twists.copy()
        return twists


def _walking(twists: Array) -> Array:
    """(n, 1): 0 at rest, and 1 at a walk."""
    return np.minimum(np.hypot(twists[:, :1], twists[:, 1:2]) / _WALKING, 1.0)
