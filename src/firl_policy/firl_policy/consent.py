"""On a real robot, whether the present goal may still be walked. A barred one never resumes."""

import math

PERMIT_TIMEOUT = 1.0  # s without word from the driver
GIVE_UP_AFTER = 1.0  # s of one fault; no node restarts as quickly
GARBLED = "is not finite"  # no passing delay, so it ends the goal at once


class Consent:
    """`bar` outlasts its cause until the planner has withdrawn the path that it had."""

    def __init__(self) -> None:
        self._refusal, self._heard = "", -math.inf
        self._fault, self._faulty_since = "", math.inf
        self.bar = "the robot's driver has not been heard"

    def hear_driver(self, now: float, refusal: str) -> None:
        """Take the driver's word: why the robot may not walk, or nothing if it may."""
        overdue = self._cause(now)
        self._refusal, self._heard = refusal, now
        self.bar = refusal or overdue or self.bar

    def hear_planner(self, now: float, has_path: bool) -> None:
        """Lift the bar, if its cause is gone and there is no old path to resume."""
        if not has_path and not self._cause(now):
            self.bar = ""

    def note_fault(self, now: float, fault: str) -> None:
        """Take what is wrong with the guard's inputs, if anything is. Call it at every tick."""
        self._fault = fault
        since = -math.inf if fault.endswith(GARBLED) else now
        self._faulty_since = min(self._faulty_since, since) if fault else math.inf
        self.bar = self._cause(now) or self.bar

    def _cause(self, now: float) -> str:
        if abs(now - self._heard) > PERMIT_TIMEOUT:
            return "the robot's driver is silent"
        return self._refusal or self._fault * (now - self._faulty_since > GIVE_UP_AFTER)
