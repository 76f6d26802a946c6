import hashlib
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.typesys import Stores, get_typestore

from firl_bags import encoding, typestore, writer
from firl_bags.reader import Bag
from firl_bags.writer import BagWriter
from firl_core.sensors.clouds import decode_cloud
from firl_core.state import Cloud
from firl_geometry.errors import InputError

COUNT = 60


def cloud(number, points=600):
    values = np.random.default_rng(number).random((points, 3), np.float32) + 1
    return Cloud(100 + number / 10, "lidar", values)


def serialised(number):
    return typestore.typestore().serialize_cdr(
        encoding.cloud_message(cloud(number)), typestore.CLOUD
    )


def write_ros2(folder, storage="mcap", mode="none", version=9, numbers=range(COUNT)):
    bag = rosbag2.Writer(folder, version=version, storage_plugin=StoragePlugin[storage.upper()])
    bag.set_compression(CompressionMode[mode.upper()], CompressionFormat.ZSTD)
    with bag:
        connection = bag.add_connection("/points", typestore.CLOUD, typestore=typestore.typestore())
        for number in numbers:
            bag.write(connection, 10**9 + number, serialised(number))
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def write_ros1(path, compression=None):
    bag = rosbag1.Writer(path)
    store = get_typestore(Stores.ROS1_NOETIC)
    if compression:
        bag.set_compression(bag.CompressionFormat[compression])
    bag.chunk_threshold = 50_000
    with bag:
        connection = bag.add_connection("/points", typestore.CLOUD, typestore=store)
        for number in range(COUNT):
            data = typestore.typestore().cdr_to_ros1(serialised(number), typestore.CLOUD)
            bag.write(connection, 10**9 + number, data)
    return path


def read_clouds(path):
    """How many there are, which must be the first ones, unharmed. And the bag's damage."""
    with closing(Bag(path)) as bag:
        found = [decode_cloud(bag.decode(record)) for record in bag.records(["/points"])]
    assert bag.counts["/points"] == len(found)
    for number, each in enumerate(found):
        assert np.array_equal(each.points, cloud(number, len(each.points)).points)
        assert each.stamp == pytest.approx(cloud(number).stamp, abs=1e-9)
    return len(found), " ".join(bag.damage)


def fingerprint(folder):
    return {path: hashlib.sha1(path.read_bytes()).digest() for path in folder.rglob("*.*")}


FORMATS = {
    "mcap": lambda folder: write_ros2(folder),
    "mcap, zstd chunks": lambda folder: write_ros2(folder, mode="storage"),
    "mcap, zstd file": lambda folder: write_ros2(folder, mode="file"),
    "sqlite": lambda folder: write_ros2(folder, "sqlite3", version=8),
    "sqlite, zstd file": lambda folder: write_ros2(folder, "sqlite3", "file"),
    "sqlite, zstd messages": lambda folder: write_ros2(folder, "sqlite3", "message"),
    "ros1": lambda folder: folder.mkdir() or write_ros1(folder / "run.bag"),
    "ros1, bz2": lambda folder: folder.mkdir() or write_ros1(folder / "run.bag", "BZ2"),
    "ros1, lz4": lambda folder: folder.mkdir() or write_ros1(folder / "run.bag", "LZ4"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_read_as_a_folder_or_a_bare_file_and_is_not_changed(tmp_path, name):
    file = FORMATS[name](tmp_path / "run")
    odd = tmp_path / "why? 100% #1"
    odd.mkdir()
    bare = shutil.move(shutil.copy(file, odd), odd / "no suffix")
    before = fingerprint(tmp_path)
    assert read_clouds(file.parent) == read_clouds(bare) == (COUNT, "")
    assert fingerprint(tmp_path) == before


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_bag_is_read_as_far_as_it_goes(tmp_path, name):
    file = FORMATS[name](tmp_path / "run")
    file.write_bytes(file.read_bytes()[: int(0.7 * file.stat().st_size)])
    count, damage = read_clouds(file.parent)
    assert 0.4 * COUNT < count < 0.75 * COUNT
    assert "truncated" in damage


def test_a_ros1_bag_that_ends_inside_its_index_is_read_whole(tmp_path):
    file = write_ros1(tmp_path / "run.bag")
    file.write_bytes(file.read_bytes()[:-3])
    count, damage = read_clouds(file)
    assert count == COUNT
    assert "truncated" in damage


def test_a_humble_bag_has_version_5_metadata_and_no_definitions(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run_0.db3")) as base, base:
        base.executescript(
            "CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT);"
            "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,"
            " serialization_format TEXT, offered_qos_profiles TEXT);"
            "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER,"
            " timestamp INTEGER, data BLOB);"
            "INSERT INTO schema VALUES (3, 'humble');"
            f"INSERT INTO topics VALUES (1, '/points', '{typestore.CLOUD}', 'cdr', '');"
            "INSERT INTO topics VALUES (2, '/odd', 'vendor_msgs/msg/Odd', 'cdr', '');"
            "INSERT INTO messages VALUES (NULL, 2, 0, x'00');"
        )
        rows = [(number, bytes(serialised(number))) for number in range(COUNT)]
        base.executemany("INSERT INTO messages VALUES (NULL, 1, ?, ?)", rows)
    (tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information:\n  version: 5\n")
    assert read_clouds(tmp_path) == (COUNT, "")


def test_a_killed_recorder_leaves_its_last_messages_in_the_write_ahead_log(tmp_path):
    file = write_ros2(tmp_path / "run", "sqlite3", numbers=range(10))
    with closing(sqlite3.connect(file)) as base:
        base.execute("PRAGMA journal_mode = WAL")
        base.execute("INSERT INTO messages VALUES (NULL, 1, 2000000000, ?)", [serialised(10)])
        base.commit()
        killed = shutil.copytree(file.parent, tmp_path / "killed")
    before = fingerprint(killed)
    assert read_clouds(killed) == (11, "")
    assert fingerprint(killed) == before


def test_a_split_bag_is_read_in_the_order_of_its_numbers(tmp_path):
    folder = tmp_path / "split"
    folder.mkdir()
    for part in range(12):
        file = write_ros2(tmp_path / str(part), numbers=range(5 * part, 5 * part + 5))
        file.rename(folder / f"split_{part}.mcap")
    assert read_clouds(folder) == (COUNT, "")
    (folder / "split_12.mcap").touch()
    assert read_clouds(folder) == (COUNT, "the bag is truncated: split_12.mcap is empty")
    (folder / "split_3.mcap").unlink()
    assert "parts of the split bag are missing: [3]" in Bag(folder).damage


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"t,x,y\n1,2,3\n", "not MCAP, sqlite3 or a ROS 1 bag"),
        (b"\x89MCAP0\r\n", "truncated before its first message"),
        (b"\x89MCAP0\r\n" + b"\xfe" * 500 + b"\x89MCAP0\r\n", "corrupt"),
        (b"\x89MCAP0\r\n" + b"\xfe" * 500, "corrupt"),
        (b"SQLite format 3\0" + b"\xfe" * 5000, "corrupt"),
        (b"#ROSBAG V2.0\n" + b"\xfe" * 500, "corrupt"),
    ],
    ids=range(7),
)
def test_a_corrupt_or_empty_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "run.mcap").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Bag(tmp_path)


