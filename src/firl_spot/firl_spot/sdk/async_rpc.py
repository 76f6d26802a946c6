"""Calls to the robot that overlap, so that latency delays data without thinning it."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from firl_spot.sdk.decoding import seconds
from firl_spot.sdk.link import Trip
from firl_spot.sdk.session import SDK_ERRORS


class AsyncCalls:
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
            yield _outcome(future)


class TimedCall:
    """One call under way, with the steady times at which it began and ended."""

    def __init__(self, subject: str, request: Callable[[], Any]) -> None:
        self.subject = subject
        self.began = time.monotonic()
        self.ended = math.inf
        self._future = request()
        self._future.add_done_callback(lambda _: setattr(self, "ended", time.monotonic()))

    @property
    def done(self) -> bool:
        """Whether it has an outcome."""
        return self.ended < math.inf

    @property
    def outcome(self) -> Any:
        """Its result, or the SDK's exception in its place."""
        return _outcome(self._future)

    def wait(self) -> Trip:
        """How the answer travelled, once it has come. Raises the SDK's error if the call fails."""
        self._future.result()
        response = self._future.original_future.result()
        header = response.header
        held = seconds(header.response_timestamp) - seconds(header.request_received_timestamp)
        took = min(self.ended, time.monotonic()) - self.began
        held = min(max(held, 0.0), took)
        return Trip(self.began, took - held, held, response.ByteSize())


def _outcome(future: Any) -> Any:
    try:
        return future.result()
    except SDK_ERRORS as error:
        return error
