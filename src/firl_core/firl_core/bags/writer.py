"""A rosbag2 (MCAP) that is whole on disk at every moment, and whose failure stops nothing.

Messages gather in memory. About once a second they replace the file's index, followed by a new
index, and metadata.yaml is renewed. So a killed run loses only its last second.
"""

import math
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, cast

from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from firl_core.bags.kinds import typestore

SAVE_PERIOD = 1.0  # s of wall time
MAX_PENDING = 64_000_000  # bytes in memory
DISK_RESERVE = 100_000_000  # bytes left free, for the run's summary and report
_METADATA_VERSION: Final = 8  # Humble cannot parse the quality of service in version 9
_NO_TIME = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    interfaces.QosHistory.KEEP_LAST,
    10,
    interfaces.QosReliability.RELIABLE,
    interfaces.QosDurability.TRANSIENT_LOCAL,
    _NO_TIME,
    _NO_TIME,
    interfaces.QosLiveliness.AUTOMATIC,
    _NO_TIME,
    False,
)


class BagWriter:
    """`problem` says why recording has stopped, and is empty while it goes on.

    With `max_bytes` of zero it writes nothing at all.
    """

    def __init__(self, folder: Path, max_bytes: float = math.inf) -> None:
        self.problem = ""
        self._connections: dict[str, interfaces.Connection] = {}
        self._writer: Any = Writer(
            folder, version=_METADATA_VERSION, storage_plugin=StoragePlugin.MCAP
        )
        self._writer.set_custom_data("recorder", "firl")
        self._saved_at = time.monotonic()
        self._file: _Tail | None = None
        if not max_bytes:
            return
        try:
            self._writer.open()
            self._storage = cast(Any, self._writer.storage)
            self._storage.bio.close()
            self._file = self._storage.bio = _Tail(self._storage.path, max_bytes)
        except OSError as error:
            self._fail(error)

    def write(self, topic: str, message: Any, now: float, latched: bool = False) -> None:
        """Add a rosbags message, received at `now`."""
        if self._file is not None:
            kind = message.__msgtype__
            data = typestore().serialize_cdr(message, kind)
            self.write_raw(topic, kind, data, round(now * 1e9), latched)

    def write_raw(
        self, topic: str, kind: str, data: bytes | memoryview, now_ns: int, latched: bool = False
    ) -> None:
        """Add a message that is serialised already."""
        if self._file is None:
            return
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=typestore(), offered_qos_profiles=[_LATCHED] * latched
            )
        self._writer.write(self._connections[topic], now_ns, data)
        if time.monotonic() - self._saved_at > SAVE_PERIOD or self._file.pending > MAX_PENDING:
            self.save()

    def save(self) -> None:
        """Put everything so far on disk."""
        if self._file is None:
            return
        if self._storage.chunk.bio.tell():
            self._storage.close_chunk()
        self._file.index_follows()
        try:
            self._writer.close()  # writes the index, closes the tail, and renews metadata.yaml
        except OSError as error:
            self._fail(error)
        self._writer.storage, self._saved_at = self._storage, time.monotonic()

    def close(self) -> None:
        """Save, and take no more."""
        self.save()
        self._file = None

    def _fail(self, error: OSError) -> None:
        self.problem, self._file = f"recording stopped: {error.strerror or error}", None


class _Tail:
    """Stands in for the file that rosbags writes to. Each `close` replaces the index on disk."""

    def __init__(self, path: Path, max_bytes: float) -> None:
        self._path, self._start, self._max_bytes = path, path.stat().st_size, max_bytes
        self._data, self._index_at, self._saved_index = bytearray(), 0, b""

    @property
    def pending(self) -> int:
        return len(self._data)

    def write(self, data: bytes | memoryview) -> None:
        self._data += data

    def tell(self) -> int:
        return self._start + len(self._data)

    def index_follows(self) -> None:
        self._index_at = len(self._data)

    def close(self) -> None:
        if self.tell() > self._max_bytes:
            raise OSError(f"the bag would pass its limit of {self._max_bytes / 1e9:g} GB")
        if shutil.disk_usage(self._path).free < len(self._data) + DISK_RESERVE:
            raise OSError(f"less than {DISK_RESERVE / 1e6:g} MB of the disk would be left")
        try:
            self._put(self._data)
        except OSError:
            with suppress(OSError):
                os.truncate(self._path, self._start + len(self._saved_index))
                self._put(self._saved_index)
            raise
        self._saved_index = bytes(self._data[self._index_at :])
        self._start, self._data = self._start + self._index_at, bytearray()

    def _put(self, data: bytes | bytearray) -> None:
        with self._path.open("r+b") as file:
            file.seek(self._start)
            file.write(data)