def test_other_bags_that_cannot_be_read_are_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.mcap"):
        Bag(tmp_path)
    with pytest.raises(InputError, match="holds no messages"):
        Bag(write_ros2(tmp_path / "empty", numbers=()))
    file = write_ros2(tmp_path / "run", mode="storage")
    data = file.read_bytes()
    file.write_bytes(data[:80] + b"\xff" * 400 + data[480:])
    with pytest.raises(InputError, match="corrupt"):
        read_clouds(file)
    write_ros1(file.with_name("another.bag"))
    with pytest.raises(InputError, match="several bags"):
        Bag(file.parent)


def standard_count(folder):
    """Through rosbags alone, which needs the metadata, the footer and the definitions."""
    with AnyReader([folder]) as reader:
        found = [reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()]
        assert reader.message_count == len(found)
    return len(found)


def test_a_killed_writer_leaves_a_standard_bag(tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from firl_bags import encoding, writer\n"
        "writer.SAVE_PERIOD = 1e9; bag = writer.BagWriter(Path(sys.argv[1]))\n"
        "for k in range(40):\n"
        "    bag.write('/text', encoding.make('std_msgs/msg/String', 'x' * 200_000), 1 + k)\n"
        "    if k in (3, 19): bag.save()\n"
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "bag"]).returncode == -9
    assert standard_count(tmp_path / "bag") == 20
    assert "version: 8" in (tmp_path / "bag" / "metadata.yaml").read_text()
    with closing(Bag(tmp_path / "bag")) as bag:
        assert len(list(bag.records(["/text"]))) == bag.counts["/text"] == 20
        assert not bag.damage


def test_a_bag_that_is_closed_or_full_has_an_index_and_keeps_its_latched_topics(tmp_path):
    with closing(BagWriter(tmp_path / "bag", 200_000)) as bag:
        bag.write("/text", encoding.make(typestore.TEXT, "once"), 1, latched=True)
        record(bag, range(5))
    with (tmp_path / "bag/bag.mcap").open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == 4
    with AnyReader([tmp_path / "bag"]) as reader:
        offered = {each.topic: each.ext.offered_qos_profiles for each in reader.connections}
    assert [qos.durability.name for qos in offered["/text"]] == ["TRANSIENT_LOCAL"]
    assert not offered["/points"]


def record(bag, numbers):
    for number in numbers:
        bag.write("/points", encoding.cloud_message(cloud(number, 5000)), 100 + number)
        bag.save()


def test_a_write_that_fails_stops_only_the_recording_and_keeps_the_bag_whole(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(BagWriter(tmp_path / "bag")) as bag:
        resource.setrlimit(resource.RLIMIT_FSIZE, (330_000, before[1]))
        try:
            record(bag, range(10))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert bag.problem == "recording stopped: File too large"
    assert standard_count(tmp_path / "bag") == 5
    assert read_clouds(tmp_path / "bag") == (5, "")


def test_a_bag_stops_at_its_limit_and_none_is_written_without_room(tmp_path):
    for name, limit in (("bag", 200_000), ("none", 0)):
        with closing(BagWriter(tmp_path / name, limit)) as bag:
            record(bag, range(5))
        assert ("its limit" in bag.problem) == (limit > 0)
    assert standard_count(tmp_path / "bag") == 3
    assert not (tmp_path / "none").exists()


def test_recording_leaves_room_on_the_disk_for_the_report(tmp_path, monkeypatch):
    with closing(BagWriter(tmp_path / "bag")) as bag:
        record(bag, range(3))
        monkeypatch.setattr(
            shutil, "disk_usage", lambda _: SimpleNamespace(free=writer.DISK_RESERVE)
        )
        record(bag, range(3, 6))
    assert "of the disk would be left" in bag.problem
    assert standard_count(tmp_path / "bag") == 3
