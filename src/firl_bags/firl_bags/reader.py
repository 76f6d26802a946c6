"""A bag as people have it: a folder, a run's folder or a bare file; ROS 2 or ROS 1; whole or not.

The files speak for themselves, so metadata.yaml may be missing, stale or of any version.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from firl_bags.recovery import Record
from firl_bags.storage import Storage
from firl_bags.typestore import typestore
from firl_geometry.errors import InputError

_PART = re.compile(r"(.*\.(?:mcap|db3|bag))(\.zstd|\.active)?", re.IGNORECASE)


class Bag:
    """`kinds` and `counts` go by topic. `damage` lists what is truncated or missing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        files = _files(path)
        self._scratch = TemporaryDirectory(prefix="firl-bag-")
        self.damage = _gaps(files) if path.is_dir() else []
        self.truncated = len(files) > 1 and not files[-1].stat().st_size
        if self.truncated:
            self.damage.append(f"the bag is truncated: {files.pop().name} is empty")
        opened = [Storage(file, Path(self._scratch.name)) for file in files]
        self._parts = [part for part in opened if +part.counts]
        self.truncated |= any(part.truncated for part in opened)
        self.kinds: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for part in self._parts:
            for (topic, kind), count in (+part.counts).items():
                self.kinds[topic] = kind
                self.counts[topic] += count
        if not self._parts:
            cut = any(part.truncated for part in opened)
            problem = "it is truncated before its first message" if cut else "it holds no messages"
            raise InputError(f"bag {path}: {problem}")
        self.start_ns = self._parts[0].start_ns
        self.duration_ns = self._parts[-1].end_ns - self.start_ns
        self.damage += [
            f"the bag is truncated: {part.name} ends too soon, and was read as far as it goes"
            for part in opened
            if part.truncated
        ]

    def topics(self, *kinds: str) -> list[str]:
        """The topics of these types."""
        return sorted(topic for topic, kind in self.kinds.items() if kind in kinds)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages on these topics, in the order in which they were received."""
        for part in self._parts:
            if any(topic in topics for topic, _ in part.counts):
                yield from part.records(frozenset(topics))

    def first(self, topic: str) -> Any:
        """A topic's first message."""
        for record in self.records([topic]):
            return self.decode(record)
        raise InputError(f"bag {self.path}: it is corrupt (it lists {topic!r}, but holds none)")

    def decode(self, record: Record) -> Any:
        """The message in a record."""
        try:
            return typestore().deserialize_cdr(record.data, record.kind)
        except Exception:  # damage surfaces as any error of rosbags, struct or numpy
            problem = f"a message on {record.topic!r} is not a valid {record.kind}"
            raise InputError(f"bag {self.path}: it is corrupt ({problem})") from None

    def close(self) -> None:
        """Remove whatever was unpacked."""
        self._scratch.cleanup()


def open_bag(path: Path) -> "closing[Bag]":
    """For a `with` statement."""
    return closing(Bag(path))


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"bag {path}: no such file or folder")
    if path.is_file() and path.name != "metadata.yaml":
        return [path]
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"bag {path}: it is not a file or a folder")
    folder = path.parent if path.is_file() else path / "bag" if (path / "bag").is_dir() else path
    # `ros2 bag play` leaves an unpacked copy beside a compressed file.
    named = ((_PART.fullmatch(file.name), file) for file in sorted(folder.iterdir()))
    parts = {match[1]: file for match, file in named if match and file.name[0] != "."}
    if not parts:
        raise InputError(f"bag {path}: the folder holds no .mcap, .db3 or .bag file")
    if len({re.sub(r"[\d_-]+", "", name) for name in parts}) > 1:
        raise InputError(
            f"bag {path}: the folder holds several bags; name one: {sorted(parts)[:6]}"
        )
    return [parts[name] for name in sorted(parts, key=_numbers)]


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name.rpartition(".")[0])]


def _gaps(files: list[Path]) -> list[str]:
    """The parts of a split bag are numbered from 0."""
    found = (re.search(r"_(\d{1,4})\.(mcap|db3)", file.name) for file in files)
    numbers = {int(match[1]) for match in found if match}
    missing = sorted(set(range(max(numbers, default=0))) - numbers)
    return [f"parts of the split bag are missing: {missing[:10]}"] if missing else []
