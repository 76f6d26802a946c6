"""Whole files, read through their index: what they hold, and the messages on some topics."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mcap.reader import SeekingReader
from rosbags import rosbag1

from firl_bags.recovery import MAX_RECORD, Record, open_database

_MESSAGES = "messages JOIN topics ON topics.id = topic_id"


class Contents(NamedTuple):
    """The number of messages by topic and type, and when the first and the last were received."""

    counts: Counter[tuple[str, str]]
    start_ns: int
    end_ns: int


def mcap_contents(path: Path) -> Contents | None:
    """None if the file has no full index, which MCAP allows."""
    with path.open("rb") as file:
        summary = SeekingReader(file, record_size_limit=MAX_RECORD).get_summary()
    if not (summary and summary.statistics and summary.chunk_indexes):
        return None
    if max(chunk.uncompressed_size for chunk in summary.chunk_indexes) > MAX_RECORD:
        raise ValueError(f"a chunk unpacks to more than {MAX_RECORD:,} bytes")
    statistics = summary.statistics
    counts: Counter[tuple[str, str]] = Counter()
    for channel in summary.channels.values():
        if channel.schema_id and channel.schema_id not in summary.schemas:
            return None
        kind = summary.schemas[channel.schema_id].name if channel.schema_id else ""
        counts[channel.topic, kind] += statistics.channel_message_counts.get(channel.id, 0)
    if counts.total() != statistics.message_count:
        return None
    return Contents(counts, statistics.message_start_time, statistics.message_end_time)


def read_mcap(path: Path, topics: Collection[str]) -> Iterator[Record]:
    """In the order in which they were received."""
    with path.open("rb") as file:
        reader = SeekingReader(file, record_size_limit=MAX_RECORD)
        for schema, channel, message in reader.iter_messages(topics):
            yield Record(
                channel.topic, schema.name if schema else "", message.log_time, message.data
            )


def sqlite_contents(path: Path) -> Contents:
    """Of a database."""
    with closing(open_database(path)) as base:
        rows = base.execute(f"SELECT name, type, count(*) FROM {_MESSAGES} GROUP BY name, type")
        counts = Counter({(topic, kind): count for topic, kind, count in rows})
        start, end = base.execute("SELECT min(timestamp), max(timestamp) FROM messages").fetchone()
    return Contents(counts, start or 0, end or 0)


def read_sqlite(path: Path, topics: Collection[str]) -> Iterator[Record]:
    """In the order in which they were received."""
    query = (
        f"SELECT name, type, timestamp, data FROM {_MESSAGES} "
        f"WHERE name IN ({','.join('?' * len(topics))}) ORDER BY timestamp"
    )
    with closing(open_database(path)) as base:
        yield from map(Record._make, base.execute(query, list(topics)))


def ros1_contents(path: Path) -> Contents:
    """Of a ROS 1 bag."""
    counts: Counter[tuple[str, str]] = Counter()
    with rosbag1.Reader(path) as reader:
        for each in reader.connections:
            counts[each.topic, each.msgtype] += each.msgcount
        return Contents(counts, reader.start_time, reader.end_time)


def read_ros1(path: Path, topics: Collection[str]) -> Iterator[Record]:
    """In the order in which they were received, as ROS 1 serialised them."""
    with rosbag1.Reader(path) as reader:
        if wanted := [each for each in reader.connections if each.topic in topics]:
            for connection, received, data in reader.messages(wanted):
                yield Record(connection.topic, connection.msgtype, received, data)
