"""The parameters under which spot_ros2 may be sent commands."""

from collections.abc import Mapping

from firl_spot.config import LIFETIMES

_MUST_BE_FALSE = {
    "get_lease_on_action": "any Twist would claim the lease and power the motors",
    "use_take_lease": "it would take the lease by force",
    "start_estop": "it would replace the tablet's e-stop",
}
PARAMETERS = (*_MUST_BE_FALSE, "cmd_duration")


def objection(values: Mapping[str, object], lifetime: float) -> str:
    """Everything that must change, in one line; empty if nothing. What is unknown is unsafe."""
    fixes = [
        f"{name}: False (or {danger})"
        for name, danger in _MUST_BE_FALSE.items()
        if values.get(name) is not False
    ]
    least = LIFETIMES[0]
    most = min(LIFETIMES[1], lifetime)
    duration = values.get("cmd_duration")
    if not (isinstance(duration, float) and least <= duration <= most):
        fixes.append(f"cmd_duration from {least} to {most} (it is {duration})")
    return f"restart spot_ros2 with {'; '.join(fixes)}" if fixes else ""
