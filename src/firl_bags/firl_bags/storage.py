"""One file of a bag, in whichever format its first bytes name. It is only ever read."""

import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from firl_bags import indexed, recovery, typestore
from firl_bags.recovery import MCAP_MAGIC, ROS1_MAGIC, SQLITE_MAGIC, Record, zstd
from firl_geometry.errors import InputError

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SCANS = {
    MCAP_MAGIC: recovery.scan_mcap,
    ROS1_MAGIC: recovery.scan_ros1,
    SQLITE_MAGIC: recovery.scan_sqlite,
}
_CONTENTS = {
    MCAP_MAGIC: indexed.mcap_contents,
    ROS1_MAGIC: indexed.ros1_contents,
    SQLITE_MAGIC: indexed.sqlite_contents,
}
_READERS = {
    MCAP_MAGIC: indexed.read_mcap,
    ROS1_MAGIC: indexed.read_ros1,
    SQLITE_MAGIC: indexed.read_sqlite,
}
_OLD_NAMES = {"tf/msg/tfMessage": typestore.TRANSFORMS}


class Storage:
    """`counts` has the messages by topic and type. `truncated` files are read as far as they go."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.name = path.name
        self._path = path
        self._source = f"bag {path}"
        self.counts: Counter[tuple[str, str]] = Counter()
        with self._as_corrupt():
            self._unpack(scratch / path.name)
            self._magic = self._identify()
            self.truncated = self._ends_too_soon()
            contents = None if self.truncated else _CONTENTS[self._magic](self._path)
            self._has_index = contents is not None
            counts, self.start_ns, self.end_ns = contents or self._scan_contents()
        for (topic, kind), count in counts.items():
            self.counts[topic, _OLD_NAMES.get(kind, kind)] += count

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages on these topics, as CDR."""
        with self._as_corrupt():
            if self._has_index:
                found = _READERS[self._magic](self._path, topics)
            else:
                found = _SCANS[self._magic](self._path)
            for topic, kind, received, data in found:
                if topic in topics:
                    kind = _OLD_NAMES.get(kind, kind)
                    if self._magic == ROS1_MAGIC:
                        data = typestore.typestore().ros1_to_cdr(data, kind)
                    elif data[:4] == _ZSTD_MAGIC:
                        data = zstd.ZstdDecompressor().decompress(data, recovery.MAX_RECORD)
                    yield Record(topic, kind, received, data)

    @contextmanager
    def _as_corrupt(self) -> Iterator[None]:
        """Damage surfaces as any error of mcap, rosbags, SQLite or a decompressor."""
        try:
            yield
        except (InputError, PermissionError):
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(f"{self._source}: it is corrupt ({cause})") from None

    def _unpack(self, copy: Path) -> None:
        """Work on a copy of a compressed file, or of a database with a write-ahead log."""
        log = Path(f"{self._path}-wal")
        try:
            if self._read(0, 4) == _ZSTD_MAGIC:
                with zstd.open(self._path) as packed, copy.open("wb") as file, suppress(EOFError):
                    while part := packed.read1(1 << 20):
                        file.write(part)
                self._path = copy
            elif log.is_file() and log.stat().st_size:
                shutil.copyfile(log, f"{copy}-wal")
                self._path = shutil.copyfile(self._path, copy)
                with closing(sqlite3.connect(copy)) as base:
                    base.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except OSError as error:
            if isinstance(error, PermissionError):
                raise
            problem = f"cannot unpack it into {copy.parent} (set TMPDIR): {error.strerror}"
            raise InputError(f"{self._source}: {problem}") from None

    def _identify(self) -> bytes:
        head = self._read(0, 16)
        for magic in _SCANS:
            if head.startswith(magic):
                return magic
        problem = "it is not MCAP, sqlite3 or a ROS 1 bag" if head else "the file is empty"
        raise InputError(f"{self._source}: {problem}")

    def _ends_too_soon(self) -> bool:
        size = self._path.stat().st_size
        if self._magic == MCAP_MAGIC:
            return size < 16 or self._read(size - 8, 8) != MCAP_MAGIC
        if self._magic == SQLITE_MAGIC:
            page, pages = struct.unpack(">H10xI", self._read(16, 16))
            return bool(size < (65536 if page == 1 else page) * pages)
        return recovery.lacks_ros1_index(self._path)

    def _scan_contents(self) -> indexed.Contents:
        counts: Counter[tuple[str, str]] = Counter()
        start_ns = end_ns = 0
        for topic, kind, received, _ in _SCANS[self._magic](self._path):
            start_ns = start_ns if counts else received
            end_ns = received
            counts[topic, kind] += 1
        return indexed.Contents(counts, start_ns, end_ns)

    def _read(self, offset: int, count: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offset)
            return file.read(count)
