"""Files that end too soon or have no index, read from the front."""

import bz2
import io
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RECORD = 1_000_000_000  # bytes, also once unpacked
MCAP_MAGIC = b"\x89MCAP0\r\n"
ROS1_MAGIC = b"#ROSBAG V2.0\n"
SQLITE_MAGIC = b"SQLite format 3\0"
_SCHEMA = 3
_CHANNEL = 4
_MESSAGE = 5
_CHUNK = 6
_DATA_END = 15
_ROS1_MESSAGE = b"\x02"
_ROS1_CHUNK = b"\x05"
_ROS1_CONNECTION = b"\x07"
_INFLATERS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


class Record(NamedTuple):
    """One message, and when the recorder received it."""

    topic: str
    kind: str
    received_ns: int
    data: bytes | memoryview


def scan_mcap(path: Path) -> Iterator[Record]:
    """Every whole message of an MCAP file."""
    schemas: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        for op, body in _mcap_records(file):
            if op == _SCHEMA:
                schemas[struct.unpack_from("<H", body)[0]] = _mcap_text(body, 2)
            elif op == _CHANNEL:
                channel, schema = struct.unpack_from("<HH", body)
                channels[channel] = _mcap_text(body, 4), schemas.get(schema, "")
            elif op == _MESSAGE:
                channel, _, received = struct.unpack_from("<HIQ", body)
                yield Record(*channels[channel], received, body[22:])


def scan_ros1(path: Path) -> Iterator[Record]:
    """Every whole message of a ROS 1 bag."""
    connections: dict[bytes, tuple[str, str]] = {}
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        for head, body in _ros1_records(file):
            if head["op"] == _ROS1_CONNECTION:
                topic = "/".join(part for part in head["topic"].decode().split("/") if part)
                root = "/" if head["topic"].startswith(b"/") else ""
                kind = _ros1_fields(body)["type"].decode().replace("/", "/msg/")
                connections[head["conn"]] = root + topic, kind
            elif head["op"] == _ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", head["time"])
                yield Record(*connections[head["conn"]], seconds * 10**9 + nanoseconds, body)


def lacks_ros1_index(path: Path) -> bool:
    """Whether the index that a ROS 1 bag's first record announces is missing or cut short."""
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        head, _ = next(_ros1_records(file), ({}, b""))
        if "index_pos" not in head:
            raise ValueError("it has no header")
        position, connections, chunks = (
            int.from_bytes(head[name], "little")
            for name in ("index_pos", "conn_count", "chunk_count")
        )
        file.seek(position)
        return not position or sum(1 for _ in _ros1_records(file)) < connections + chunks


def open_database(path: Path) -> sqlite3.Connection:
    """Read-only, and with no file made beside it."""
    return sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)


def scan_sqlite(path: Path) -> Iterator[Record]:
    """The messages of a database, up to its first missing page."""
    with closing(open_database(path)) as base:
        base.execute("PRAGMA writable_schema = ON")  # lets a file that is too short be opened
        topics = {row[0]: row[1:] for row in base.execute("SELECT id, name, type FROM topics")}
        with suppress(sqlite3.DatabaseError):
            for topic, *rest in base.execute("SELECT topic_id, timestamp, data FROM messages"):
                if topic not in topics:
                    return  # SQLite fills a page that is cut with zeros
                yield Record(*topics[topic], *rest)


def _mcap_records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    while len(head := file.read(9)) == 9 and head[0] not in (0, _DATA_END):
        op, size = struct.unpack("<BQ", head)
        body = _read(file, size)
        if op == _CHUNK and len(body) > 44:
            compression = _mcap_text(body, 28)
            yield from _mcap_records(_inflate(compression, body[40 + len(compression) :]))
        elif op != _CHUNK and len(body) == size:
            yield op, body


def _ros1_records(file: BinaryIO) -> Iterator[tuple[dict[str, bytes], bytes]]:
    while True:
        try:
            (size,) = struct.unpack("<I", file.read(4))
            head = _ros1_fields(file.read(min(size, MAX_RECORD)))
            (size,) = struct.unpack("<I", file.read(4))
            op = head["op"]
        except (KeyError, ValueError, struct.error):
            return
        body = _read(file, size)
        if op == _ROS1_CHUNK:
            yield from _ros1_records(_inflate(head["compression"].decode(), body))
        elif len(body) == size:
            yield head, body


def _ros1_fields(data: bytes) -> dict[str, bytes]:
    """Each is its length, and then NAME=VALUE."""
    fields = {}
    stream = io.BytesIO(data)
    while length := stream.read(4):
        name, value = stream.read(*struct.unpack("<I", length)).split(b"=", 1)
        fields[name.decode()] = value
    return fields


def _read(file: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD:
        raise ValueError(f"a record claims {size:,} bytes")
    return file.read(size)


def _mcap_text(body: bytes, offset: int) -> str:
    (size,) = struct.unpack_from("<I", body, offset)
    return body[offset + 4 : offset + 4 + size].decode()


def _inflate(compression: str, data: bytes) -> BinaryIO:
    """As much as these bytes of a chunk give."""
    if compression in ("", "none"):
        return io.BytesIO(data)
    inflater = _INFLATERS[compression]()
    unpacked = io.BytesIO()
    while part := inflater.decompress(data, 1 << 22):
        data = b""
        unpacked.write(part)
        if unpacked.tell() > MAX_RECORD:
            raise ValueError(f"a chunk unpacks to more than {MAX_RECORD:,} bytes")
        if inflater.eof:
            break
    unpacked.seek(0)
    return unpacked
