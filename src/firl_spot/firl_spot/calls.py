"""Calls to the robot that overlap, so that latency delays data without thinning it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from firl_spot.session import SDK_ERRORS


class Calls:
    """The SDK's futures that are under way. Each has a time-out, so none stays for long."""

    def __init__(self) -> None:
        self._futures: list[Any] = []

    def __len__(self) -> int:
        return len(self._futures)

    def add(self, future: Any) -> None:
        """Take one more."""
        self._futures.append(future)

    def finished(self) -> Iterator[Any]:
        """The result of each call that has ended, or the SDK's exception in its place."""
        for future in [future for future in self._futures if future.done()]:
            self._futures.remove(future)
            try:
                yield future.result()
            except SDK_ERRORS as error:
                yield error


class Poll(Calls):
    """One request, repeated. At most `overlap` are under way, so a slow link is not flooded."""

    def __init__(self, request: Callable[[], Any], period: float, overlap: int) -> None:
        super().__init__()
        self._request, self._period, self._overlap, self._due = request, period, overlap, -math.inf

    def answers(self, steady: float) -> list[Any]:
        """Ask again if it is time to, and return the answers that have come."""
        answers = [answer for answer in self.finished() if not isinstance(answer, Exception)]
        if steady >= self._due and len(self) < self._overlap:
            self._due = max(self._due + self._period, steady + self._period / 2)
            self.add(self._request())
        return answers
