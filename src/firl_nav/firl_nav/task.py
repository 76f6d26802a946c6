"""One behaviour as the executive runs it, and the status that it keeps of that."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from firl_core.outcome import Outcome
from firl_nav.behavior import Step
from firl_nav.give_way import GiveWay
from firl_nav.status import Status

Listener = Callable[[Status], None]


class Task:
    """Its listener, if it has one, is told every status from the start to the end."""

    def __init__(self, number: int, now: float, runner: GiveWay, listener: Listener | None):
        self.behavior = runner.behavior
        self.update = runner.update
        self.submitted_at = now
        self.updated_at = -math.inf
        self.status = Status(number, self.behavior.NAME, message="there is no plan yet")
        self._listener = listener
        self._longest_to_go = 0.0
        self._hazard_passed = 0.0
        self._hazard_to_go = math.nan

    def advance(self, now: float, step: Step) -> Status:
        """Take the result of an update. While the robot waits, the last estimates stand."""
        if step.done:
            done = {"time_to_go": 0.0, "distance_to_go": 0.0, "fraction_done": 1.0}
            return self.end(now, Outcome.REACHED, step.message, failure_chance=0.0, **done)
        if step.path is None:
            return self.change(now, path=None, tilt=step.tilt, message=step.message)
        self._longest_to_go = max(self._longest_to_go, step.time_to_go)
        self._hazard_passed += step.hazard_passed
        if not math.isnan(step.hazard_to_go):  # a recovery's few steps leave the estimate as it is
            self._hazard_to_go = step.hazard_to_go
        predicted = now - self.submitted_at + step.time_to_go
        return self.change(
            now,
            path=step.path,
            tilt=None,
            message=step.message,
            time_to_go=step.time_to_go,
            distance_to_go=step.distance_to_go,
            failure_chance=-math.expm1(-self._hazard_to_go),
            whole_failure_chance=-math.expm1(-self._hazard_to_go - self._hazard_passed),
            predicted_time=self.status.predicted_time if self.status.planned else predicted,
            fraction_done=1 - step.time_to_go / self._longest_to_go if self._longest_to_go else 0.0,
            solver=step.solver,
        )

    def end(self, now: float, outcome: Outcome, message: str, **changes: Any) -> Status:
        """Give it its outcome, and take its path away."""
        return self.change(now, path=None, tilt=None, outcome=outcome, message=message, **changes)

    def change(self, now: float, **changes: Any) -> Status:
        """Replace fields of the status."""
        self.status = replace(
            self.status,
            target=self.behavior.target,
            goal=self.behavior.goal,
            goal_height=self.behavior.goal_height,
            insists=self.behavior.insists,
            elapsed=max(self.status.elapsed, now - self.submitted_at),
            **changes,
        )
        if self._listener is not None:
            self._listener(self.status)
        return self.status
