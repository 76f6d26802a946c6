"""The ways in which a navigation task ends."""

from enum import Enum


class Outcome(str, Enum):
    """The value is what files hold. firl_msgs/NavigationStatus has a constant of each name."""

    REACHED = "reached"
    GOAL_BLOCKED = "goal_blocked"
    START_BLOCKED = "start_blocked"
    NO_PATH = "no_path"
    STALLED = "stalled"
    STALE_DATA = "stale_data"
    INVALID_GOAL = "invalid_goal"
    CANCELLED = "cancelled"
    PREEMPTED = "preempted"
    ESTOPPED = "estopped"
    INTERNAL = "internal"
    NO_PROGRESS = "no_progress"
    TIMEOUT = "timeout"
    BUSY = "busy"
    LOST = "lost"
    INVALID_START = "invalid_start"  # only of a plan on a stored map, so no message has it
    FEATURELESS = "featureless"
    NO_MATCH = "no_match"
    AMBIGUOUS = "ambiguous"
    OTHER_ENCODER = "other_encoder"
    CALL_FAILED = "call_failed"

    def __str__(self) -> str:
        return str(self.value)


def explain(code: str, message: str) -> str:
    """A failure for a person: its cause, and then its code to look up."""
    return f"{message.removesuffix(f' [{code}]')} [{code}]" if message else str(code)
