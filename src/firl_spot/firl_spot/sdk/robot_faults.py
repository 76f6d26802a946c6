"""What a RobotState says against walking. Each objection comes with a fix."""

from typing import Any

from bosdyn.api import robot_state_pb2 as api

_PROHIBITS_STAIRS = (4, 1)


def estop_problem(state: Any) -> str:
    """An e-stop whose state is unknown counts as pressed."""
    clear = api.EStopState.STATE_NOT_ESTOPPED
    pressed = [estop.name for estop in state.estop_states if estop.state != clear]
    if not state.estop_states:
        return "the robot reports no e-stop; restart it"
    return f"the e-stop is pressed ({', '.join(pressed)}); release it there" if pressed else ""


def fault_problem(state: Any) -> str:
    """A fall, another behaviour fault, or a critical system fault. FiRL clears none of them."""
    for fault in state.behavior_fault_state.faults:
        cause = api.BehaviorFault.Cause.Name(fault.cause).removeprefix("CAUSE_").lower()
        return f"the robot has a behaviour fault ({cause}); look it over, and clear it by tablet"
    for fault in state.system_fault_state.faults:
        if fault.severity == api.SystemFault.SEVERITY_CRITICAL:
            return f"the robot has a critical fault ({fault.name}); see its admin console"
    return ""


def battery_problem(state: Any, least: float) -> str:
    """Too little charge to set out with, or a cable."""
    if state.power_state.shore_power_state == api.PowerState.STATE_ON_SHORE_POWER:
        return "the robot is on shore power; unplug or undock it"
    low = not charge(state) >= least
    return f"the battery is at {charge(state):.0f} %; charge it to {least:g} %" if low else ""


def software_problem(version: tuple[int, int], stairs: bool) -> str:
    """Older software does not know the mode that keeps the robot off stairs."""
    if stairs or version >= _PROHIBITS_STAIRS:
        return ""
    return (
        f"software {version[0]}.{version[1]} cannot be told to keep off stairs; "
        "update it to 4.1, or enable stairs and keep the robot away from them yourself"
    )


def charge(state: Any) -> float:
    """Per cent; 0 with no battery."""
    return max((battery.charge_percentage.value for battery in state.battery_states), default=0.0)


def is_powered(state: Any) -> bool:
    """Whether the motors are on."""
    return bool(state.power_state.motor_power_state == api.PowerState.STATE_ON)


def fault_names(state: Any) -> list[str]:
    """Every system fault, however mild."""
    return [fault.name for fault in state.system_fault_state.faults]
