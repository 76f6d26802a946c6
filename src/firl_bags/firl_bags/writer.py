"""A rosbag2 (MCAP) that is whole on disk at every moment, and whose failure stops nothing.

Messages gather in memory. About once a second they are appended to the file with a footer, and
metadata.yaml is renewed. So a killed run loses only its last second, and the file's index, which
MCAP does not require.
"""

import math
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import yaml
from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import CompressionType, Writer

from firl_bags.metadata import LATCHED_QOS, RecordedTopic, describe_bag
from firl_bags.recovery import MCAP_MAGIC
from firl_bags.typestore import typestore
from firl_core.io.files import atomic_write

SAVE_PERIOD = 1.0  # s of wall time
MAX_PENDING = 64_000_000  # bytes in memory
DISK_RESERVE = 100_000_000  # bytes left free, for the index and the run's summary and report
_MESSAGE_OVERHEAD = 47  # bytes of a message's record and its entry in the index


class BagWriter:
    """`problem` says why recording has stopped, and is empty while it goes on.

    With `max_bytes` of zero it writes nothing at all.
    """

    def __init__(self, folder: Path, max_bytes: float = math.inf) -> None:
        self.problem = ""
        self._folder = folder
        self._max_bytes = max_bytes
        self._topics: dict[str, RecordedTopic] = {}
        self._schemas: dict[str, int] = {}
        self._span_ns: tuple[int, int] | None = None
        self._saved_at = time.monotonic()
        self._saved_bytes = 0
        self._pending_bytes = 0
        self._free_bytes = 0
        self._file = _WholeFile(folder / f"{folder.name}.mcap")
        self._mcap = Writer(
            cast(IO[bytes], self._file), compression=CompressionType.NONE, enable_crcs=False
        )
        self._recording = max_bytes > 0
        if self._recording:
            self._mcap.start(profile="ros2")
            try:
                folder.mkdir(parents=True)
            except OSError as error:
                self._fail(error)

    def write(self, topic: str, message: Any, now: float, latched: bool = False) -> None:
        """Add a rosbags message, received at `now`."""
        if self._recording:
            kind = message.__msgtype__
            data = typestore().serialize_cdr(message, kind)
            self.write_raw(topic, kind, data, round(now * 1e9), latched)

    def write_raw(
        self, topic: str, kind: str, data: bytes | memoryview, now_ns: int, latched: bool = False
    ) -> None:
        """Add a message that is serialised already."""
        if not self._recording:
            return
        try:
            self._take_room(len(data) + _MESSAGE_OVERHEAD)
        except OSError as error:
            self.close()
            self._fail(error)
            return
        recorded = self._topics.get(topic) or self._add_topic(topic, kind, latched)
        self._mcap.add_message(recorded.channel, now_ns, cast(bytes, data), now_ns)
        recorded.count += 1
        start_ns, end_ns = self._span_ns or (now_ns, now_ns)
        self._span_ns = min(start_ns, now_ns), max(end_ns, now_ns)
        if time.monotonic() - self._saved_at > SAVE_PERIOD or self._pending_bytes > MAX_PENDING:
            self.save()

    def save(self) -> None:
        """Put everything so far on disk."""
        if self._recording:
            self._mcap.flush()
            self._commit(_ending_without_index())

    def close(self) -> None:
        """Save with the index, and take no more."""
        if self._recording:
            text = yaml.safe_dump(self._description())
            self._mcap.add_metadata("rosbag2", {"serialized_metadata": text})
            self._mcap.finish()
            self._commit(b"")
            self._recording = False

    def _take_room(self, size: int) -> None:
        if not self._pending_bytes:
            self._free_bytes = shutil.disk_usage(self._folder).free
        self._pending_bytes += size
        if self._saved_bytes + self._pending_bytes > self._max_bytes:
            raise OSError(f"the bag would pass its limit of {self._max_bytes / 1e9:g} GB")
        if self._free_bytes < self._pending_bytes + DISK_RESERVE:
            raise OSError(f"less than {DISK_RESERVE / 1e6:g} MB of the disk would be left")

    def _add_topic(self, name: str, kind: str, latched: bool) -> RecordedTopic:
        if kind not in self._schemas:
            definition, _ = typestore().generate_msgdef(kind, ros_version=2)
            self._schemas[kind] = self._mcap.register_schema(kind, "ros2msg", definition.encode())
        qos = LATCHED_QOS if latched else ""
        details = {"offered_qos_profiles": qos}
        channel = self._mcap.register_channel(name, "cdr", self._schemas[kind], details)
        self._topics[name] = RecordedTopic(name, kind, qos, channel)
        return self._topics[name]

    def _description(self) -> dict[str, Any]:
        span_ns = self._span_ns or (0, 0)
        return describe_bag(self._file.path.name, list(self._topics.values()), *span_ns)

    def _commit(self, ending: bytes) -> None:
        try:
            self._file.commit(ending)
            with atomic_write(self._folder / "metadata.yaml") as scratch:
                metadata = {"rosbag2_bagfile_information": self._description()}
                scratch.write_text(yaml.dump(metadata, Dumper=yaml.CSafeDumper), "utf-8")
        except OSError as error:
            self._fail(error)
        self._saved_at = time.monotonic()
        self._saved_bytes = self._file.tell()
        self._pending_bytes = 0

    def _fail(self, error: OSError) -> None:
        self.problem = f"recording stopped: {error.strerror or error}"
        self._recording = False


class _WholeFile:
    """The stream that mcap writes to. Only `commit` touches the disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._committed = 0
        self._parts: list[bytes] = []
        self._length = 0

    def write(self, data: bytes) -> None:
        self._parts.append(data)
        self._length += len(data)

    def tell(self) -> int:
        return self._length

    def flush(self) -> None:
        """mcap calls it; the data waits for `commit`."""

    def commit(self, ending: bytes) -> None:
        """Write what has gathered over the last ending. A failure leaves the file as it was."""
        try:
            self._put([*self._parts, ending])
        except OSError:
            with suppress(OSError):
                os.truncate(self.path, self._committed)
                if self._committed:
                    self._put([_ending_without_index()])
            raise
        self._committed = self._length
        self._parts.clear()

    def _put(self, parts: list[bytes]) -> None:
        with self.path.open("r+b" if self._committed else "wb") as file:
            file.seek(self._committed)
            file.writelines(parts)


def _ending_without_index() -> bytes:
    records = RecordBuilder()
    DataEnd(data_section_crc=0).write(records)
    Footer(summary_start=0, summary_offset_start=0, summary_crc=0).write(records)
    return bytes(records.end()) + MCAP_MAGIC
