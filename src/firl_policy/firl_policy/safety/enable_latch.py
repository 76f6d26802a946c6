"""The guard's one latch. A path that was interrupted is never resumed."""

import math
from typing import NamedTuple

PERMIT_TIMEOUT = 1.0  # s without a message from the driver
FAULT_TIMEOUT = 1.0  # s of one fault; no node restarts as quickly
_WITHDRAWN_FOR = 0.3  # s for which an empty path shows that the executive has no task


class InputFault(NamedTuple):
    """What is wrong with one of the guard's inputs. A delay may pass; `corrupt` data does not."""

    reason: str
    corrupt: bool = False


class EnableLatch:
    """`inhibit_reason` says why the robot may not walk, and is empty if it may.

    The e-stop and `trip` set it. With `needs_permit`, so do the driver's refusal or silence,
    and a lasting fault. It stays set until its cause is gone and the executive has published an
    empty path.
    """

    def __init__(self, needs_permit: bool) -> None:
        self._needs_permit = needs_permit
        self._estopped = False
        self._refusal = ""
        self._permit_received = -math.inf
        self._lasting_fault = ""
        self._faulty_since = math.inf
        self._now = -math.inf
        # None: there has been no path, so there is none to withdraw.
        self._withdrawn_at: float | None = -math.inf if needs_permit else None
        self.inhibit_reason = "the robot's driver has not been heard" if needs_permit else ""

    def on_estop(self, engaged: bool) -> None:
        """Engage or release the e-stop."""
        if self._estopped and not engaged:
            self.inhibit_reason = "the planner has not withdrawn its path since the e-stop"
        self._estopped = engaged
        self._update(self._now)

    def on_permit(self, now: float, refusal: str) -> None:
        """Take the driver's reason why the robot may not walk; empty if it may."""
        if overdue := self._cause(now):
            self._inhibit(overdue)
        self._refusal = refusal
        self._permit_received = now
        self._update(now)

    def on_path(self, now: float, has_path: bool) -> None:
        """Take what the executive publishes, whether it has changed or not."""
        self._withdrawn_at = -math.inf if has_path else now
        self._update(now)

    def on_tick(self, now: float, fault: InputFault | None) -> None:
        """Take what is wrong with the guard's inputs, if anything is."""
        since = -math.inf if fault and fault.corrupt else now
        self._faulty_since = min(self._faulty_since, since) if fault else math.inf
        lasting = now - self._faulty_since > FAULT_TIMEOUT
        self._lasting_fault = fault.reason if fault and lasting else ""
        self._update(now)

    def trip(self, cause: str) -> None:
        """End the task, for a cause that has no lasting state."""
        self._inhibit(cause)

    def _update(self, now: float) -> None:
        self._now = now
        if cause := self._cause(now):
            self._inhibit(cause)
        elif self._withdrawn_at is None or abs(now - self._withdrawn_at) <= _WITHDRAWN_FOR:
            self.inhibit_reason = ""

    def _inhibit(self, cause: str) -> None:
        if not self.inhibit_reason and self._needs_permit:
            self._withdrawn_at = -math.inf  # so that even the briefest cause is announced
        self.inhibit_reason = cause

    def _cause(self, now: float) -> str:
        if self._estopped:
            return "the e-stop is latched"
        if not self._needs_permit:
            return ""
        if not abs(now - self._permit_received) <= PERMIT_TIMEOUT:
            return "the robot's driver is silent"
        return self._refusal or self._lasting_fault
