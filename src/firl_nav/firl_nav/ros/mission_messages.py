"""A mission's status and steps as messages, and back."""

from firl_core.outcome import Outcome
from firl_core.sensors.clouds import seconds
from firl_msgs import msg
from firl_nav.missions.status import MissionState, MissionStatus, Progress, StepRecord
from firl_ros.conversions import header

_STATES = {getattr(msg.MissionStatus, state.name): state for state in MissionState}


def encode_status(now: float, status: MissionStatus) -> msg.MissionStatus:
    """All but how many poses of a route are passed."""
    return msg.MissionStatus(
        header=header(now, ""),
        run=status.run,
        state=getattr(msg.MissionStatus, status.state.name),
        name=status.name,
        message=status.message,
        steps=list(status.steps),
        step=status.progress.step,
        loop=status.progress.loop,
        loops=status.loops or 0,
        skipped=status.progress.skipped,
    )


def decode_status(message: msg.MissionStatus) -> MissionStatus:
    """The inverse of `encode_status`."""
    return MissionStatus(
        run=message.run,
        state=_STATES[message.state],
        name=message.name,
        message=message.message,
        steps=tuple(message.steps),
        loops=message.loops or None,
        progress=Progress(loop=message.loop, step=message.step, skipped=message.skipped),
    )


def encode_step(record: StepRecord, mission: MissionStatus) -> msg.MissionStep:
    """A step of this mission."""
    return msg.MissionStep(
        header=header(record.ended, ""),
        run=mission.run,
        mission=mission.name,
        loop=record.loop,
        step=record.step,
        attempt=record.attempt,
        label=record.label,
        duration=float(record.duration),
        outcome=str(record.outcome),
        message=record.message,
    )


def decode_step(message: msg.MissionStep) -> StepRecord:
    """The inverse of `encode_step`."""
    return StepRecord(
        loop=message.loop,
        step=message.step,
        attempt=message.attempt,
        label=message.label,
        ended=seconds(message.header.stamp),
        duration=message.duration,
        outcome=Outcome(message.outcome),
        message=message.message,
    )
