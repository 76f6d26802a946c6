"""What blocks a way, where, and by which rule: the data behind a refusal, and its words."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Barrier(StrEnum):
    """The kinds of thing that block a way."""

    WALL = "wall"
    STEP = "step"
    GAP = "gap"
    DROP = "drop"
    SLOPE = "slope"
    UNSEEN = "unseen"
    NO_RETURN = "no_return"
    FORBIDDEN = "forbidden"
    NARROW_PASSAGE = "narrow_passage"
    NARROW_SUPPORT = "narrow_support"
    STAIRS_HEADING = "stairs_heading"
    NO_ROOM = "no_room"


# The words for each, and the setting that holds its rule.
_WORDS = {
    Barrier.WALL: ("a wall, a tall obstacle or a low overhang is in the way", "robot.step_height"),
    Barrier.STEP: ("an obstacle {size:.2f} m high is in the way", "robot.step_height"),
    Barrier.GAP: ("there is a gap {size:.2f} m wide", "robot.max_gap"),
    Barrier.DROP: ("there is a drop", "robot.step_height"),
    Barrier.SLOPE: ("a slope of {size:.2f} rad is too steep", "robot.max_slope"),
    Barrier.UNSEEN: ("the ground has not been seen", ""),
    Barrier.NO_RETURN: ("the ground gives no return, as a hole or a wet floor does,", ""),
    Barrier.FORBIDDEN: ("there is ground that the operator forbids", "cost.refuse"),
    Barrier.NARROW_PASSAGE: ("a passage {size:.2f} m wide is too narrow", "robot.width"),
    Barrier.NARROW_SUPPORT: ("a support {size:.2f} m wide is too narrow", "robot.stance_width"),
    Barrier.STAIRS_HEADING: ("the body cannot face up the stairs", "cost.stairs.heading"),
    Barrier.NO_ROOM: ("the body has no room to pass or turn", "robot.length"),
}


@dataclass(frozen=True)
class Obstruction:
    """`position` is x and y in the field's frame.

    `size` is the height of a step, the width of a gap, passage or support, or the angle of a slope.
    `limit` is the value of `setting`. `shut_in` is the end of the route that walls enclose.
    `heading` is that of the body there: the pose's own, or the direction of the way.
    """

    barrier: Barrier
    position: tuple[float, float]
    size: float | None = None
    limit: float | None = None
    shut_in: Literal["start", "goal"] | None = None
    heading: float = 0.0

    @property
    def setting(self) -> str:
        """The name of the setting whose rule is broken; empty if none can relax it."""
        return _WORDS[self.barrier][1]

    def __str__(self) -> str:
        x, y = (round(value, 2) + 0.0 for value in self.position)
        words = f"{_WORDS[self.barrier][0].format(size=self.size)} at x {x:.2f}, y {y:.2f}"
        if self.shut_in:
            words = f"the {self.shut_in} is shut in, and {words}"
        if self.limit is not None:
            return f"{words} ({self.setting} is {self.limit:g})"
        return f"{words} ({self.setting})" if self.setting else words
